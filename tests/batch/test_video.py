import os
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
import pytest

import napari_ocm_lbp as ocm
from napari_ocm_lbp.files.formats import video as video_format
from napari_ocm_lbp.mapping.video import map_video
from napari_ocm_lbp.synthetic.nbi import make_frame, write_video
from napari_ocm_lbp.workers import computing_on
from tests.batch.reading import contents, read_csv


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "clip.mp4"
    return path, write_video(path, (240, 320), frames=25)


def test_frames_are_marked_or_mapped_as_stills_are(clip, nbi_model):
    path, truth = clip
    results = list(map_video(nbi_model, ocm.read_image(path)))
    assert [result.problem for result in results] == list(truth.problems)
    assert {"dark", "blurred"} < set(truth.problems)
    assert [result.tissue is None for result in results] == [bool(p) for p in truth.problems]
    assert [result.time_s for result in results] == pytest.approx(np.arange(25) / 25)
    still = nbi_model.predict(ocm.read_image(path, plane=3))
    np.testing.assert_array_equal(results[3].tissue.probabilities, still.probabilities)
    assert results[3].tissue.score == still.score


def test_many_threads_decode_once_and_cache_nothing(clip, nbi_model, monkeypatch):
    starts, decode = [], video_format._decode_from
    monkeypatch.setattr(video_format, "_decode_from", lambda *a: starts.append(a) or decode(*a))
    monkeypatch.setattr("napari_ocm_lbp.features.prepared._WORTH_CACHING", 0)
    before = contents(cache := Path(os.environ["OCM_LBP_CACHE"])).keys()
    with computing_on(16):
        results = map_video(nbi_model, ocm.read_image(clip[0]))
    assert [result.frame for result in results] == list(range(25))
    assert len(starts) == 1
    assert contents(cache).keys() == before


def test_a_video_in_a_batch_is_one_row_with_a_table_of_frames(clip, nbi_model, tmp_path):
    path, truth = clip
    (row,) = ocm.predict_many(replace(nbi_model, region_bound=None), path, tmp_path).rows
    table = read_csv(row.folder / "frames.csv")
    assert [line["status"] for line in table] == [problem or "graded" for problem in truth.problems]
    graded = [line for line in table if line["status"] == "graded"]
    assert all(not line["class"] and not line["verdict"] for line in table if line not in graded)
    scores = sorted(float(line["score"]) for line in graded)
    assert row.score in [pytest.approx(score, abs=1e-6) for score in scores[:-1]]
    assert row.findings.frames["graded"] == len(graded)
    assert (row.folder / "overview.png").read_bytes().startswith(b"\x89PNG")


def test_an_unfamiliar_video_is_inconclusive(clip, nbi_model, tmp_path):
    (row,) = ocm.predict_many(replace(nbi_model, region_bound=0.1), clip[0], tmp_path).rows
    assert (row.verdict, row.findings.unfamiliar_share) == ("inconclusive", 1)
    assert row.findings.reason.startswith("From 0:00.0 to 0:01.0: It looks unlike anything")


@pytest.mark.parametrize(("tumor_frames", "verdict"), [(1, "benign"), (6, "malignant")])
def test_a_video_is_judged_by_its_stretches(nbi_model, tmp_path, tumor_frames, verdict):
    normal, tumor = (make_frame((240, 320), 5, group).pixels for group in ("Group I", "Group IV"))
    frames = [0 * normal, *[normal] * 9, *[tumor] * tumor_frames, *[normal] * 10]
    with av.open(tmp_path / "clip.mkv", "w") as file:
        stream = file.add_stream("ffv1", 10, width=320, height=240, pix_fmt="bgr0")
        for frame in [*map(av.VideoFrame.from_ndarray, frames), None]:
            file.mux(stream.encode(frame))
    model = replace(nbi_model, region_bound=None)
    model = model.with_threshold((model.predict(normal).score + model.predict(tumor).score) / 2)
    video = ocm.predict_video(model, tmp_path / "clip.mkv")
    for _ in ("new", "up to date"):
        (row,) = ocm.predict_many(model, tmp_path / "clip.mkv", tmp_path / "out").rows
        assert (row.verdict, row.score) == (verdict, video.score)
        assert [*row.findings.stretches] == video.stretches
    listed = [(s["start_s"], s["end_s"]) for s in read_csv(row.folder / "stretches.csv")]
    assert listed == ([("1.0", "1.6")] if verdict == "malignant" else [])
    assert ("Malignant from 0:01.0 to 0:01.6." in row.findings.notes) == bool(listed)
