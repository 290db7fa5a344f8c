import numpy as np
import pytest

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.features.families.lbp import Operator
from napari_ocm_lbp.features.family import (
    column_count,
    column_names,
    columns_of,
    keep_used,
)
from napari_ocm_lbp.features.feature_text import features_text, parse_features, spelled_out
from napari_ocm_lbp.texture.definitions import DEFINITIONS


@pytest.mark.parametrize(
    ("preset", "columns"),
    {
        "mlbp": 40,
        "malbp": 40,
        "blbp": 18,
        "mblbp": 72,
        "integrated": 152,
        "ish": 59,
        "robust": 252,
    }.items(),
)
def test_presets(preset, columns):
    features = parse_features(preset)
    assert column_count(features) == len(set(column_names(features))) == columns
    assert features_text(parse_features(spelled_out(features))) == preset


def random_operator(rng):
    name = str(rng.choice(list(DEFINITIONS)))
    values = [
        rng.uniform(max(1, p.lowest), min(8, p.highest)) for p in DEFINITIONS[name].parameters
    ]
    wholes = [parameter.whole for parameter in DEFINITIONS[name].parameters]
    return Operator(
        name, tuple(int(v) if w else round(v, 3) for v, w in zip(values, wholes, strict=True))
    )


@pytest.mark.parametrize("seed", range(20))
def test_text_round_trips_whatever_its_case_and_spaces_and_damage_is_an_input_error(seed):
    rng = np.random.default_rng(seed)
    features = tuple(random_operator(rng) for _ in range(3))
    text = spelled_out(features)
    assert parse_features(text.upper().replace(",", " , ").replace("+", "\n+ ")) == features
    at = rng.integers(len(text))
    with pytest.raises(InputError, match=">>"):
        parse_features(text[:at] + rng.choice(list(";*[?")) + text[at:])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mlbp+lpb(8,2)", 'mlbp+>>lpb<<(8,2)", at character 6'),
        ("integarted", 'did you mean "integrated"?'),
        ("lbp(40,2)", "(>>40<<,2)"),
        ("lbp(8,-1)", "R, the radius in pixels, must be a number"),
        ("sblbp(8,2.5)", "must be a whole number from 1 to 64"),
        ("rblbp(8,2)", 'expected ",", as in rblbp(P,R,N)'),
        ("lbp(8,2,3)", 'expected ")", as in lbp(P,R)'),
        ("lbp(8,1)@3", "@>>3<<"),
        ("mlbp malbp", 'expected "+"'),
        ("mlbp(8)", "takes no arguments"),
        ("mlbp+", "mlbp+>><<"),
        ("", "choose from"),
        ("+".join(["mlbp"] * 100_000), "over the limit"),
        ("+".join(["ulbp(32,1)"] * 9), "over the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_pointed_at(text, message):
    with pytest.raises(InputError) as caught:
        parse_features(text)
    assert message in str(caught.value)


def test_columns_can_be_traced_to_their_operators():
    whole = parse_features("integrated")
    names = np.array(column_names(whole))
    part = parse_features("rblbp(8,2,3)+albp(8,4)")
    assert names[columns_of(part, whole)].tolist() == column_names(part)
    columns = np.array([151, 3, 47])
    kept, places = keep_used(whole, columns)
    assert spelled_out(kept) == "lbp(8,16)+albp(8,16)+rblbp(8,6,3)"
    assert np.array(column_names(kept))[places].tolist() == names[columns].tolist()
