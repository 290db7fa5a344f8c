from dataclasses import replace

import numpy as np
import PIL.Image
import pytest
import shapely
import tifffile

from napari_ocm_lbp import InputError, Model, Study
from napari_ocm_lbp.files.annotation import EXCLUDED, Region
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.files.preparation import Preparation
from napari_ocm_lbp.samples import store
from napari_ocm_lbp.study.rows import Row
from napari_ocm_lbp.synthetic.studies import write_nbi_study
from napari_ocm_lbp.workbench import live
from napari_ocm_lbp.workbench.drafts import list_drafts
from napari_ocm_lbp.workbench.guidance import next_step, row_status
from napari_ocm_lbp.workbench.map_text import volume_text
from napari_ocm_lbp.workbench.session import Session
from tests.workbench.specimens import (
    FINE,
    SMOOTH,
    contents,
    is_right,
    pixels,
    strokes,
    trained,
    write_image,
)


def paint(session, mask):
    session.annotate(mask)
    session.wait(60)


def test_one_class_gives_a_hint_and_two_give_a_map(session, tmp_path):
    session.add_images([write_image(tmp_path / "a.tif")])
    session.wait(60)
    paint(session, strokes([FINE]))
    assert (session.tissue, session.message) == (None, None)
    assert "Only carcinoma" in next_step(session)
    paint(session, strokes())
    assert is_right(session.tissue)
    assert session.tissue.verdict == "malignant"
    paint(session, strokes([]))
    assert session.tissue is None


def test_looking_and_training_write_nothing(folder, session):
    before = contents(folder)
    session.open_study(folder)
    session.wait(60)
    session.show(2)
    session.results.train()
    session.wait(60)
    assert contents(folder) == before


def test_a_stroke_samples_one_image_and_matches_a_fresh_start(opened, folder, monkeypatch):
    read, sample_plane = [], store.sample_plane
    monkeypatch.setattr(
        store, "sample_plane", lambda *a, **k: read.append(a) or sample_plane(*a, **k)
    )
    mask = strokes()
    mask.labels[180:220, 120:160] = EXCLUDED
    mask.labels[:30, :100] = FINE
    paint(opened, mask)
    assert len(read) == 1
    fresh = Session()
    fresh.open_study(folder)
    fresh.wait(60)
    assert opened.tissue.labels[9, 6] == 0
    np.testing.assert_array_equal(opened.tissue.probabilities, fresh.tissue.probabilities)


def test_the_block_stays_when_larger_images_come(session, tmp_path):
    session.add_images([write_image(tmp_path / "a.tif")])
    session.wait(60)
    paint(session, strokes())
    assert Study.open(session.study.folder).settings.block == session.model.block == 100


def test_a_slow_classifier_follows_and_the_old_map_says_that_it_is_stale(opened):
    opened.document.configure(classifier="bayes")
    assert opened.learner.is_stale
    assert opened.model.classifier.name == "lda"
    opened.wait(60)
    assert opened.learner.mapped.model.classifier.name == "bayes"
    assert not opened.learner.is_stale


def test_without_live_training_the_map_waits(opened):
    opened.learner.set_live(False)
    model = opened.model
    paint(opened, strokes([SMOOTH, FINE]))
    assert opened.model is model
    assert next_step(opened) == "The map is out of date."
    opened.learner.update(retrain=True)
    opened.wait(60)
    assert not opened.learner.is_stale


def test_a_failed_fit_keeps_the_last_model(opened, monkeypatch):
    model = opened.model

    def fail(*_):
        raise MemoryError("too much")

    monkeypatch.setattr(live, "fit_model", fail)
    with pytest.raises(MemoryError):
        paint(opened, strokes([FINE]))
    assert opened.model is model
    assert opened.message.is_error
    assert opened.learner.awaits_update


def test_the_saved_model_is_the_one_that_scripts_train(opened, folder, tmp_path):
    opened.results.set_threshold(0.9)
    opened.results.save_model(tmp_path / "model")
    opened.wait(60)
    assert Model.load(tmp_path / "model.ocmlbp").hash == trained(folder).hash
    assert opened.learner.origin == "finished"


def test_a_loaded_model_maps_strangers_and_outlasts_strokes(session, folder, tmp_path):
    trained(folder).save(tmp_path / "m.ocmlbp")
    session.results.load_model(tmp_path / "m.ocmlbp")
    session.wait(60)
    model = session.model
    session.look_at(write_image(tmp_path / "other.tif", 9))
    session.wait(60)
    assert is_right(session.tissue)
    assert not session.study.folder.exists()
    paint(session, strokes([SMOOTH, FINE]))
    assert session.model is model
    assert len(session.study.rows) == 1
    session.learner.set_live(True)
    session.wait(60)
    assert session.learner.origin == "live"


