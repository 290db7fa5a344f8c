"""How the map looks while one paints over it: its opacity, its outlines and its smoothing."""

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel, QSlider

from napari_ocm_lbp.features.extraction import MOST_SMOOTHING
from napari_ocm_lbp.plugin.bench import Bench
from napari_ocm_lbp.plugin.panels.controls import (
    Panel,
    WheelGuard,
    as_tip,
    check_box,
    show_position,
)

_SMOOTHING_STEPS = 4
"""Of the slider, in each unit of smoothing."""


class MapLook(Panel):
    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        self.opacity = self._slider(100, "How much the map hides the image")
        self.opacity.valueChanged.connect(lambda: bench.attempt(self._restyle))
        self.outlines = check_box("Outlines", "Draw only the borders of the classes")
        self.outlines.clicked.connect(lambda: bench.attempt(self._show_outlines))
        tip = "Finer keeps thin strands and layers. Smoother drops specks"
        self.smoothing = self._slider(MOST_SMOOTHING * _SMOOTHING_STEPS, tip)
        self.smoothing.setPageStep(_SMOOTHING_STEPS)
        self.smoothing.setTracking(False)  # Each value maps the image anew.
        self.smoothing.valueChanged.connect(lambda: bench.attempt(self._set_smoothing))
        self.automatic = self.button(
            "Auto",
            lambda: self.session.document.configure(smoothing=None),
            "Choose the smoothing on strokes that are held out",
        )
        self.add(QLabel("Map"), self.opacity, self.outlines)
        self._smoothing_row = self.add(
            QLabel("Finer"), self.smoothing, QLabel("Smoother"), self.automatic
        )
        self.follow()

    def refresh(self) -> None:
        session, style = self.session, self.bench.scene.tissue_style
        view, fine = session.view, session.model.fine if session.model else None
        self.setHidden(session.shown_tissue is None or view is None or view.takes_regions)
        self._smoothing_row.setHidden(fine is None or session.learner.origin == "loaded")
        chosen = session.study.settings.smoothing
        self.automatic.setEnabled(chosen is not None)
        self.outlines.setChecked(style.is_outlined)
        show_position(self.opacity, round(100 * style.opacity))
        if fine:
            smoothing = fine.smoothing if chosen is None else chosen
            show_position(self.smoothing, round(smoothing * _SMOOTHING_STEPS))

    def _slider(self, most: int, tip: str) -> QSlider:
        slider = QSlider(Qt.Orientation.Horizontal)
        slider.setRange(0, most)
        slider.setToolTip(as_tip(tip))
        WheelGuard(slider)
        slider.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        return slider

    def _restyle(self) -> None:
        self.bench.scene.style_tissue(opacity=self.opacity.value() / 100)

    def _show_outlines(self) -> None:
        self.bench.scene.style_tissue(is_outlined=self.outlines.isChecked())

    def _set_smoothing(self) -> None:
        self.session.document.configure(smoothing=self.smoothing.value() / _SMOOTHING_STEPS)
