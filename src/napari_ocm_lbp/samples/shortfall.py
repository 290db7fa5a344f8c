"""Why a study has fewer than two classes to train on, which is seldom just lack of painting."""

from napari_ocm_lbp.features.family import reach_of
from napari_ocm_lbp.samples.store import StudySamples
from napari_ocm_lbp.study.annotations import is_own_file
from napari_ocm_lbp.study.study import Study


def shortfall_advice(samples: StudySamples) -> str:
    """A sentence or two on the likeliest cause, and what to do."""
    study, images = samples.study, samples.images
    if not any(row.has_samples for row in study.rows):
        return _why_unlabelled(study)
    if any(image.too_small for image in images):
        margin = reach_of(samples.extraction.features).margin
        return (
            f"Images or regions are too small: these features leave out {margin} px at an image's "
            'edge. Choose features of a smaller radius, such as "lbp(8,1)+lbp(8,2)".'
        )
    if len({label for image in images for label in image.labels.tolist()}) > 1:
        if study.settings.min_confidence or study.settings.weight_by_confidence:
            return "Lower min_confidence, or use a smaller block."
        return (
            f"Too few windows of {samples.extraction.block} px hold one class. Use a smaller block."
        )
    imported = any(each.is_dense and not is_own_file(each.row.annotation) for each in images)
    if imported and all(tissue.value != 0 for tissue in study.classes):
        return (
            "Annotate at least two classes. If black in a mask is a class too, give it the "
            "value 0 in classes.csv."
        )
    return "Annotate at least two classes."


def _why_unlabelled(study: Study) -> str:
    advice = "No row has a label or an annotation."
    if unknown := dict.fromkeys(name for row in study.rows for name in row.extra):
        return f"{advice} These columns are not read: {', '.join(unknown)}."
    if all(study.path_of(row.image).is_dir() for row in study.rows):
        return (
            f"{advice} Each folder, such as {study.rows[0].image}, is read as one image of tiles. "
            "If it is a class, list its images in a study.csv."
        )
    return f"{advice} Annotate at least two classes."
