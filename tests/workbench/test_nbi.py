from dataclasses import replace

import numpy as np
import PIL.Image
import PIL.ImageDraw
import pytest
import shapely

from napari_ocm_lbp import InputError, Study
from napari_ocm_lbp.files.annotation import Region
from napari_ocm_lbp.files.geojson import write_regions
from napari_ocm_lbp.samples.store import collect_samples
from napari_ocm_lbp.study.rows import Row
from napari_ocm_lbp.study.settings import Settings
from napari_ocm_lbp.synthetic.nbi import make_frame, write_video
from napari_ocm_lbp.synthetic.studies import write_nbi_study
from napari_ocm_lbp.workbench.frame_text import captions

MIDDLE = Region(shapely.box(110, 60, 190, 140))


@pytest.fixture
def frame(session, tmp_path):
    PIL.Image.fromarray(make_frame((200, 240)).pixels).save(tmp_path / "frame.png")
    session.document.configure(kind="nbi", features="ish")
    session.add_images([tmp_path / "frame.png"])
    session.wait(60)
    return session


def stored(session):
    study = Study.open(session.study.folder)
    return study.rows[0], study.annotation(study.rows[0], (200, 240))


@pytest.mark.parametrize("features", [None, "tone", "ish"])
def test_text_in_the_surround_changes_no_features(features, tmp_path):
    clean = make_frame((360, 480))
    printed = PIL.Image.fromarray(clean.pixels)
    for place, color in (((4, 150), "white"), ((4, 250), "lime"), ((4, 330), "yellow")):
        PIL.ImageDraw.Draw(printed).text(place, "ID 0042\n10:31:07", color)
    changed = (np.array(printed) != clean.pixels).any(-1)
    assert changed.sum() > 500
    assert clean.surround[changed].all()
    areas = clean.outline, shapely.box(0, 100, 200, 360), shapely.box(0, 0, 480, 360)
    write_regions(tmp_path / "r.geojson", [Region(area, "a") for area in areas], {})
    printed.save(tmp_path / "printed.png")
    PIL.Image.fromarray(clean.pixels).save(tmp_path / "clean.png")
    rows = tuple(Row(name, annotation="r.geojson") for name in ("clean.png", "printed.png"))
    Study(tmp_path, rows, settings=Settings("nbi", features)).save()
    study = Study.open(tmp_path)

    samples = collect_samples(study)
    assert len(samples.images[0].features) == 3
    np.testing.assert_array_equal(*(image.features for image in samples.images))
    unmasked = replace(study, settings=replace(study.settings, mask_artifacts=False))
    assert not np.array_equal(*(image.features for image in collect_samples(unmasked).images))


def test_a_frame_is_graded_whole_around_what_is_excluded(frame):
    marking = frame.marking
    marking.set_class("group iii")
    marking.set_confidence(0.6)
    row, annotation = stored(frame)
    assert (row.label, row.confidence, annotation) == ("Group III", 0.6, None)
    marking.set_regions([replace(MIDDLE, label="Group III")])
    marking.set_class("Exclude")
    row, (region,) = stored(frame)
    assert (row.label, region.is_excluded) == ("Group III", True)
    marking.set_class("Group I")
    row, (region,) = stored(frame)
    assert (row.label, region.label) == (None, "Group I")
    for _ in range(3):
        marking.undo()
    frame.wait(60)
    assert (stored(frame)[0].label, stored(frame)[1]) == ("Group III", ())
    assert frame.learner.samples.class_counts.tolist() == [0, 0, 1, 0]
    frame.document.configure(min_confidence=0.7)
    frame.wait(60)
    assert not frame.learner.samples.class_counts.any()


def test_a_small_region_is_named_without_a_model(frame):
    frame.marking.set_regions([MIDDLE, Region(shapely.box(150, 100, 158, 108), "Group I")])
    frame.wait(60)
    assert captions(frame) == ["Region 1: no class yet", "Region 2: Group I\nToo small to describe"]


