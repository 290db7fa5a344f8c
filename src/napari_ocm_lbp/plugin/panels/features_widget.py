"""The Features widget: a preset or operators of one's own, and the block that they describe."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from magicgui.widgets import CheckBox, ComboBox, LineEdit, SpinBox
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel, QListWidget

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.features.families.lbp import Operator
from napari_ocm_lbp.features.family import FeatureFamily, Features, column_count
from napari_ocm_lbp.features.feature_text import (
    DEFAULT_FEATURES,
    PRESETS,
    TERMS,
    features_text,
    parse_features,
)
from napari_ocm_lbp.plugin.panels.controls import Collapsible, Text, pixmap_of, row, show_value
from napari_ocm_lbp.plugin.panels.drawings import SIDE, NeighborhoodPlot
from napari_ocm_lbp.plugin.panels.form import Form
from napari_ocm_lbp.workbench.guidance import PRESET_TITLES, length_text
from napari_ocm_lbp.workbench.previews import neighborhood, preview_patterns

_CHOICES = [
    ("Automatic", "auto"),
    *((PRESET_TITLES.get(name, name), name) for name in PRESETS),
    ("Your own operators", "custom"),
]


class FeaturesWidget(Form):
    def __init__(self, napari_viewer: Any, alone: bool = True) -> None:
        super().__init__(napari_viewer)
        field = self._field
        self._features: Features = ()
        self._previewed: object = None
        self.preset = field(ComboBox(label="Features", choices=_CHOICES), self._set_preset)
        for at, (_, name) in enumerate(_CHOICES):
            if name in PRESETS:
                tip = f"In settings.toml and on the command line: {name}"
                self.preset.native.setItemData(at, tip, Qt.ItemDataRole.ToolTipRole)
        tip = "The side of the square that describes each cell. Larger is steadier, but coarser"
        self.block = field(SpinBox(label="Block, px", max=20_000, step=20), self._set_block, tip)
        tip = "The side of a cell of the map; 0 chooses it again"
        self.stride = field(SpinBox(label="Stride, px", max=20_000, step=10), self._set_stride, tip)
        self.stride_text = Text()
        self.show_block = field(CheckBox(text="Show the block on the image"), self._show_block)

        self.operators = QListWidget()
        self.operators.setFixedHeight(96)
        self.operators.currentRowChanged.connect(self._selected)
        names = [(f"{name}: {each.summary}", name) for name, each in TERMS.items()]
        self.operator = field(ComboBox(label="Operator", choices=names), self._renamed)
        self.arguments = field(LineEdit(label="Numbers"), self._draw)
        self.add_operator = self._button("Add", self._add_operator)
        self.replace_operator = self._button("Replace", self._replace_operator)
        self.remove_operator = self._button("Remove", self._remove_operator)
        self._meaning, self._size = Text(), Text()
        self.drawing, self.patterns = NeighborhoodPlot(), QLabel()
        self.patterns.setFixedSize(SIDE, SIDE)
        self.patterns.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.editor = Collapsible(
            "Edit operators",
            self._size,
            self.operators,
            self._group(self.operator, self.arguments).native,
            self._meaning,
            self._group(
                self.add_operator, self.replace_operator, self.remove_operator, across=True
            ).native,
            row(self.drawing, self.patterns),
            Text("Its neighborhood, and its patterns at the middle of the view."),
        )
        self.editor.heading.toggled.connect(self._draw)
        sizes = self._group(self.block, self.stride).native
        self.windows = Collapsible("", sizes, self.stride_text, self.show_block.native)
        self._add(self._group(self.preset), self.windows, self.editor)
        self._finish(alone)

    def refresh(self) -> None:
        settings, samples = self._session.study.settings, self._session.learner.samples
        text = settings.features or "auto"
        show_value(self.preset, text if text == "auto" or text in PRESETS else "custom")
        show_value(self.block, settings.block or (samples.extraction.block if samples else 500))
        show_value(self.stride, settings.stride or (samples.extraction.stride if samples else 100))
        spacing = self._session.view.image.spacing_um if self._session.view else None
        block, stride = (length_text(box.value, spacing) for box in (self.block, self.stride))
        self.windows.heading.setText(f"Block size: {block}")
        self.stride_text.say(f"A block begins every {stride}.")
        show_value(self.show_block, self._bench.shows_block)
        if text != "auto":
            features = parse_features(text)
        else:
            features = samples.extraction.features if samples else parse_features(DEFAULT_FEATURES)
        if features != self._features:
            self._features, at = features, max(0, self.operators.currentRow())
            self.operators.clear()
            self.operators.addItems([str(operator) for operator in features])
            self.operators.setCurrentRow(min(at, len(features) - 1))
            self._size.say(f"{len(features)} operators give {column_count(features)} features.")
        self._preview()

    def _set_preset(self) -> None:
        if self.preset.value == "custom":
            self.editor.unfold()
        else:
            self._session.document.configure(features=self.preset.value)

    def _set_block(self) -> None:
        self._session.set_windows(self.block.value or None, None)

    def _set_stride(self) -> None:
        self._session.set_windows(self._session.study.settings.block, self.stride.value or None)

    def _show_block(self) -> None:
        self._bench.show_block(self.show_block.value)

    def _selected(self, at: int) -> None:
        if at >= 0:
            name, _, numbers = self._features[at].key.partition("(")
            show_value(self.operator, name)
            with self.arguments.changed.blocked():
                self.arguments.value = numbers.replace(")", " ").strip()
            self._draw()

    def _renamed(self) -> None:
        parameters = TERMS[self.operator.value].parameters
        self.arguments.value = ",".join(f"{each.usual:g}" for each in parameters)
        self._draw()

    def _drafted(self) -> FeatureFamily:
        numbers, at, shrink = (part.strip() for part in self.arguments.value.partition("@"))
        name = self.operator.value
        text = f"{name}({numbers}){at}{shrink}" if TERMS[name].parameters else name
        return parse_features(text)[0]

    def _draw(self, *_: object) -> None:
        parameters = TERMS[self.operator.value].parameters
        try:
            drafted = self._drafted()
            self.drawing.bits = neighborhood(drafted) if isinstance(drafted, Operator) else []
            meaning = ", then ".join(each.meaning for each in parameters)
            self._meaning.say(
                meaning and f"The {meaning}. Add @4 to shrink the image 4 times first."
            )
        except InputError as error:
            self.drawing.bits = []
            self._meaning.say(str(error))
        self.drawing.update()
        self._preview()

    def _preview(self) -> None:
        view = self._session.view
        if not (view and self.drawing.bits and self.editor.heading.isChecked()):
            self._previewed = None
            self.patterns.clear()
            return
        preparation, center = self._session.study.settings.preparation, self._bench.scene.center()
        drafted = self._drafted()
        wanted = view.image, drafted, preparation, center
        if isinstance(drafted, Operator) and wanted != self._previewed:
            self._previewed = wanted
            work = partial(preview_patterns, preparation.apply(view.image), drafted, center, SIDE)
            self._session.jobs.submit(
                "patterns", "Finding patterns", work, self._follower.guard(self._show_patterns)
            )

    def _show_patterns(self, colors: Array) -> None:
        self.patterns.setPixmap(
            pixmap_of(colors).scaled(SIDE, SIDE, Qt.AspectRatioMode.KeepAspectRatio)
        )

    def _add_operator(self) -> None:
        self._set([*self._features, self._drafted()])
        self.operators.setCurrentRow(self.operators.count() - 1)

    def _replace_operator(self) -> None:
        at = self.operators.currentRow()
        self._set([*self._features[:at], self._drafted(), *self._features[at + 1 :]])

    def _remove_operator(self) -> None:
        if len(self._features) == 1:
            raise InputError("The features need one operator at least.")
        at = self.operators.currentRow()
        self._set([*self._features[:at], *self._features[at + 1 :]])

    def _set(self, operators: Sequence[FeatureFamily]) -> None:
        self._session.document.configure(features=features_text(tuple(dict.fromkeys(operators))))
