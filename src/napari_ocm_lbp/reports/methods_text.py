"""The methods paragraph: what was done, with the settings and versions to repeat it."""

from collections.abc import Iterator
from importlib.metadata import version

from napari_ocm_lbp.features.family import column_count
from napari_ocm_lbp.features.feature_text import spelled_out
from napari_ocm_lbp.features.pretrained.tokens import NetworkSpec
from napari_ocm_lbp.features.pretrained.weights import LIBRARIES
from napari_ocm_lbp.features.profile import size_text
from napari_ocm_lbp.learning.table import classifier_named
from napari_ocm_lbp.mapping.model import Model
from napari_ocm_lbp.reports.software import versions
from napari_ocm_lbp.samples.image_samples import TRUTH_SIDE
from napari_ocm_lbp.study.settings import Settings
from napari_ocm_lbp.training.groups import INNER_FOLDS
from napari_ocm_lbp.training.methods import Method
from napari_ocm_lbp.training.thresholds import FEWEST_OF_EACH
from napari_ocm_lbp.validation.chance import PERMUTATIONS
from napari_ocm_lbp.validation.comparison import Comparison
from napari_ocm_lbp.validation.confounders import FALSE_ALARMS
from napari_ocm_lbp.validation.estimates import DRAWS
from napari_ocm_lbp.validation.results import Evaluation


def methods_text(result: Evaluation | Comparison) -> str:
    evaluation = result.reference if isinstance(result, Comparison) else result
    settings = evaluation.study.settings
    sentences = [f"The validation scored {evaluation.extent}."]
    if evaluation.split == "external" and evaluation.model:
        sentences += _saved_model(evaluation.model)
    else:
        sentences += [*_preparation(settings), *_methods(result), *_folds(evaluation)]
    if evaluation.network:
        sentences.append(_network(evaluation.network))
    if evaluation.model:
        sentences += _frames_and_maps(evaluation.model)
    sentences += [*_samples(evaluation), *_verdicts(evaluation), *_statistics(evaluation.held_out)]
    software = ", ".join(f"{name} {number}" for name, number in versions().items())
    return " ".join([*sentences, f"The seed was {settings.seed}. Software: {software}."])


def _saved_model(model: Model) -> Iterator[str]:
    size = model.profile.spacing_um
    yield (
        f"A saved model (SHA-256 {model.hash}) was applied with nothing refitted. It has the "
        f"features {model.features} and the classifier {model.classifier.name}, and was trained "
        f"with block {model.block} px{f' on pixels of {size_text(size)}' if size else ''}."
    )


def _network(network: NetworkSpec) -> str:
    weights, (black, white) = network.weights, network.levels
    revision = f"revision {weights.revision}, " if weights.revision else ""
    libraries = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    return (
        f"The features named network were the middle and last layers of the pretrained vision "
        f"transformer {weights.name} ({revision}SHA-256 {weights.sha256}), which was not trained "
        f"further. It saw the levels {black:g} to {white:g}, in patches of {network.patch} px and "
        f"overlapping tiles, and ran on {libraries}."
    )


def _preparation(settings: Settings) -> Iterator[str]:
    if steps := {name: value for name, value in vars(settings.preparation).items() if value}:
        named = (name if value is True else f"{name} {value}" for name, value in steps.items())
        yield f"Images were prepared with: {', '.join(named)}."
    if settings.kind == "nbi" and settings.mask_artifacts:
        yield "The endoscope's surround and glare were left out."
    if settings.min_confidence:
        yield f"Samples under confidence {settings.min_confidence:g} were only scored."
    if settings.weight_by_confidence:
        yield "Training samples were weighted by their confidence."


def _methods(result: Evaluation | Comparison) -> Iterator[str]:
    if isinstance(result, Comparison):
        methods = [method for entry in result.entries for method in entry.methods]
        yield "Each feature set was validated with each classifier, on the same folds."
    else:
        methods = list(result.methods)
        if len(methods) > 1:
            yield (
                f"In each training fold, one of {len(methods)} methods was chosen by balanced "
                f"accuracy over up to {INNER_FOLDS} inner folds; the first was kept unless another "
                f"was clearly better, or if there were too few specimens to choose: "
                f"{'; '.join(map(str, methods))}."
            )
    features = dict.fromkeys(map(_features, methods))
    yield f"The texture features were {'; '.join(features)}."
    classifiers = dict.fromkeys(map(_classifier, methods))
    yield (
        "They were standardized, histograms after taking square roots, and classified with all "
        f"classes taken as equally likely, by: {'; '.join(classifiers)}."
    )
    if select := methods[0].recipe.select:
        yield f"The {select} columns with the highest information gain were kept."


def _features(method: Method) -> str:
    families = spelled_out(method.families)
    spelled = "" if families == method.features else f"{families.replace('+', ' + ')}, "
    return f"{method.features} ({spelled}{column_count(method.families)} columns)"


