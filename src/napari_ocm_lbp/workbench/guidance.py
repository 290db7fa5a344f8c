"""The session in words: what to do next, and the state of the model and of each row."""

from __future__ import annotations

from typing import TYPE_CHECKING

from napari_ocm_lbp.files.annotation import Mask
from napari_ocm_lbp.learning.table import classifier_named
from napari_ocm_lbp.study.classes import TissueClass
from napari_ocm_lbp.study.rows import Row
from napari_ocm_lbp.workbench.frame_text import next_frame_step
from napari_ocm_lbp.workbench.learner import LANES
from napari_ocm_lbp.workbench.session import Session

if TYPE_CHECKING:
    pass

PRESET_TITLES = {
    "robust": "Fine and coarse texture",
    "deep": "Texture and the network",
    "coarse": "Coarse texture alone",
    "integrated": "All the patterns of Wan et al.",
    "mlbp": "Patterns around a pixel",
    "malbp": "Patterns around an average",
    "blbp": "Spokes and rings of one size",
    "mblbp": "Spokes and rings of four sizes",
    "ish": "The patterns of Riaz et al.",
}


def next_step(session: Session) -> str:
    """One sentence that holds in the present state."""
    learner, view, study = session.learner, session.view, session.study
    if view is None:
        if session.is_loading:
            return "Opening…"
        if learner.origin == "loaded":
            return "The model is loaded. Open an image to map it."
        if study.rows:
            return "Click an image in Study. If it is missing, press Locate."
        return "Add an image, open a study, or try the sample."
    if learner.mapped and learner.mapped.refusal:
        step = f"No map. {learner.mapped.refusal}"
        if "resampling" in step:
            step += " Resample is in Model, and pixel sizes are in Study."
        return step
    if learner.awaits_update:
        return "The map is out of date."
    if learner.is_provisional:
        return "This first map rests on a few images, while the rest are read. You can annotate."
    if frame_step := next_frame_step(session):
        return frame_step
    if learner.is_stale and session.jobs.is_busy("slow", "train"):
        return "The map is out of date until the classifier is trained. You can go on annotating."
    if learner.origin == "loaded":
        return "The loaded model maps this image; see Results. Tick Live in Model to train anew."
    if learner.model is None:
        return _first_steps(session)
    if unusable := len(learner.samples.problems) if learner.samples else 0:
        return f"{unusable} of the images cannot be used. See their status in Study."
    if len({row.specimen is None for row in study.rows}) > 1 and not study.has_specimen_names:
        return "Some images have no specimen yet. Name them in Study, so that validation is fair."
    images = learner.samples.images if learner.samples else ()
    specimens = {image.specimen for image in images if image.trainable.any()}
    if view.takes_regions and len(specimens) < 2:
        return "Grade more frames. Then add other patients in Study."
    is_painted = not (view.lock or view.takes_regions)
    if (
        session.tissue
        and session.tissue.unfamiliar_share > 0.1
        and is_painted
        and not view.annotation
    ):
        return "Areas tinted orange are unlike all strokes so far. Paint on them in Annotate."
    if view.is_volume and not session.results.volume_of(view):
        return "Paint a shallow, a middle and a deep slice. Then press Map all slices in Results."
    if len(specimens) < 2 and len({row.image for row in study.rows}) > 1:
        return "In Annotate, paint where the map is wrong. Then press ▶ and paint the next image."
    if len(specimens) < 2:
        return "In Annotate, paint where the map is wrong. Then add more specimens in Study."
    validation = session.results.validation
    if validation is None or session.results.is_evaluation_stale:
        paint = (
            "In Annotate, paint where the map is wrong" if is_painted else "Step through the images"
        )
        paint = "Draw and grade in Annotate; N is the next frame" if view.takes_regions else paint
        return f"{paint}. Then press Validate in Results."
    if not validation.is_believable:
        return f"This model is not shown to beat chance; see Results. {validation.advice}"
    if session.document.is_draft:
        return "Keep this work with Save as in Study, and save the model in Model."
    return "Save the model in Model, or map many images in Results."


def step_without_dock(session: Session) -> str:
    """How to annotate the image on show by keys alone."""
    if (view := session.view) is None:
        return ""
    keys = ", ".join(f"{key} {each.name}" for key, each in enumerate(session.study.classes[:9], 1))
    step = "Outline a region, and press a key" if view.takes_regions else "Press a key, and paint"
    rest = "Two classes give a map. Plugins > OCM LBP > Workbench has the rest."
    return view.lock or f"{step}: {keys}. {rest}"


