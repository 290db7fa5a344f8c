import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import napari_ocm_lbp as ocm
from napari_ocm_lbp.batch.video_exports import write_video_exports
from napari_ocm_lbp.files.formats import video as video_format
from napari_ocm_lbp.mapping.video import FrameResult, map_video
from napari_ocm_lbp.synthetic.nbi import write_video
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
    scores = sorted(float(line["tumor_probability"]) for line in graded)
    assert row.score in [pytest.approx(score, abs=1e-6) for score in scores[:-1]]
    assert row.findings.frames["graded"] == len(graded)
    assert (row.folder / "overview.png").read_bytes().startswith(b"\x89PNG")


def test_an_unfamiliar_video_is_inconclusive(clip, nbi_model, tmp_path):
    (row,) = ocm.predict_many(replace(nbi_model, region_bound=0.1), clip[0], tmp_path).rows
    assert (row.verdict, row.findings.unfamiliar_share) == ("inconclusive", 1)
    assert "unlike anything in training from 0:00.0" in row.findings.reason


def test_an_unfamiliar_frame_does_not_hide_an_earlier_tumor(nbi_study, nbi_model, tmp_path):
    def frame(index, bound):
        row = nbi_study.rows[index]
        image = nbi_study.image(row)
        regions = nbi_study.annotation(row, image.shape)
        return replace(nbi_model, region_bound=bound).predict(image, annotation=regions)

    maps = [frame(3, None), frame(0, 0.01), frame(0, None)]
    assert [tissue.verdict for tissue in maps] == ["malignant", "inconclusive", "benign"]
    results = [FrameResult(n, n / 25, None, tissue) for n, tissue in enumerate(maps)]
    findings, _ = write_video_exports(tmp_path, "clip", results, nbi_model, 25)
    assert (findings.verdict, findings.score) == ("malignant", maps[0].score)
