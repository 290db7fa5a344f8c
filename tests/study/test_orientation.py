import json
from dataclasses import replace
from fractions import Fraction

import av
import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
import shapely

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files import geojson
from napari_ocm_lbp.files.annotation import Region, regions_to_mask
from napari_ocm_lbp.files.geojson import write_regions
from napari_ocm_lbp.samples.store import SampleStore
from napari_ocm_lbp.study.editing import rename_class
from napari_ocm_lbp.study.settings import Settings
from napari_ocm_lbp.study.study import Study

STORED = np.zeros((16, 24), np.uint8)
STORED[2:6, 4:14] = 1


def save(path, pixels, orientation=1):
    exif = PIL.Image.Exif()
    exif[274] = orientation
    PIL.Image.fromarray(pixels).save(path, exif=exif, quality=100)


def upright(folder):
    """Where the picture is bright, as Pillow shows it."""
    return np.asarray(PIL.ImageOps.exif_transpose(PIL.Image.open(folder / "a.jpg"))) > 127


def opened(folder, orientation, annotation, drawn_on=""):
    save(folder / "a.jpg", STORED * 255, orientation)
    write_regions(folder / "r.geojson", [Region(shapely.box(4, 2, 14, 6), "fat")], {})
    (folder / "classes.csv").write_text("name,value\nfat,1")
    (folder / "study.csv").write_text(f"image,annotation,drawn_on\na.jpg,{annotation},{drawn_on}")
    return Study.open(folder)


def marked(study):
    shape = study.image(study.rows[0]).shape
    drawn = study.annotation(study.rows[0], shape)
    mask = regions_to_mask(drawn, shape) if isinstance(drawn, tuple) else drawn
    return mask.labels.repeat(round(mask.scale[0]), 0).repeat(round(mask.scale[1]), 1) > 0


@pytest.mark.parametrize("annotation", ["m.png", "r.geojson"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_what_was_drawn_on_the_stored_pixels_is_turned_with_them(tmp_path, orientation, annotation):
    save(tmp_path / "m.png", STORED[::2, ::2])
    study = opened(tmp_path, orientation, annotation, "Stored")
    assert np.array_equal(marked(study), upright(tmp_path))
    assert np.array_equal(marked(rename_class(study, "fat", "FAT")), upright(tmp_path))


@pytest.mark.parametrize(("orientation", "annotation"), [(3, "m.png"), (6, "r.geojson")])
def test_what_could_lie_either_way_is_asked_about(tmp_path, orientation, annotation):
    save(tmp_path / "m.png", STORED)
    with pytest.raises(InputError, match="In the column drawn_on, write 'shown'"):
        marked(opened(tmp_path, orientation, annotation))
    shown = marked(opened(tmp_path, orientation, annotation, "shown"))
    assert np.array_equal(shown[:16, :16], STORED[:, :16] > 0)


def test_the_answer_brings_the_samples_of_a_row_that_was_asked_about(tmp_path):
    study, store = opened(tmp_path, 6, "r.geojson"), SampleStore()
    study = replace(study, settings=Settings(features="lbp(8,1)", block=3, stride=3))

    def collect(drawn_on):
        survey = store.survey(study.with_row(0, replace(study.rows[0], drawn_on=drawn_on)))
        return store.collect(survey, survey.extraction())

    assert collect(None).problems
    (shown,), (stored,) = collect("shown").images, collect("stored").images
    assert set(shown.index) != set(stored.index)


@pytest.mark.parametrize(
    ("orientation", "name", "pixels", "own_tag"),
    [
        (6, "m.png", STORED, 1),
        (6, "m.png", np.rot90(STORED, -1), 1),
        (3, "m.png", STORED, 3),
        (3, "m.jpg", STORED * 255, 3),
    ],
)
def test_a_mask_s_proportions_or_own_tag_tell(tmp_path, orientation, name, pixels, own_tag):
    save(tmp_path / name, pixels, own_tag)
    assert np.array_equal(marked(opened(tmp_path, orientation, name)), upright(tmp_path))


def on_video(folder, annotation, drawn_on="", turns=0, mirror=False):
    """A study of a video whose pixels are twice as wide as high."""
    with av.open(folder / "a.mp4", "w") as container:
        stream = container.add_stream("libx264", 25, {"qp": "1"}, width=24, height=16)
        stream.codec_context.sample_aspect_ratio = Fraction(2)
        stream.set_display_rotation(90 * turns, hflip=mirror)
        for _ in range(2):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(STORED * 255, "gray")))
        container.mux(stream.encode())
    (folder / "classes.csv").write_text("name,value\nfat,1")
    rows = f"image,plane,annotation,drawn_on\na.mp4,1,{annotation},{drawn_on}"
    (folder / "study.csv").write_text(rows)
    return Study.open(folder)


def bright(study):
    return study.image(study.rows[0]).pixels[..., 1] > 127


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_outlines_of_format_1_stay_on_their_tissue(tmp_path, monkeypatch, turns, mirror):
    study = on_video(tmp_path, "", turns=turns, mirror=mirror)
    with av.open(tmp_path / "a.mp4") as container:
        as_it_was_shown = np.rot90(STORED, round(next(container.decode()).rotation / 90))
    places = np.argwhere(as_it_was_shown)[:, ::-1]
    outline = Region(shapely.box(*places.min(axis=0), *places.max(axis=0) + 1), "fat")
    with monkeypatch.context() as patch:
        patch.setattr(geojson, "FORMAT_VERSION", 1)
        study = study.store_annotation(0, (outline,))
    assert np.array_equal(marked(study), bright(study))
    assert np.array_equal(marked(rename_class(study, "fat", "FAT")), bright(study))


def test_imported_annotations_on_a_video_with_oblong_pixels(tmp_path):
    save(tmp_path / "stored.png", STORED)
    save(tmp_path / "shown.png", STORED.repeat(2, 1))
    outline = {
        "geometry": shapely.box(4, 2, 14, 6).__geo_interface__,
        "properties": {"name": "fat"},
    }
    (tmp_path / "r.geojson").write_text(json.dumps(outline))
    for name in ("stored.png", "shown.png"):
        study = on_video(tmp_path, name)
        assert np.array_equal(marked(study), bright(study))
    with pytest.raises(InputError, match="drawn_on"):
        marked(on_video(tmp_path, "r.geojson"))
    study = on_video(tmp_path, "r.geojson", "stored")
    assert study.read_annotation(study.rows[0])[0].geometry.bounds == (8, 2, 28, 6)
