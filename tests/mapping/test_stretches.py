import numpy as np
import pytest

from napari_ocm_lbp.mapping.stretches import Timeline
from napari_ocm_lbp.mapping.verdict import Evidence

FRAMES = {
    ".": Evidence(-3.0),
    "T": Evidence(3.0),
    "?": Evidence(5.0, "It is unfamiliar."),
    " ": None,
    "_": Evidence(0.0, "It shows no tissue.", shows_no_tissue=True),
}


def timeline(text, frame_rate=10):
    return Timeline({n: FRAMES[letter] for n, letter in enumerate(text)}, frame_rate)


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        (" " + "." * 99, "benign"),
        (("." * 19 + "T") * 500, "benign"),
        ("." * 50 + "TTTT" + "." * 50, "benign"),
        ("." * 50 + "TTTTT" + "." * 50, "malignant"),
        ("." * 50 + "T.T.T.T.T" + "." * 50, "malignant"),
        ("." * 50 + "T   " * 5 + "." * 50, "malignant"),
        ("." * 50 + "????" + "." * 50, "benign"),
        ("." * 50 + "?????" + "." * 50, "inconclusive"),
        ("." * 50 + "T?." * 5 + "." * 50, "malignant"),
        ("?" * 50 + "TTTTT", "malignant"),
        (" " * 60 + "." * 40, "inconclusive"),
        (" " * 60 + "T" * 5, "malignant"),
        ("_" * 30 + "." * 70, "benign"),
        ("_" * 30, "inconclusive"),
        ("   ", "inconclusive"),
        ("?", "inconclusive"),
        ("...T....", "malignant"),
    ],
    ids=lambda value: value[:12],
)
def test_a_verdict_rests_on_stretches(text, verdict):
    assert timeline(text).evidence.verdict(0.0) == verdict


def test_stretches_are_listed_with_their_times():
    text = "." * 20 + "TT TTT.T" + "." * 600 + "??????" + "." * 30
    tumor, unfamiliar = timeline(text).stretches(0.0)
    assert (tumor.verdict, tumor.first_frame, tumor.last_frame) == ("malignant", 20, 27)
    assert (str(tumor), str(unfamiliar)) == ("0:02.0 to 0:02.8", "1:02.8 to 1:03.4")
    assert str(unfamiliar) in timeline(text).evidence.doubt
    assert str(timeline("." * 8 + "TT", None).stretches(0.0)[0]) == "frame 8 to 9"


def test_a_malignant_stretch_is_not_listed_again_for_a_doubt_beside_its_tumor():
    frames = dict.fromkeys(range(30), Evidence(3.0, "A patch is odd.", doubt_is_partial=True))
    assert [each.verdict for each in Timeline(frames, 10).stretches(0.0)] == ["malignant"]
    assert [each.verdict for each in Timeline(frames, 10).stretches(4.0)] == ["inconclusive"]


def test_frames_far_apart_each_stand_for_their_time():
    frames = {25 * n: FRAMES[letter] for n, letter in enumerate("." * 50 + "T" + "." * 50)}
    assert Timeline(frames, 25).evidence.verdict(0.0) == "malignant"


@pytest.mark.parametrize("seed", range(5))
def test_the_score_is_the_highest_threshold_that_leaves_a_stretch(seed):
    scores = np.random.default_rng(seed).normal(size=80).tolist()
    video = Timeline(dict(enumerate(map(Evidence, scores))), 10)
    expected = max(sorted(scores[start : start + 9])[-5] for start in range(72))
    assert video.evidence.log_odds == expected
    assert video.stretches(expected)
    assert not video.stretches(expected + 1e-9)


@pytest.mark.parametrize(("odd", "verdict"), [("T", "malignant"), ("?", "inconclusive")])
def test_each_plane_of_a_microscopes_series_counts(odd, verdict):
    frames = {n: FRAMES[letter] for n, letter in enumerate("." * 20 + odd + "." * 20)}
    for frame_rate in (None, 25):
        assert Timeline(frames, frame_rate, is_endoscopy=False).evidence.verdict(0.0) == verdict
    assert Timeline(frames, None, is_endoscopy=True).evidence.verdict(0.0) == "benign"
