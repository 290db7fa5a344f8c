"""The Train widget: the classifier, live training, and saving and loading the model."""

import math
from functools import partial
from typing import Any

from magicgui.widgets import CheckBox, ComboBox, FloatSpinBox, SpinBox
from qtpy.QtCore import Qt

from napari_ocm_lbp.features.feature_text import names_network
from napari_ocm_lbp.learning.table import CLASSIFIERS, Option
from napari_ocm_lbp.plugin import dialogs
from napari_ocm_lbp.plugin.panels.controls import Collapsible, Text, show_value
from napari_ocm_lbp.plugin.panels.form import Form
from napari_ocm_lbp.study.settings import NBI_PAPER_METHOD
from napari_ocm_lbp.workbench import network
from napari_ocm_lbp.workbench.guidance import model_summary

_CHOICES = [("Automatic", "auto"), *((kind.title, name) for name, kind in CLASSIFIERS.items())]
_DETAILS = [("Automatic", "auto"), ("Fine", "fine"), ("Blocks", "blocks")]


class TrainWidget(Form):
    def __init__(self, napari_viewer: Any, alone: bool = True) -> None:
        super().__init__(napari_viewer)
        field, results = self._field, self._session.results
        self.classifier = field(
            ComboBox(label="Classifier", choices=_CHOICES), self._set_classifier
        )
        for at, kind in enumerate(CLASSIFIERS.values(), 1):
            self.classifier.native.setItemData(at, kind.description, Qt.ItemDataRole.ToolTipRole)
        self.live = field(CheckBox(text="Live: retrain after every edit"), self._set_live)
        tip = "A vision transformer beside the patterns. It helps where shape and context matter"
        self.network = field(CheckBox(text="Use a pretrained network too"), self._set_network, tip)
        tip = "Train on the whole study, and fit the verdict's threshold on held-out specimens"
        self.train = self._button("Train", results.train, tip)
        self.save = self._button(
            "Save…", self._save_model, "Finish the model, and save it as a file"
        )
        self.load = self._button("Load…", self._load_model, "Map images with a saved model")
        tip = "Otherwise an image whose pixel size is not the model's is refused"
        self.resample = field(
            CheckBox(text="Resample to the model's pixel size"), self._set_resample, tip
        )
        tip = "Keep only so many features, by information gain"
        self.select = field(SpinBox(label="Keep best (0: all)", max=4096), self._set_select, tip)
        tip = "The share of malignant specimens that the threshold is to catch"
        self.sensitivity = field(
            SpinBox(label="Sensitivity % (0: auto)", max=100), self._set_sensitivity, tip
        )
        tip = "The features ish with a support vector machine. Untick it to go back to Automatic"
        self.paper = field(CheckBox(text="Use the method of Riaz et al."), self._set_paper, tip)
        tip = "Less certain grades are not trained on. High is 100, medium 80 and low 60"
        self.least = field(
            SpinBox(label="Least confidence, %", max=100, step=10), self._set_trust, tip
        )
        self.weigh = field(CheckBox(text="Weight by confidence"), self._set_trust)
        tip = "Find the black surround, with its text, and the glare, and never count them"
        self.artifacts = field(
            CheckBox(text="Leave out surround and glare"), self._set_artifacts, tip
        )
        self.nbi_settings = Collapsible(
            "Endoscopy settings",
            self.paper.native,
            self._group(self.least).native,
            self.weigh.native,
            self.artifacts.native,
        )
        self.option_fields: dict[str, Any] = {}
        self._options, self._options_of = self._group(), ""
        self._description, self._summary = Text(), Text()
        tip = "Blocks is the papers' map. It is automatic with a paper's preset as the features"
        self.detail = field(ComboBox(label="Detail", choices=_DETAILS), self._set_detail, tip)
        shared = self._group(self.detail, self.select, self.sensitivity)
        self.settings = Collapsible(
            "Classifier settings", self._description, self._options.native, shared.native
        )
        self._add(self._group(self.classifier), self.settings, self.nbi_settings, self.live)
        self._add(self.network)
        self._add(self._group(self.train, self.save, self.load, across=True))
        self._record = Text()
        self._record_fold = Collapsible("How it was trained", self._record)
        self._add(self._summary, self._record_fold, self.resample)
        self._finish(alone)

    def refresh(self) -> None:
        session = self._session
        settings, learner = session.study.settings, session.learner
        name = settings.classifier or "auto"
        show_value(self.classifier, name if name in CLASSIFIERS else "auto")
        show_value(self.detail, settings.detail or "auto")
        show_value(self.live, learner.live)
        is_on = names_network(settings.features) and not network.what_is_missing(session.study)
        show_value(self.network, is_on or session.jobs.is_busy("set up"))
        show_value(self.resample, learner.resample)
        show_value(self.select, settings.select or 0)
        show_value(self.sensitivity, round(100 * (settings.sensitivity or 0)))
        self.nbi_settings.setHidden(settings.kind != "nbi")
        show_value(self.paper, all(getattr(settings, k) == v for k, v in NBI_PAPER_METHOD.items()))
        show_value(self.least, round(100 * settings.min_confidence))
        show_value(self.weigh, settings.weight_by_confidence)
        show_value(self.artifacts, settings.mask_artifacts)
        if name != self._options_of:
            self._offer_options(name)
        for option in CLASSIFIERS[name].options if name in CLASSIFIERS else ():
            value = settings.classifier_options.get(option.name, option.default)
            show_value(
                self.option_fields[option.name], value if option.allows(value) else option.default
            )
        is_marked = any(row.has_samples for row in session.study.rows)
        self.train.enabled = is_marked and not session.jobs.is_busy("train")
        can_save = is_marked or learner.origin == "loaded"
        self.save.enabled = can_save and not session.jobs.is_busy("save")
        self.resample.native.setHidden(
            learner.model is None or not learner.model.profile.spacing_um
        )
        self._summary.say(model_summary(session))
        record = str(learner.model.training.get("summary", "")) if learner.model else ""
        self._record.say(record)
        self._record_fold.setHidden(not record)

    def _offer_options(self, name: str) -> None:
        self._options_of, kind = name, CLASSIFIERS.get(name)
        automatic = "Linear discriminant while you annotate. Train chooses on held-out specimens."
        self._description.say(kind.description if kind else automatic)
        self._options.clear()
        self.option_fields = {
            each.name: self._option_field(each) for each in (kind.options if kind else ())
        }
        self._options.extend(self.option_fields.values())

    def _option_field(self, option: Option) -> Any:
        limits: dict[str, Any] = {"min": option.minimum, "max": option.maximum}
        if option.whole:
            box: Any = SpinBox(label=option.label, value=int(option.default), **limits)
        else:
            step = 10 ** math.floor(math.log10(option.minimum or 0.01))
            box = FloatSpinBox(label=option.label, value=option.default, step=step, **limits)
        return self._field(box, partial(self._set_option, option.name))

    def _set_option(self, name: str) -> None:
        options = {
            **self._session.study.settings.classifier_options,
            name: self.option_fields[name].value,
        }
        self._session.document.configure(classifier_options=options)

    def _set_classifier(self) -> None:
        self._session.document.configure(classifier=self.classifier.value)

    def _set_detail(self) -> None:
        detail = self.detail.value
        self._session.document.configure(detail=None if detail == "auto" else detail)

    def _set_paper(self) -> None:
        method = NBI_PAPER_METHOD if self.paper.value else dict.fromkeys(NBI_PAPER_METHOD)
        self._session.document.configure(**method)

    def _set_trust(self) -> None:
        least, weigh = self.least.value / 100, self.weigh.value
        self._session.document.configure(min_confidence=least, weight_by_confidence=weigh)

    def _set_artifacts(self) -> None:
        self._session.document.configure(mask_artifacts=self.artifacts.value)

    def _set_select(self) -> None:
        self._session.document.configure(select=self.select.value or None)

    def _set_sensitivity(self) -> None:
        self._session.document.configure(sensitivity=self.sensitivity.value / 100 or None)

    def _set_live(self) -> None:
        self._session.learner.set_live(self.live.value)

    def _set_network(self) -> None:
        session, wanted = self._session, self.network.value
        session.jobs.cancel("set up")
        missing = network.what_is_missing(session.study) if wanted else None
        if not missing or dialogs.confirm(self.native, f"{missing} No image leaves this computer."):
            session.use_network(wanted)
        self.refresh()

    def _set_resample(self) -> None:
        self._session.learner.resample = self.resample.value
        self._session.learner.update()

    def _save_model(self) -> None:
        if path := dialogs.ask_model_name(self.native):
            self._session.results.save_model(path)

    def _load_model(self) -> None:
        if path := dialogs.ask_file(self.native, "Load a model", dialogs.MODELS):
            self._session.results.load_model(path)