def _classifier(method: Method) -> str:
    recipe = method.recipe
    options = [f"{name} {value:g}" for name, value in recipe.settings().items()]
    options += ["specimens weighted equally"] if recipe.equal_specimens else []
    return (
        f"{classifier_named(recipe.classifier).title} ({', '.join([recipe.classifier, *options])})"
    )


def _folds(evaluation: Evaluation) -> Iterator[str]:
    yield f"Cross-validation was with {evaluation.design}."
    if evaluation.honest:
        yield f"It was repeated with {evaluation.honest.design}."
    yield (
        "Folds were stratified by class and diagnosis as far as possible. Scaling, selection, "
        "calibration and every other fitted quantity used the training folds only. Figures were "
        "pooled over folds and averaged over rounds."
    )


def _frames_and_maps(model: Model) -> Iterator[str]:
    if model.extraction.adapts_frames:
        yield (
            f"Frames were resized to a field of view {model.extraction.field_width} px wide, and "
            "training also used copies of them that had passed through H.264."
        )
    if model.fine:
        weights = ", ".join(f"{each.name} {each.weight:g}" for each in model.fine.experts)
        yield (
            f"Maps had cells of {model.extraction.cell} px, and were the weighted product of "
            "several classifiers at different window sizes, smoothed along edges. In the final "
            f"model the weights were {weights}, and the smoothing {model.fine.smoothing:g}. The "
            "figures for samples are those of the classifier above, and not of these maps."
        )


def _samples(evaluation: Evaluation) -> Iterator[str]:
    block, stride = evaluation.windows
    labelled = [image for image in evaluation.images if len(image.labels)]
    if any(image.are_cells for image in labelled):
        which = "Labelled cells whose windows did not overlap were scored"
        if evaluation.split in ("specimen", "image", "external"):
            which = "All labelled cells were scored, borders between classes included"
        elif evaluation.split == "area":
            which = "Labelled cells whose windows lay within one area were scored"
        yield f"Each cell of {stride} px was described by the {block} px window around it. {which}."
    if not all(image.are_cells for image in labelled):
        yield "Each labelled region or whole image gave one sample."
    if evaluation.trial.maps:
        yield (
            "In the first round, each held-out map was compared with its dense mask on an even "
            f"lattice of at most {TRUTH_SIDE} pixels a side."
        )
    if evaluation.trial.frames:
        yield "Each held-out frame was judged twice: with its outlines, and unaided."


def _verdicts(evaluation: Evaluation) -> Iterator[str]:
    if not evaluation.specimens:
        return
    settings = evaluation.study.settings
    grades_frames = evaluation.model.grades_frames if evaluation.model else settings.kind == "nbi"
    if grades_frames:
        yield "A specimen's score was the highest tumor probability of its regions or frames."
        if evaluation.model and evaluation.model.focus_offset is not None:
            yield "In a frame without outlines, a focus in its map of windows counted as a region."
    else:
        area = f"{settings.min_focus:g} of a training block"
        area = f"{evaluation.model.min_focus:,.0f} pixels" if evaluation.model else area
        yield (
            "A specimen's score was the highest tumor probability at which one of its maps held "
            f"a connected focus larger than {area}."
        )
    if evaluation.split != "external":
        aim = "to maximize sensitivity plus specificity"
        aim = f"for {settings.sensitivity:.0%} sensitivity" if settings.sensitivity else aim
        yield (
            f"Each fold's threshold was set {aim} over scores held out within its training "
            f"specimens. With fewer than {FEWEST_OF_EACH} of either diagnosis, a specimen was "
            "malignant where a tumor class was the most probable."
        )
    yield "Inconclusive verdicts counted as wrong."


def _statistics(evaluation: Evaluation) -> Iterator[str]:
    is_refitted = evaluation.resampling.is_cross_validated
    verdicts = evaluation.specimens and evaluation.specimens.point.inconclusive.interval
    if evaluation.metrics.accuracy.interval or verdicts:
        yield (
            f"Confidence intervals are the central 95% of {DRAWS:,} Bayesian bootstrap draws over "
            "specimens, with Jeffreys' prior for the number of specimens behind each figure."
        )
    if evaluation.chance:
        yield (
            f"Figures were tested against chance, one-sided, by {PERMUTATIONS:,} permutations of "
            "the truth over specimens."
        )
    if is_refitted and (evaluation.chance or verdicts):
        yield (
            "Models were not refitted in the draws or permutations. Their variance was doubled "
            "instead, to allow for the training set, and an interval was extended upward where it "
            "lay wholly below chance."
        )
    yield (
        "Labels and diagnoses were tested for association with the files' properties and the "
        "study's extra columns, by permutation between and within specimens, at a family-wise "
        f"level of {FALSE_ALARMS:g}."
    )
