"""All the figures of a validation, each worked out when it is first asked for."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.properties import cached_property
from napari_ocm_lbp.samples.image_samples import ImageSamples
from napari_ocm_lbp.study.classes import TissueClass
from napari_ocm_lbp.study.exported_paths import ExportedPaths, picked_paths
from napari_ocm_lbp.study.study import Study
from napari_ocm_lbp.validation.chance import ChanceTest, accuracy_against_chance
from napari_ocm_lbp.validation.cohort import Factor, column_factor, factors_of
from napari_ocm_lbp.validation.confounders import Association, find_associations
from napari_ocm_lbp.validation.estimates import Estimate, Resampling
from napari_ocm_lbp.validation.metrics import (
    ClassMetrics,
    OperatingPoint,
    PixelMetrics,
    SpecimenMetrics,
    balanced_accuracy,
    class_metrics,
    merged_metrics,
    operating_point,
    pixel_metrics,
)
from napari_ocm_lbp.validation.trials import Trial


@dataclass(frozen=True, eq=False)
class Subgroup:
    """The figures within one group of a factor. Each needs two classes, or both diagnoses."""

    name: str
    specimens: int
    samples: int
    balanced_accuracy: Estimate | None
    verdicts: SpecimenMetrics | None
    """Of the specimens that have most of their images in the group."""

    @property
    def auc(self) -> Estimate | None:
        return self.verdicts.auc if self.verdicts and self.verdicts.has_both_diagnoses else None


@dataclass(frozen=True, eq=False)
class Confounder:
    """A factor that the truth follows, and what is left of the figures within its groups."""

    association: Association
    subgroups: Sequence[Subgroup]
    is_tested_by_auc: bool
    within: ChanceTest | None
    """With the truth permuted only within each group."""

    @property
    def name(self) -> str:
        return self.association.factor.name

    @property
    def is_separable(self) -> bool:
        """Whether any model could be shown to see more than this factor."""
        return bool(self.within and self.within.can_be_passed)

    @property
    def could_explain_all(self) -> bool:
        return not (self.is_separable and self.within and self.within.is_passed)


@dataclass(frozen=True, eq=False)
class CurvePoint:
    """A point of the learning curve."""

    specimens: float
    """In a training fold, on average."""
    called: Array
    """(rounds, samples) classes."""
    balanced_accuracy: Estimate


@dataclass(frozen=True, eq=False)
class Figures:
    """Figures are pooled over folds and averaged over rounds."""

    study: Study
    tissue_classes: tuple[TissueClass, ...]
    trial: Trial

    @property
    def split(self) -> str:
        """``specimen``, ``image``, ``area``, ``random`` or ``external``."""
        return self.trial.split.unit

    @property
    def classes(self) -> list[str]:
        return [tissue.name for tissue in self.tissue_classes]

    @cached_property
    def images(self) -> list[ImageSamples]:
        """Their samples, end to end, are those of ``labels``."""
        return [image for group in self.trial.split.groups for image in group.images]

    @cached_property
    def labels(self) -> Array:
        return np.concatenate([image.labels for image in self.images])

    @cached_property
    def called(self) -> Array:
        """(rounds, samples): the most probable class."""
        return np.asarray(self.trial.log_probabilities.argmax(axis=2))

    @cached_property
    def specimen_numbers(self) -> dict[str, int]:
        """From 1, in the study's order. A shared report knows specimens by these alone."""
        names = dict.fromkeys(map(self.study.specimen_of, self.study.rows))
        return {name: number for number, name in enumerate(names, 1)}

    @cached_property
    def image_numbers(self) -> dict[str, int]:
        """The same for files."""
        names = dict.fromkeys(row.image for row in self.study.rows)
        return {name: number for number, name in enumerate(names, 1)}

    @cached_property
    def exported(self) -> ExportedPaths:
        """For an image's path, or a specimen that is named by one."""
        return ExportedPaths(others=picked_paths(self.study))

    @property
    def has_strokes(self) -> bool:
        """Whether any scored sample lies under a painted stroke."""
        return any(e.are_cells and not e.is_dense and len(e.labels) for e in self.images)

    @property
    def is_of_one_specimen(self) -> bool:
        return self.split in ("image", "area")

    @property
    def resampling(self) -> Resampling:
        return Resampling(self.study.settings.seed, is_cross_validated=self.split != "external")

    @cached_property
    def metrics(self) -> ClassMetrics:
        logs, owners = self.trial.log_probabilities, self._per_sample(self.owners)
        return class_metrics(self.classes, self.labels, logs, owners, self.resampling, self.called)

    @cached_property
    def merged(self) -> ClassMetrics | None:
        """For the classes of ``merge_into``."""
        if not len(self.labels):
            return None
        logs, owners = self.trial.log_probabilities, self._per_sample(self.owners)
        return merged_metrics(self.tissue_classes, self.labels, logs, owners, self.resampling)

    @cached_property
    def pixels(self) -> PixelMetrics | None:
        """Where there are dense masks."""
        if not (maps := self.trial.maps):
            return None
        owners = self.owners[[self.image_places[each.image] for each in maps]]
        return pixel_metrics(self.classes, maps, owners, self.resampling)

    @cached_property
    def specimens(self) -> SpecimenMetrics | None:
        """As `predict` judges this study, which is with its outlines if it has any."""
        return SpecimenMetrics.of(self.trial.split.groups, self.trial.judgments, self.resampling)

    @cached_property
    def unaided(self) -> SpecimenMetrics | None:
        """Where regions were outlined: the specimens, judged without the outlines."""
        return SpecimenMetrics.of(self.trial.split.groups, self.trial.unaided, self.resampling)

    @property
    def leading(self) -> SpecimenMetrics | None:
        """The specimens, judged as new ones will be."""
        return self.unaided or self.specimens

    @cached_property
    def frames(self) -> tuple[OperatingPoint, OperatingPoint] | None:
        """Where regions were outlined: the labelled frames, judged without and with outlines."""
        if not (frames := self.trial.frames):
            return None
        owners = self.owners[[self.image_places[each.image] for each in frames]]
        has_tumor = np.array([each.has_tumor for each in frames])
        unaided, outlined = (
            operating_point(np.transpose(verdicts), has_tumor, owners, self.resampling)
            for verdicts in ([each.unaided for each in frames], [each.outlined for each in frames])
        )
        return unaided, outlined

    @cached_property
    def learning_curve(self) -> list[CurvePoint]:
        """From the fewest training specimens to all; empty if the study is too small for one."""
        owners = self._per_sample(self.owners)
        return [
            CurvePoint(
                count, called, balanced_accuracy(self.labels, called, owners, self.resampling)
            )
            for count, called in self.trial.curve
        ]

    @cached_property
    def specimen_chance(self) -> ChanceTest | None:
        return self.leading.against_chance() if self.leading else None

    @cached_property
    def sample_chance(self) -> ChanceTest | None:
        if self.is_of_one_specimen:
            return None
        return self._accuracy_against_chance(np.zeros(len(self.images), np.intp))

    @property
    def is_tested_by_auc(self) -> bool:
        """Verdicts are what counts, unless too few specimens leave a good AUC unproven."""
        if not (self.leading and self.specimen_chance):
            return False
        is_poor = self.leading.auc.value <= 0.5
        return self.specimen_chance.can_be_passed or is_poor or self.sample_chance is None

    @property
    def chance(self) -> ChanceTest | None:
        """The test that the conclusion rests on."""
        return self.specimen_chance if self.is_tested_by_auc else self.sample_chance

    @cached_property
    def factors(self) -> list[Factor]:
        """This reads the header of each file."""
        return factors_of(self.study, self.images, self.owners)

    @cached_property
    def confounders(self) -> list[Confounder]:
        classes = np.zeros((len(self.images), len(self.tissue_classes)), bool)
        classes[self._per_sample(np.arange(len(self.images))), self.labels] = True
        codes = {name: found == "malignant" for name, found in self.study.diagnoses.items()}
        diagnoses = np.array([codes.get(image.specimen) for image in self.images], float)
        found = find_associations(
            self.factors, self.owners, classes, diagnoses, self.resampling.seed
        )
        return sorted(map(self._confounder, found), key=lambda each: not each.could_explain_all)

    @cached_property
    def cohort(self) -> list[Factor]:
        """The factors in few groups each. A confounder keeps those that its figures are for."""
        found = {(c.name, c.association.factor.is_column): c for c in self.confounders}
        return [
            same.association.factor
            if (same := found.get((factor.name, factor.is_column)))
            else factor.summarized()
            for factor in self.factors
        ]

    @cached_property
    def sites(self) -> list[Subgroup]:
        """Where the values of a column were held out: the figures for each."""
        column = self.trial.split.column
        if column is None:
            return []
        return self._subgroups(column_factor(column, self.images, self.owners))

    @cached_property
    def owners(self) -> Array:
        """For each image, the number of what is resampled with it: its specimen, as a rule."""
        return np.zeros_like(self._groups) if self.is_of_one_specimen else self._groups

    @cached_property
    def image_places(self) -> dict[ImageSamples, int]:
        return {image: place for place, image in enumerate(self.images)}

    def usual_groups(self, factor: Factor) -> dict[str, int]:
        """The group that has most of each specimen's images; the first of equals."""
        pairs = zip((image.specimen for image in self.images), factor.groups.tolist(), strict=True)
        return dict(pair for pair, _ in reversed(Counter(pairs).most_common()))

    @cached_property
    def _groups(self) -> Array:
        sizes = [len(group.images) for group in self.trial.split.groups]
        return np.repeat(np.arange(len(sizes)), sizes)

    def _per_sample(self, per_image: Array) -> Array:
        return np.repeat(per_image, [len(image.labels) for image in self.images])

    def _accuracy_against_chance(self, strata: Array) -> ChanceTest | None:
        if len(np.unique(self.labels)) < 2:
            return None
        owners, strata = self._per_sample(self._groups), self._per_sample(strata)
        return accuracy_against_chance(self.called, self.labels, owners, strata, self.resampling)

    def _confounder(self, association: Association) -> Confounder:
        factor = association.factor
        by_auc = association.follows_diagnosis and self.is_tested_by_auc
        if by_auc and self.leading:
            within = self.leading.against_chance(self._judged_groups(factor))
        else:
            within = self._accuracy_against_chance(factor.groups)
        return Confounder(association, self._subgroups(factor), by_auc, within)

    def _judged_groups(self, factor: Factor) -> Array:
        usual = self.usual_groups(factor)
        return np.array([usual[r.name] for r in (self.leading.results if self.leading else ())])

    def _subgroups(self, factor: Factor) -> list[Subgroup]:
        """The largest first."""
        owners, groups = self._per_sample(self.owners), self._per_sample(factor.groups)
        judged, subgroups = self._judged_groups(factor), []
        for number, name in enumerate(factor.names):
            within, accuracy, verdicts = groups == number, None, None
            if len(np.unique(labels := self.labels[within])) > 1:
                called = self.called[:, within]
                accuracy = balanced_accuracy(labels, called, owners[within], self.resampling)
            if self.leading and (judged == number).any():
                verdicts = self.leading.among(judged == number)
            specimens = {self.images[k].specimen for k in np.flatnonzero(factor.groups == number)}
            subgroups.append(Subgroup(name, len(specimens), len(labels), accuracy, verdicts))
        return sorted(subgroups, key=lambda subgroup: -subgroup.specimens)
