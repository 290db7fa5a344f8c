"""Read and write feature texts such as ``mlbp+lmbp(8,4)``."""

import difflib
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial

from napari_ocm_lbp import limits
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.features.families.gabor import Gabor
from napari_ocm_lbp.features.families.lbp import Operator
from napari_ocm_lbp.features.families.network import Network, network_in
from napari_ocm_lbp.features.families.tone import Tone
from napari_ocm_lbp.features.family import FeatureFamily, Features, column_count
from napari_ocm_lbp.texture.definitions import DEFINITIONS, Parameter


@dataclass(frozen=True)
class Term:
    """A name that a feature text may hold: a row of the table of families."""

    build: Callable[..., FeatureFamily]
    """Takes the tuple of arguments and the factor after ``@``, if it has parameters."""
    summary: str
    parameters: tuple[Parameter, ...] = ()
    repeats: bool = False
    """The last argument may come many times."""


TERMS = {
    **{
        name: Term(partial(Operator, name), each.summary, each.parameters, each.repeats)
        for name, each in DEFINITIONS.items()
    },
    "tone": Term(Tone, "Brightness, contrast and color"),
    "gabor": Term(Gabor, "Gabor filters at four scales and six orientations"),
    "rigabor": Term(partial(Gabor, rotation_invariant=True), "Gabor filters, in any rotation"),
    "network": Term(Network, "A pretrained vision transformer"),
}

PRESETS = {
    "robust": "integrated+lbp(8,1)+albp(8,1)+lmbp(8,1)+lmbp(8,4)+coarse",
    "deep": "robust+tone+network",
    "coarse": "wlbp(8,2)@2+wlbp(8,2)@4+wlbp(8,2)@8",
    "integrated": "mlbp+malbp+mblbp",
    "mlbp": "lbp(8,16)+lbp(8,8)+lbp(8,4)+lbp(8,2)",
    "malbp": "albp(8,16)+albp(8,8)+albp(8,4)+albp(8,2)",
    "blbp": "sblbp(8,9)+rblbp(8,3,3)",
    "mblbp": "sblbp(8,3)+sblbp(8,6)+sblbp(8,12)+sblbp(8,18)"
    "+rblbp(8,1,3)+rblbp(8,2,3)+rblbp(8,4,3)+rblbp(8,6,3)",
    "ish": "ish(8,1,1.5,2,2.5)",
}

_PAPERS_PRESETS = {"integrated", "mlbp", "malbp", "blbp", "mblbp", "ish"}

DEFAULT_FEATURES = "robust"
"""For a study that names none, where there is too little to choose by."""
DEEP_FEATURES = "deep"
"""Training takes this preset as leave to choose among several with the network."""

SHRINK_FACTORS = (1, 2, 4, 8, 16, 32)

_TOKEN = re.compile(r"-?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|[a-z_]\w*|\S", re.IGNORECASE)


@lru_cache(maxsize=256)
def parse_features(text: str) -> Features:
    """The families of a feature text, in order. A mistake is an ``InputError`` that shows it."""
    features = _Parser(text).features()
    limits.check(column_count(features), limits.COLUMNS, "Columns in the features")
    return features


def names_papers_presets(text: str) -> bool:
    """Whether a feature text is made of presets of Wan et al. or Riaz et al. alone."""
    return all(term.strip() in _PAPERS_PRESETS for term in text.lower().split("+"))


def names_network(text: str | None) -> bool:
    """Whether a study's setting of the features asks for the pretrained network."""
    return text not in (None, "auto") and network_in(parse_features(text)) is not None


@lru_cache
def features_text(features: Features) -> str:
    """A text that parses to ``features``: the name of a preset, if they are one."""
    spelled = spelled_out(features)
    names = (name for name in PRESETS if spelled_out(parse_features(name)) == spelled)
    return next(names, spelled)


def spelled_out(features: Features) -> str:
    """A text without presets, which means the same in every release."""
    return "+".join(map(str, features))


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = _TOKEN.finditer(text)
        self._advance()

    def features(self) -> Features:
        operators = self._term()
        while self._accept("+"):
            operators += self._term()
            limits.check(len(operators), limits.OPERATORS, "Operators in the features")
        if self._token:
            raise self._mistake('expected "+" between two operators')
        return tuple(operators)

    def _term(self) -> list[FeatureFamily]:
        name = self._token
        if name not in TERMS and name not in PRESETS:
            known = sorted({*PRESETS, *TERMS})
            close = difflib.get_close_matches(name, known, n=1)
            hint = f'did you mean "{close[0]}"?' if close else f"choose from {', '.join(known)}"
            raise self._mistake(f"expected an operator or a preset; {hint}")
        self._advance()
        if name in PRESETS and (self._token != "(" or name not in TERMS):
            if self._token == "(":
                raise self._mistake(f"the preset {name} takes no arguments")
            return list(parse_features(PRESETS[name]))
        if not TERMS[name].parameters:
            return [TERMS[name].build()]
        return [TERMS[name].build(self._arguments(name), self._shrink())]

    def _shrink(self) -> int:
        if not self._accept("@"):
            return 1
        factors = {str(factor): factor for factor in SHRINK_FACTORS}
        if (factor := factors.get(self._token)) is None:
            raise self._mistake(f"an image can be shrunk by {', '.join(factors)}")
        self._advance()
        return factor

    def _arguments(self, name: str) -> tuple[float, ...]:
        term = TERMS[name]
        symbols = ",".join(parameter.symbol for parameter in term.parameters)
        form = f"{name}({symbols}{',...' if term.repeats else ''})"
        arguments: list[float] = []
        for parameter in term.parameters:
            self._expect("," if arguments else "(", form)
            arguments.append(self._number(parameter))
        while term.repeats and self._accept(","):
            arguments.append(self._number(term.parameters[-1]))
            limits.check(len(arguments) - 1, limits.RADII, f"Radii in {form}")
        self._expect(")", form)
        return tuple(arguments)

    def _number(self, parameter: Parameter) -> float:
        value = float(self._token) if re.match(r"-?\.?\d", self._token) else float("nan")
        in_range = parameter.lowest <= value <= parameter.highest
        if not in_range or (parameter.whole and not value.is_integer()):
            raise self._mistake(
                f"{parameter.symbol}, the {parameter.meaning}, must be a "
                f"{'whole ' if parameter.whole else ''}number "
                f"from {parameter.lowest:.10g} to {parameter.highest:.10g}"
            )
        self._advance()
        return int(value) if value.is_integer() else value

    def _advance(self) -> None:
        match = next(self._tokens, None)
        self._token = match.group().lower() if match else ""
        self._span = match.span() if match else (len(self._text), len(self._text))

    def _accept(self, token: str) -> bool:
        found = self._token == token
        if found:
            self._advance()
        return found

    def _expect(self, token: str, form: str) -> None:
        if not self._accept(token):
            raise self._mistake(f'expected "{token}", as in {form}')

    def _mistake(self, cause: str) -> InputError:
        start, end = self._span
        before, wrong, after = self._text[:start], self._text[start:end], self._text[end:]
        marked = " ".join(f"{before[-40:]}>>{wrong[:40]}<<{after[:40]}".split())
        stop = "" if cause.endswith("?") else "."
        return InputError(f'Features "{marked}", at character {start + 1}: {cause}{stop}')