def test_another_pixel_size_is_refused_until_resampling_is_asked_for(opened, tmp_path):
    opened.look_at(write_image(tmp_path / "coarse.tif", pixel_size_um=2.5))
    opened.wait(60)
    assert opened.tissue is None
    assert "2.5 um" in next_step(opened)
    opened.learner.resample = True
    opened.learner.update()
    opened.wait(60)
    assert opened.tissue.cell_size == (16, 16)


@pytest.mark.parametrize("is_changed", [False, True])
def test_a_layer_reopens_tomorrow_with_the_pixels_that_were_painted_on(
    session, tmp_path, is_changed
):
    file, shown = write_image(tmp_path / "a.tif"), pixels()
    shown[-1, -1] ^= is_changed
    session.use_pixels(Image.from_array(shown, pixel_size_um=3), Row(str(file)))
    session.wait(60)
    paint(session, strokes())
    (draft,) = list_drafts()
    session.save_as(tmp_path / "kept")
    session.wait(60)
    assert not draft.exists()
    assert is_right(session.tissue)
    study = Study.open(tmp_path / "kept")
    image = study.image(study.rows[0])
    assert (image.path != file, image.pixel_size_um) == (is_changed, 3)
    np.testing.assert_array_equal(image.pixels[:, :], shown)
    np.testing.assert_array_equal(
        study.annotation(study.rows[0], image.shape).labels, strokes().labels
    )


def test_a_colleagues_change_stays_and_the_stroke_goes_to_a_draft(opened, folder):
    theirs = Study.open(folder)
    theirs.store_annotation(0, strokes([FINE]))
    before = contents(folder)
    paint(opened, strokes([SMOOTH]))
    assert contents(folder) == before
    assert "someone else" in opened.message.text
    draft = Study.open(list_drafts()[0])
    assert draft.annotation(draft.rows[0], (400, 400)).used_classes() == ("stroma",)
    assert opened.view.annotation.used_classes() == ("stroma",)


def test_missing_images_are_named_and_found_together(session, folder, tmp_path):
    (folder / "images").rename(tmp_path / "elsewhere")
    session.open_study(folder)
    session.wait(60)
    assert {row_status(session, row) for row in session.study.rows} == {"missing"}
    session.document.locate(1, tmp_path / "elsewhere" / "P1_scan.tif")
    session.show(0)
    session.wait(60)
    assert {row_status(session, row) for row in Study.open(folder).rows} == {"ok"}


def test_a_damaged_annotation_is_never_painted_over(session, folder):
    file = folder / Study.open(folder).rows[0].annotation
    file.write_bytes(b"damaged")
    session.open_study(folder)
    session.wait(60)
    with pytest.raises(InputError, match="cannot be read"):
        session.annotate(strokes())
    assert file.read_bytes() == b"damaged"
    assert session.tissue is None  # It may exclude something, so predict refuses it too.
    assert file.name in next_step(session)


def test_each_slice_has_its_own_strokes_and_map(session, tmp_path):
    stack = np.stack([pixels(0), pixels(1)[:, ::-1], pixels(2)])
    tifffile.imwrite(tmp_path / "stack.tif", stack, imagej=True, metadata={"axes": "ZYX"})
    session.open_study(tmp_path)
    session.wait(60)
    paint(session, strokes())
    session.show_plane(1)
    session.wait(60)
    assert session.view.annotation is None
    assert not is_right(session.tissue)
    paint(session, strokes([SMOOTH]))
    assert [row.plane for row in Study.open(tmp_path).rows] == [0, 1]
    session.results.map_stack()
    session.wait(60)
    volume = session.results.volume_of(session.view)
    assert [is_right(volume.slice(plane)) for plane in volume.planes] == [1, 0, 1]


def test_each_run_of_a_studys_planes_is_mapped_as_a_volume(session, tmp_path):
    stack = np.stack([pixels(0)] * 5)
    tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, metadata={"axes": "ZYX"})
    session.open_study(tmp_path)
    session.show_plane(4)
    session.wait(60)
    paint(session, strokes())
    session.document.edit_row(0, planes="0 to 1 and 4")
    session.results.map_stack()
    session.wait(60)
    volumes = session.results.volumes_of(session.view)
    assert [volume.planes for volume in volumes] == [range(2), range(4, 5)]
    headline, basis = volume_text(session.results.volume_of(session.view), volumes)
    assert headline == "Slice 4: malignant"
    assert basis.endswith("Slices 0 to 1, of the same specimen: malignant.")
    assert session.results.slice_to_paint(session.view) is None