def _first_steps(session: Session) -> str:
    samples, study = session.learner.samples, session.study
    counts = samples.class_counts if samples else ()
    painted = [c.name for c, count in zip(study.classes, counts, strict=False) if count]
    is_marked = any(row.has_samples for row in study.rows)
    if session.jobs.is_busy(*LANES, "train") and is_marked and len(painted) != 1:
        return "The first map is on its way. You can annotate meanwhile."
    if samples and samples.problems:
        return f"{len(samples.problems)} of the images cannot be used. See their status in Study."
    if len(painted) > 1 or (is_marked and samples is None):
        return "Press Train in Model to get a map."
    if session.view and session.view.takes_regions:
        return "Grade a frame or region of a second class to get a model. N is the next frame."
    if painted:
        return f"Only {painted[0]} is marked so far. Paint a second class to get a map."
    return "In Annotate, pick a class and paint a stroke on it. Two classes give a map."


def annotation_note(session: Session) -> str:
    """What is particular about painting on the image on show."""
    view = session.view
    if view is None:
        return ""
    if view.lock:
        return view.lock
    if view.takes_regions:
        is_new = view.index is None and not view.is_video
        return "Drawing or grading adds it to the study." if is_new else ""
    if view.index is None:
        return "This image or slice is not in the study. Painting on it adds it."
    if view.canvas.strokes:
        return ""
    note = "This annotation marks whole areas, so correct it by areas, not by thin strokes."
    if isinstance(view.annotation, Mask) and view.annotation.labels.size > view.canvas.labels.size:
        note += " It is edited at a lower resolution."
    return f"{note} An imported file stays as it is."


def length_text(pixels: int, spacing_um: tuple[float, float] | None) -> str:
    """Such as "500 px (1,000 µm)". Oblong pixels give a height and a width."""
    sides = dict.fromkeys(f"{float(f'{pixels * side:.3g}'):,g}" for side in spacing_um or ())
    return f"{pixels} px ({' x '.join(sides)} µm)" if sides else f"{pixels} px"


def model_summary(session: Session) -> str:
    learner, model = session.learner, session.model
    if model is None:
        return "There is no model yet."
    file = session.results.model_file
    origin = {
        "live": "Live model",
        "finished": "Finished model",
        "loaded": f"Loaded from {file.name if file else 'a file'}",
    }[learner.origin]
    features = PRESET_TITLES.get(model.features, "the features chosen for it")
    block = length_text(model.block, model.profile.spacing_um)
    lines = [
        f"{origin}. It tells tissues apart by {features[0].lower()}{features[1:]}, in blocks of "
        f"{block}. Classifier: {classifier_named(model.classifier.name).title}."
    ]
    if learner.origin == "live" and model.has_verdict:
        lines.append("Its threshold is 0.5 until Train or Save fits one on held-out specimens.")
    return "\n".join(lines)


def row_status(session: Session, row: Row) -> str:
    samples = session.learner.samples
    if samples and row in samples.problems:
        return "missing" if samples.problems[row].endswith("is missing.") else "error"
    if not row.has_samples:
        return "to do"
    if samples and row in samples.too_small:
        return "small"
    return "empty" if samples and row in samples.counts and not samples.counts[row].any() else "ok"


def row_samples(session: Session, row: Row) -> list[tuple[TissueClass, int]]:
    """The classes that a row gives samples of, each with its count."""
    samples = session.learner.samples
    counts = samples.counts.get(row, ()) if samples else ()
    return [(c, int(n)) for c, n in zip(session.study.classes, counts, strict=False) if n]


def row_text(session: Session, row: Row) -> str:
    """Why a row cannot be used, or else its samples."""
    samples = session.learner.samples
    if samples is None or row in samples.problems:
        return samples.problems[row] if samples else ""
    counts = ", ".join(f"{each.name} {count:,}" for each, count in row_samples(session, row))
    small = "; ".join(name.rpartition("/")[2] for name in samples.too_small.get(row, ()))
    text = f"Samples: {counts or 'none'}."
    return f"{text} Too small to describe: {small}." if small else text
