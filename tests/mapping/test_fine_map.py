"""Fine maps, from a painted study to pixels, files and verdicts."""

import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from scipy.ndimage import gaussian_filter

import napari_ocm_lbp as ocm
from napari_ocm_lbp.batch.records import Findings
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.features import extraction
from napari_ocm_lbp.files.annotation import EXCLUDED, Mask
from napari_ocm_lbp.files.geojson import read_geojson
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.samples.markup import Markup
from napari_ocm_lbp.samples.store import SampleStore, collect_samples, with_settings
from napari_ocm_lbp.study.classes import TissueClass
from napari_ocm_lbp.study.rows import Row

pytestmark = pytest.mark.filterwarnings("ignore::napari_ocm_lbp.errors.Notice")

SHAPE = (403, 421)
GLASS, TUMOR, STROMA = 1, 2, 3
CLASSES = (
    TissueClass("glass", "#ffffff", "background"),
    TissueClass("carcinoma", "#0000ff", "tumor"),
    TissueClass("stroma", "#00ff00", "benign"),
)
NAMES = tuple(each.name for each in CLASSES)
Y, X = np.indices(SHAPE)


def layout(*tumors):
    truth = np.where(np.hypot(Y - 200, X - 210) < 180, STROMA, GLASS).astype(np.uint8)
    for tumor in tumors:
        truth[tumor & (truth == STROMA)] = TUMOR
    return truth


def scan(truth, seed):
    noise = np.random.default_rng(seed).normal(size=SHAPE)
    fibers = gaussian_filter(noise, 1.5)
    tissues = [235 + 3 * noise, 120 + 30 * noise, 130 + 30 * fibers / fibers.std()]
    return np.choose(truth - 1, tissues).clip(0, 255).astype(np.uint8)


def strokes(**boxes):
    labels = np.zeros(SHAPE, np.uint8)
    for name, box in boxes.items():
        labels[box] = EXCLUDED if name == "excluded" else NAMES.index(name) + 1
    return Mask(labels, NAMES, strokes=True)


FOCUS = np.hypot(Y - 150, X - 210) < 70
STROKES = strokes(
    glass=np.s_[8:14, 20:400], carcinoma=np.s_[135:165, 160:260], stroma=np.s_[280:300, 110:310]
)


@pytest.fixture(scope="module")
def painted(tmp_path_factory):
    """Its stroke on the glass passes 6 px from the specimen."""
    folder = tmp_path_factory.mktemp("fine")
    for seed in range(2):
        tifffile.imwrite(folder / f"{seed}.tif", scan(layout(FOCUS), seed))
    rows = tuple(Row(f"{seed}.tif", f"P{seed}") for seed in range(2))
    return ocm.Study(folder, rows, CLASSES).save(dict.fromkeys(range(2), STROKES))


@pytest.fixture(scope="module")
def fine(painted):
    return ocm.train(painted)


def test_the_map_follows_the_edge_a_tumor_on_it_and_a_strand(fine):
    rim, strand = (Y < 110), (abs(X - 210) < 15) & (Y > 200)
    truth = layout(rim, strand)
    tissue = fine.predict(scan(truth, 9))
    found = np.asarray(tissue.pixel_labels)
    assert (found.shape, found.dtype, tissue.verdict) == (SHAPE, np.uint8, "malignant")
    assert np.mean((found == GLASS) != (truth == GLASS)) < 0.02
    for part in rim, strand:
        assert np.mean(found[part & (truth == TUMOR)] == TUMOR) > 0.8
    assert [*tissue.areas.values()] == np.bincount(found.ravel())[1:].tolist()
    healthy = fine.predict(scan(layout(), 9))
    assert (healthy.verdict, healthy.unfamiliar_share) == ("benign", 0)


def test_a_stroke_removes_a_false_focus_and_the_verdict_says_so(fine):
    image, correction = scan(layout(FOCUS), 9), strokes(stroma=np.s_[147:152, 150:270])
    assert fine.predict(image).corrections_note is None
    tissue = fine.predict(image, annotation=correction)
    assert (np.asarray(tissue.pixel_labels)[correction.labels > 0] == STROMA).all()
    assert (tissue.verdict, tissue.foci.max()) == ("benign", 0)
    assert "Without the strokes, it is malignant" in tissue.corrections_note
    assert fine.predict(image, annotation=STROKES).corrections_note is None


def test_a_volume_says_so_too_unless_another_slice_has_a_focus(fine):
    pixels = [scan(layout(), 9), scan(layout(FOCUS), 9), scan(layout(FOCUS), 10)]
    stack = Image.from_array(np.stack(pixels), is_color=False)
    markup = Markup.of(strokes(stroma=np.s_[147:152, 150:270]), stack.shape)
    two, three = (
        fine.predict_volume(stack, planes=range(count), markup_of={1: markup}.get)
        for count in (2, 3)
    )
    assert (two.verdict, three.verdict, three.corrections_note) == ("benign", "malignant", None)
    assert "Without the strokes, it is malignant" in two.corrections_note
    assert two.corrections_note in Findings.of_volume(two).notes


def test_validation_does_not_see_the_strokes(fine, painted):
    rows = tuple(replace(row, diagnosis="malignant") for row in painted.rows)
    study = replace(painted, rows=rows)
    assert not any(image.plane.strokes for image in collect_samples(study).images)
    results = ocm.evaluate(study, model=fine).specimens.results
    for row, result in zip(rows, results, strict=True):
        image = study.image(row)
        assert result.score == fine.predict(image).score
        assert result.score != fine.predict(image, annotation=STROKES).score