def test_regions_that_a_label_hides_are_not_saved_over(frame):
    both = replace(MIDDLE, label="Group I"), Region(shapely.box(80, 60, 100, 90), "Group II")
    frame.marking.set_regions(both)
    frame.document.edit_row(0, label="Group I")
    frame.wait(60)
    with pytest.raises(InputError, match="hides other regions"):
        frame.marking.delete()
    frame.document.edit_row(0, label=None)
    assert [region.label for region in stored(frame)[1]] == ["Group I", "Group II"]


def test_the_frames_of_a_video_stay_with_one_patient(session, tmp_path):
    write_video(tmp_path / "v.mp4", (96, 128), frames=6)
    session.add_images([tmp_path / "v.mp4"], specimen="A")
    session.wait(60)
    for plane, patient in ((2, "B"), (4, "C")):
        session.show_plane(plane)
        session.wait(60)
        session.document.edit_row(0, specimen=patient)
        session.join()
    study = Study.open(session.study.folder)
    assert [(row.plane, row.specimen) for row in study.rows] == [(2, "C"), (4, "C")]
    assert study.settings.kind == "nbi"


def test_a_video_that_is_added_again_has_all_its_graded_frames(session, tmp_path):
    write_video(tmp_path / "v.mp4", (96, 128), frames=6)
    session.add_images([tmp_path / "v.mp4"])
    session.wait(60)
    session.show_plane(4)
    session.wait(60)
    session.marking.set_class("Group I")
    rows = session.study.rows
    session.document.remove_rows([0])
    session.add_images([tmp_path / "v.mp4"])
    session.wait(60)
    assert session.study.rows == rows


def test_a_new_frame_takes_its_place_in_its_video(session, tmp_path):
    for name in ("a.mp4", "b.mp4"):
        write_video(tmp_path / name, (96, 128), frames=6)
    session.add_images([tmp_path / "a.mp4", tmp_path / "b.mp4"])
    for plane in (4, 2):
        session.wait(60)
        session.show_plane(plane)
        session.wait(60)
        session.marking.set_class("Group I")
    rows = [(row.image[-5], row.plane, bool(row.label)) for row in session.study.rows]
    assert rows == [("a", 2, True), ("a", 4, True), ("b", None, False)]
    assert session.view.index == 0


def test_the_model_speaks_second_unless_it_is_loaded_and_the_video_is_new(session, tmp_path):
    study = write_nbi_study(tmp_path / "study", patients=2, frames=2, size=(240, 320))
    rows = (replace(study.rows[0], annotation=None), *study.rows[1:])
    replace(study, rows=rows, settings=Settings("nbi", "ish")).save()
    session.open_study(study.folder)
    session.verdicts.want([*rows[:2]])
    session.wait(60)
    assert (session.model is not None, session.shown_tissue) == (True, None)
    session.verdicts.want([*session.study.rows[:2]])
    session.wait(60)
    assert [each.verdict is None for each in session.verdicts.known.values()] == [True, False]
    for edit, speaks in (
        (lambda: session.marking.set_regions([MIDDLE]), False),
        (lambda: session.blinding.choose(False), True),
        (lambda: session.blinding.choose(True), False),
        (lambda: session.marking.set_class("Group I"), True),
    ):
        edit()
        session.wait(60)
        assert ("Model:" in captions(session)[0], session.shown_tissue is not None) == (
            speaks,
            speaks,
        )

    session.blinding.choose(None)
    session.results.save_model(tmp_path / "m.ocmlbp")
    session.results.load_model(tmp_path / "m.ocmlbp")
    write_video(tmp_path / "new.mp4", (240, 320), frames=3)
    session.add_images([tmp_path / "new.mp4"])
    session.wait(60)
    assert session.view.is_video
    assert session.shown_tissue.verdict

    session.video.map()
    session.wait(60)
    curve = session.video.curve
    own = curve.verdict
    session.results.set_threshold(0)
    assert (curve.verdict, curve.stretches[0].verdict) == ("malignant", "malignant")
    session.results.set_threshold(1)
    assert "malignant" not in (curve.verdict, *(each.verdict for each in curve.stretches))
    session.results.set_threshold(None)
    assert curve.verdict == own