def test_the_live_map_has_the_smoothing_of_the_study_or_else_of_the_last_training(opened):
    opened.document.configure(detail="fine", smoothing=3)
    opened.wait(60)
    assert opened.model.fine.smoothing == 3
    opened.document.configure(smoothing=None)
    opened.wait(60)
    trained_model = replace(opened.model, fine=replace(opened.model.fine, smoothing=0.5))
    opened.learner.use(trained_model, "finished", opened.document.digest)
    opened.document.configure(seed=1)
    opened.wait(60)
    assert (opened.learner.origin, opened.model.fine.smoothing) == ("live", 0.5)


def test_b_scans_are_painted_and_mapped_en_face(session, tmp_path):
    en_face = np.stack([pixels(0), pixels(1), pixels(2)[:, ::-1]])
    tifffile.imwrite(
        tmp_path / "scans.tif", en_face.swapaxes(0, 1), imagej=True, metadata={"axes": "ZYX"}
    )
    session.open_study(tmp_path)
    session.reslice("top")
    session.wait(60)
    assert np.array_equal(session.view.image.pixels[:, :], en_face[1])
    paint(session, strokes())
    assert [(row.reslice, row.plane) for row in Study.open(tmp_path).rows] == [("top", 1)]
    session.results.map_stack()
    session.wait(60)
    volume = session.results.volume_of(session.view)
    assert [is_right(volume.slice(plane)) for plane in volume.planes] == [1, 1, 0]


def test_an_edited_import_keeps_its_file_and_its_samples(session, tmp_path):
    write_image(tmp_path / "a.tif")
    PIL.Image.fromarray(np.repeat([[1, 2]], 50, 1).repeat(100, 0).astype(np.uint8)).save(
        tmp_path / "m.png"
    )
    (tmp_path / "study.csv").write_text("image,annotation\na.tif,m.png\n")
    before = (tmp_path / "m.png").read_bytes()
    session.open_study(tmp_path)
    session.wait(60)
    counts = session.learner.samples.class_counts
    paint(session, session.view.canvas)
    assert session.study.rows[0].annotation != "m.png"
    assert (tmp_path / "m.png").read_bytes() == before
    np.testing.assert_array_equal(session.learner.samples.class_counts, counts)


def test_regions_of_nbi_frames_train_and_are_safe_from_the_brush(session, tmp_path):
    study = write_nbi_study(tmp_path / "nbi", patients=2, frames=2, size=(200, 240))
    replace(study, settings=replace(study.settings, features="ish")).save()
    session.open_study(study.folder)
    session.wait(60)
    assert session.tissue.grades[0].label == "Group I"
    with pytest.raises(InputError, match="outlined regions"):
        session.annotate(session.view.canvas)
    paint(session, (*session.view.annotation, Region(shapely.box(90, 70, 150, 130), "Group II")))
    assert len(session.tissue.grades) == 2


def test_classes_are_renamed_and_removed_in_every_image(opened, folder):
    opened.rename_class("stroma", "fibers")
    with pytest.raises(InputError, match="being saved"):
        opened.annotate(strokes())
    opened.wait(60)
    opened.remove_class("background")
    opened.wait(60)
    assert opened.tissue.classes == ["carcinoma", "lobule", "fibers", "adipose"]
    assert (opened.tissue.labels[0, 0], opened.tissue.labels[0, -1]) == (1, 3)
    assert opened.view.canvas.used_classes() == ("carcinoma", "fibers")


def test_removing_the_row_on_show_moves_on_to_another(opened):
    opened.document.remove_rows([0])
    opened.wait(60)
    assert opened.view.row.specimen == "P1"


def test_preparation_is_shown_and_saved_in_the_model(opened):
    opened.document.configure(preparation=Preparation(invert=True))
    opened.wait(60)
    np.testing.assert_array_equal(opened.view.picture.levels[0], 255 - pixels())
    assert opened.model.extraction.preparation.invert


def test_a_broken_file_gets_a_row_and_the_rest_open(session, tmp_path):
    write_image(tmp_path / "in" / "good.tif")
    (tmp_path / "in" / "bad.tif").write_bytes(b"")
    session.add_images([tmp_path / "in"])
    session.wait(60)
    assert [row.image[-8:] for row in session.study.rows] == ["good.tif", "/bad.tif"]
    assert "bad.tif" in session.message.text


def test_exports_do_not_replace_each_other_and_a_batch_agrees_with_the_map(opened, tmp_path):
    for _ in range(2):
        opened.results.export_into(tmp_path / "maps")
        opened.wait(60)
    assert len(list((tmp_path / "maps").glob("*/labels.ome.tif"))) == 2
    opened.results.run_batch([opened.view.image.path], tmp_path / "batch")
    opened.wait(60)
    assert opened.results.summary.rows[0].score == pytest.approx(opened.tissue.score)