def test_excluded_pixels_have_no_effect_and_no_label(fine):
    box = np.s_[233:291, 101:187]
    image, spoiled = (scan(layout(FOCUS), 9) for _ in range(2))
    spoiled[box] = 0
    first, second = (fine.predict(i, annotation=strokes(excluded=box)) for i in (image, spoiled))
    np.testing.assert_array_equal(first.log_probabilities, second.log_probabilities)
    assert not first.pixel_labels[box].any()
    assert np.count_nonzero(np.asarray(first.pixel_labels) == 0) < 1.05 * 58 * 86


def test_another_bit_depth_is_mapped_by_texture(fine):
    assert any(expert.spec.reads_tone for expert in fine.fine.experts)
    truth = layout(FOCUS)
    found = np.asarray(fine.predict(scan(truth, 9).astype(np.uint16) * 257).pixel_labels)
    assert np.mean(found == truth) > 0.9


def test_a_very_large_image_is_mapped_on_multiples_of_the_cells(fine, monkeypatch):
    monkeypatch.setattr(extraction, "_MOST_FINE_CELLS", 1000)
    truth = layout(FOCUS)
    tissue = fine.predict(scan(truth, 9))
    assert (tissue.cell_size, tissue.verdict) == ((16, 16), "malignant")
    assert np.mean(np.asarray(tissue.pixel_labels) == truth) > 0.95


def test_a_sketch_scores_about_as_the_map_does(fine, painted):
    plane = collect_samples(painted).images[0].plane
    whole, sketch = fine.judge(plane), fine.judge(plane.sketch)
    assert sketch.labels.size < whole.labels.size / 3
    assert sketch.evidence.log_odds == pytest.approx(whole.evidence.log_odds, rel=0.1)


def test_threads_and_saving_change_no_bit(fine, painted, tmp_path):
    assert ocm.train(painted, threads=1).hash == ocm.train(painted, threads=3).hash
    fine.save(tmp_path / "m.ocmlbp")
    loaded, image = ocm.Model.load(tmp_path / "m.ocmlbp"), scan(layout(FOCUS), 9)
    assert (loaded.hash, loaded.detail, loaded.features) == (fine.hash, "fine", "robust")
    np.testing.assert_array_equal(
        loaded.predict(image, threads=3).log_probabilities,
        fine.predict(image, threads=1).log_probabilities,
    )


@pytest.mark.parametrize(
    "change", [{"weights": {"huge": 1}}, {"weights": {}}, {"smoothing": 99}, {"cell": 0}]
)
def test_a_damaged_fine_model_is_refused(fine, change, tmp_path):
    fine.save(tmp_path / "m.ocmlbp")
    with zipfile.ZipFile(tmp_path / "m.ocmlbp") as source:
        members = {name: source.read(name) for name in source.namelist()}
    description = json.loads(members["model.json"])
    description["fine"] |= change
    with zipfile.ZipFile(tmp_path / "m.ocmlbp", "w") as copy:
        for name, content in (members | {"model.json": json.dumps(description)}).items():
            copy.writestr(name, content)
    with pytest.raises(InputError, match="damaged"):
        ocm.Model.load(tmp_path / "m.ocmlbp")


@pytest.mark.parametrize(
    ("settings", "is_fine"),
    [
        ({}, True),
        ({"features": "robust"}, True),
        ({"features": "mlbp + MALBP"}, False),
        ({"features": "integrated", "detail": "fine"}, True),
        ({"block": 50, "stride": 50}, False),
        ({"detail": "blocks"}, False),
    ],
)
def test_the_papers_settings_give_blocks(painted, settings, is_fine):
    survey = SampleStore().survey(with_settings(painted, **settings))
    assert (survey.map_extraction().cell is not None) == is_fine


def test_other_windows_give_blocks_and_a_named_classifier_has_a_say(fine, painted):
    tissue = fine.predict(scan(layout(FOCUS), 9), block=120, stride=40)
    assert (tissue.detail, tissue.cell_size) == ("blocks", (40, 40))
    assert fine.fine.block_weight == 0
    named = ocm.train(painted, classifier="bayes", smoothing=3)
    assert (named.fine.block_weight > 0, named.fine.smoothing) == (True, 3)
    assert named.predict(scan(layout(FOCUS), 9)).foci.max() == 1


def test_a_model_of_tiles_maps_finely_but_classes_a_tile_whole(tmp_path):
    for label, seed in np.ndindex(3, 3):
        (tmp_path / NAMES[label]).mkdir(exist_ok=True)
        tile = scan(np.full(SHAPE, label + 1), 3 * label + seed)[:100, :100]
        tifffile.imwrite(tmp_path / NAMES[label] / f"{label}{seed}.tif", tile)
    model, truth = ocm.train(ocm.Study.open(tmp_path)), layout(FOCUS)
    assert model.predict(tile).detail == "blocks"
    names = np.array(["", *model.classes])[np.asarray(model.predict(scan(truth, 9)).pixel_labels)]
    assert np.mean(names == np.array(NAMES)[truth - 1]) > 0.93


def test_exports_have_the_borders_of_the_pixel_labels(fine, tmp_path):
    image = scan(layout(FOCUS), 9)
    tissue = fine.predict(image)
    ocm.export_map(tmp_path / "map", image, tissue, fine)
    np.testing.assert_array_equal(
        tifffile.imread(tmp_path / "map/pixel-labels.ome.tif"), tissue.pixel_labels
    )
    for region in read_geojson(tmp_path / "map/classes.geojson"):
        assert region.geometry.area == pytest.approx(tissue.areas[region.label], rel=0.01)
