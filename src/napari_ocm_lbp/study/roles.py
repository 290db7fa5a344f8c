"""What a class means for the verdict, and what its name alone can tell of that.

No list of tumor names is complete. So a name gives a role only if every word of it is known, and a
class without a role is never taken for harmless.
"""

import re
from typing import Literal, TypeAlias

Role: TypeAlias = Literal["tumor", "benign", "background"]

_TUMOR = re.compile(
    r"tumou?r|cancer(ous)?|malignan(t|cy)|\w*(carcinoma|sarcoma)|melanoma|lymphoma|glioblastoma"
    r"|metasta(sis|ses|tic)|dcis|idc|ilc|scc"
)
_KIND_OF_TUMOR = re.compile(
    r"invasive|infiltrating|in|situ|ductal|lobular|mucinous|papillary|squamous|basal|small|early"
    r"|primary|residual|low|high|grade|type|\d+|i{1,3}|iv|breast|lung|colon|colorectal|skin"
)
_HARMLESS = re.compile(
    r"normal|benign|healthy|stromal?|adipose|adipocyte|fat(ty)?|lobule|duct|mucosa|submucosa|mucus"
    r"|muscle|fibrous|fibrosis|connective|collagen|vessel|blood|nerve|cartilage|bone|lumen|scar"
    r"|lympho(cyte)?|immune|inflammation|debris|empty|glass|air"
)
_WHATEVER_IS_BENIGN = re.compile(r"lesion|epithelium|gland|breast|lung|colon|skin|polyp")
"""These tell nothing by themselves, but are plain after "normal", "healthy" or "benign"."""
_NEUTRAL = re.compile(r"tissue|cell|area|region|smooth|dense|loose")
_NEGATIONS = ("non", "not", "no")


def role_by_name(name: str) -> Role | None:
    """The role of a plain name, such as "Adipose tissue" or "ductal carcinoma"."""
    words = [word for word in _words(name) if not _is(_NEUTRAL, word)]
    if not words:
        return None
    if words == ["background"]:
        return "background"
    if len(words) == 2 and words[0] in _NEGATIONS and _is(_TUMOR, words[1]):
        # "Not DCIS" may well be another tumor.
        return "benign" if words[1].startswith(("tumo", "cancer", "malignan")) else None
    if mentions_tumor(name) and all(_is(_TUMOR, w) or _is(_KIND_OF_TUMOR, w) for w in words):
        return "tumor"
    if words[0] in ("normal", "healthy", "benign"):
        words = [word for word in words if not _is(_WHATEVER_IS_BENIGN, word)]
    return "benign" if all(_is(_HARMLESS, word) for word in words) else None


def mentions_tumor(name: str) -> bool:
    return any(_is(_TUMOR, word) for word in _words(name))


def _words(name: str) -> list[str]:
    # A question mark is kept as a word, so that "normal?" is no plain name.
    return re.findall(r"[^\W\d_]+|\d+|\?", name.casefold())


def _is(vocabulary: re.Pattern[str], word: str) -> bool:
    return bool(vocabulary.fullmatch(word) or vocabulary.fullmatch(word.removesuffix("s")))
