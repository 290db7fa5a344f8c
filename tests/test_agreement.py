"""Every route from a study to a result gives the same one, whatever the study and its edits."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
import tifffile
from scipy.ndimage import gaussian_filter

import napari_ocm_lbp as ocm
from napari_ocm_lbp.files.annotation import EXCLUDE, EXCLUDED, Mask, Region
from napari_ocm_lbp.files.preparation import Preparation
from napari_ocm_lbp.study.classes import OCM_CLASSES
from napari_ocm_lbp.study.rows import Row
from napari_ocm_lbp.study.settings import Settings
from napari_ocm_lbp.workbench.session import Session

pytestmark = pytest.mark.filterwarnings("ignore::napari_ocm_lbp.errors.Notice")

SIDE = 200
FEATURES = "lbp(8,1)+lbp(8,2)"
NAMES = tuple(each.name for each in OCM_CLASSES)


def texture(rng, tumor_width=SIDE // 2):
    """Fine noise, which is carcinoma, on the left of smooth noise, which is stroma."""
    noise = rng.normal(size=(SIDE, SIDE))
    smooth = gaussian_filter(noise, 1)
    noise[:, tumor_width:] = smooth[:, tumor_width:] / smooth.std()
    return np.clip(128 + 30 * noise, 0, 255).astype(np.uint8)


def write_image(path, pixels, axes="YX"):
    metadata = {"axes": axes, "unit": "um"}
    tifffile.imwrite(path, np.array(pixels), imagej=True, resolution=(0.5, 0.5), metadata=metadata)
    return path


def strokes(rng, classes=NAMES, scale=1):
    labels = np.zeros((SIDE // scale, SIDE // scale), np.uint8)
    for value, left in ((2, 20), (4, 140)):
        top, left = rng.integers(10, 60) // scale, (left + rng.integers(20)) // scale
        labels[top : top + 120 // scale, left : left + 20 // scale] = value
    return Mask(labels, tuple(classes), (scale, scale), strokes=True)


def painted_study(folder, rng, kind="ocm"):
    folder.mkdir()
    rows = [Row(write_image(folder / f"{k}.tif", texture(rng)).name, f"P{k}") for k in range(4)]
    settings = Settings(kind, FEATURES, "lda", block=50, mask_artifacts=False)
    study = ocm.Study(folder, tuple(rows), OCM_CLASSES, settings)
    return study.save({index: strokes(rng) for index in range(4)})


def opened(folder, index=0):
    session = Session()
    session.open_study(folder)
    session.wait(60)
    session.show(index)
    session.wait(60)
    return session


def edits(session, rng, tmp_path):
    """Each kind of edit, by name. All but a few concern the image on show."""
    document = session.document

    def edit_row(**cells):
        document.edit_row(session.view.index, **cells)

    def paint(exclude=False):
        edit_row(label=None)
        session.wait(60)
        mask = strokes(rng, [each.name for each in session.study.classes])
        mask.labels[:40, :90] = EXCLUDED if exclude else 0
        session.annotate(mask)

    def label_and_empty():
        edit_row(label=session.study.classes[3].name)
        session.wait(60)
        edit_row(label=None)

    def replace_image(index):
        path = session.study.path_of(session.study.rows[index].image)
        write_image(tmp_path / "new.tif", texture(rng, 80)).replace(path)
        session.show(session.view.index)

    def add_row():
        row = replace(session.view.row, annotation=None, label=None, line=None)
        region = Region(shapely.box(100, 150, 200, 200), EXCLUDE)
        rows = (*session.study.rows, row)
        document.commit(lambda study: replace(study, rows=rows).save({len(rows) - 1: (region,)}))

    return {
        "paint": paint,
        "exclude": lambda: paint(exclude=True),
        "label": lambda: edit_row(label=session.study.classes[3].name),
        "empty a label": label_and_empty,
        "specimen": lambda: edit_row(specimen=f"P{rng.integers(3)}"),
        "confidence": lambda: edit_row(confidence=0.5),
        "another pixel size": lambda: document.edit_row(2, pixel_size_um=9),
        "add an image": lambda: session.add_images([write_image(tmp_path / "a.tif", texture(rng))]),
        "add a second row": add_row,
        "remove a row": lambda: document.remove_rows([1]),
        "step": lambda: session.step(1),
        "replace the image on show": lambda: replace_image(session.view.index),
        "replace another image": lambda: replace_image(session.view.index - 1),
        "add a class": lambda: document.add_class("necrosis"),
        "rename a class": lambda: session.rename_class(session.study.classes[3].name, "fibrous"),
        "remove a class": lambda: session.remove_class(session.study.classes[-1].name),
        "recolor": lambda: document.edit_class("carcinoma", color="#123456"),
        "role": lambda: document.edit_class("lobule", role="tumor"),
        "block": lambda: document.configure(block=35),
        "features": lambda: document.configure(features="lbp(8,1)+albp(8,2)"),
        "preparation": lambda: document.configure(preparation=Preparation(invert=True)),
        "smoothing": lambda: document.configure(smoothing=2.5),
        "weights": lambda: document.configure(weight_by_confidence=True),
        "save as": lambda: session.save_as(tmp_path / "copy"),
    }


@pytest.mark.parametrize("seed", range(2))
def test_after_every_kind_of_edit_the_session_equals_a_fresh_one(seed, tmp_path):
    rng = np.random.default_rng(seed)
    session = opened(painted_study(tmp_path / "study", rng).folder)
    kinds, compared_maps = edits(session, rng, tmp_path), 0
    for name in rng.permutation(list(kinds)):
        kinds[name]()
        session.wait(60)
        fresh = opened(session.study.folder, session.view.index)
        ours, theirs = session.learner.samples, fresh.learner.samples
        assert session.study == fresh.study, name
        assert ours.problems == theirs.problems, name
        for live, read in zip(ours.images, theirs.images, strict=True):
            assert (live.row, live.specimen) == (read.row, read.specimen), name
            for part in ("features", "labels", "weights", "trainable"):
                np.testing.assert_array_equal(getattr(live, part), getattr(read, part), name)
        assert session.model.hash == fresh.model.hash, name
        assert not session.learner.is_stale, name
        assert (session.tissue is None) == (fresh.tissue is None), name
        if session.tissue:
            compared_maps += 1
            found, expected = session.tissue.probabilities, fresh.tissue.probabilities
            np.testing.assert_array_equal(found, expected, name)
    assert compared_maps > len(kinds) / 2


def random_marks(rng):
    """A row's label and annotation, of one of the kinds that a study may hold."""
    left, top = rng.integers(0, 120, 2)
    box, name = shapely.box(left, top, left + 70, top + 70), rng.choice(["carcinoma", "stroma"])
    mask = np.zeros((SIDE // 4, SIDE // 4), np.uint8)
    mask[top // 4 : top // 4 + 18, left // 4 : left // 4 + 18] = 1
    return [
        (None, None),
        (name, None),
        (None, (Region(box, EXCLUDE),)),
        (None, Mask(mask * np.uint8(EXCLUDED), (), (4, 4), strokes=True)),
        (None, (Region(box, name),)),
        (None, (Region(box), Region(shapely.box(0, 170, 200, 200), EXCLUDE))),
        (name, (Region(box),)),
        (name, Mask(mask, (name,), (4, 4))),
        (None, Mask(mask, (name,), (4, 4))),
    ][rng.integers(9)]


def random_study(folder, rng, kind):
    """Pictures, stacks and time series, each with several rows."""
    folder.mkdir()
    rows, annotations = [], {}
    for number, axes in enumerate(["YX", "YX", "YX", "YX", "ZYX", "TYX", "ZYX"]):
        planes = [texture(rng, rng.choice([0, 30, 60, 100])) for _ in range(3)]
        name = write_image(folder / f"{number}.tif", planes[0] if axes == "YX" else planes, axes)
        diagnosis = ("benign", "malignant")[number // 2 % 2]
        for _ in range(rng.integers(1, 4)):
            label, annotation = random_marks(rng)
            plane = None if axes == "YX" else int(rng.integers(2))
            annotations |= {len(rows): annotation} if annotation else {}
            specimen = f"P{number // 2}" if number < 2 else f"P{number}"
            rows.append(Row(name.name, specimen, label, diagnosis=diagnosis, plane=plane))
    study = ocm.Study(folder, tuple(rows), OCM_CLASSES, Settings(kind, mask_artifacts=False))
    return study.save(annotations)


@pytest.fixture(scope="module", params=["ocm", "nbi cells", "nbi regions"])
def model_file(request, tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("model"), np.random.default_rng(7)
    study = painted_study(folder / "study", rng, request.param[:3])
    if request.param == "nbi regions":
        regions = tuple(
            Region(shapely.box(left, top, left + 70, top + 70), name)
            for left, name in ((10, "carcinoma"), (120, "stroma"))
            for top in (10, 60, 110)
        )
        study = study.save(dict.fromkeys(range(4), regions))
    ocm.train(study).save(folder / "model.ocmlbp")
    return folder / "model.ocmlbp"


def dock_scores(model_file, study):
    """By image and plane."""
    session, scores = opened(study.folder), {}
    session.results.load_model(model_file)
    for index, row in enumerate(study.rows):
        session.show(index)
        session.wait(60)
        if session.tissue:
            scores[row.image, row.plane] = session.tissue.score
        stack = session.view.picture.stack
        if stack.is_volume and session.view.kind == "nbi":
            for plane in range(stack.plane_count):
                session.show_plane(plane)
                session.wait(60)
                scores[row.image, plane] = session.tissue.score
        elif stack.is_volume:
            session.results.map_stack()
            session.wait(60)
            volume = session.results.volume_of(session.view)
            assert volume.slice(session.view.plane).score == pytest.approx(session.tissue.score)
            scores[row.image, tuple(volume.planes)] = volume.score
    return scores


@pytest.mark.parametrize("seed", range(2))
def test_evaluate_predict_and_the_dock_give_the_same_score(model_file, seed, tmp_path):
    model = ocm.Model.load(model_file)
    study = random_study(tmp_path / "study", np.random.default_rng(seed), model.kind)
    summary = ocm.predict_many(model, study, tmp_path / "maps")
    assert not summary.failed
    predicted = {row.specimen: (row.specimen_verdict, row.specimen_score) for row in summary.rows}
    for result in ocm.evaluate(study, model=model).specimens.results:
        verdict, score = predicted.pop(result.name)
        assert (result.verdict, result.score) == (verdict, pytest.approx(score, rel=1e-4))
    assert not predicted
    in_dock = dock_scores(model_file, study)
    stills = [row for row in summary.rows if not (row.findings.frames or row.findings.volumes)]
    assert len({row.score for row in stills}) > 2
    for row in stills:
        assert in_dock[row.image, row.plane] == pytest.approx(row.score, rel=1e-6)
    for row in summary.rows:
        if row.findings.volumes:
            scores = [s for (image, at), s in in_dock.items() if image == row.image and at != 0]
            assert pytest.approx(row.score, rel=1e-6) in scores
