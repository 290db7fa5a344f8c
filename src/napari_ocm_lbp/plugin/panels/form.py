"""What the Open, Features and Train widgets share."""

from collections.abc import Callable
from typing import Any

from magicgui.widgets import ComboBox, Container, PushButton, Widget
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QAbstractSpinBox, QComboBox, QVBoxLayout, QWidget

from napari_ocm_lbp.plugin.bench import bench_of
from napari_ocm_lbp.plugin.panels.controls import Follower, WheelGuard, as_tip, narrow, scrolling
from napari_ocm_lbp.plugin.panels.status import Status


class Form(Container):  # type: ignore[type-arg]
    """A magicgui widget over the viewer's session. Alone, it shows progress and errors itself."""

    def __init__(self, viewer: Any) -> None:
        super().__init__(labels=False)
        self._bench = bench_of(viewer)
        self._session = self._bench.session
        self._held: list[Widget] = []
        self.margins = (0, 0, 0, 0)
        self._page = QWidget()
        self._column = QVBoxLayout(self._page)
        self._column.setContentsMargins(0, 0, 0, 0)
        self._column.setSpacing(4)

    def refresh(self) -> None:
        """Show the session's state."""

    def _finish(self, alone: bool) -> None:
        # Alone it scrolls, or several such widgets would make the window taller than the screen.
        self.native.layout().addWidget(scrolling(self._page) if alone else self._page)
        if alone:
            self.margins = (6, 6, 6, 6)
            self._status = Status(self._bench)
            self._column.addStretch(1)
            self.native.layout().addWidget(self._status)
        self._follower = Follower(self._bench, self.native, self.refresh)
        self.refresh()

    def _add(self, *widgets: Widget | QWidget) -> None:
        for widget in widgets:
            self._column.addWidget(widget if isinstance(widget, QWidget) else widget.native)

    def _group(self, *widgets: Widget, across: bool = False) -> Any:
        """Labelled fields in a column, or widgets side by side."""
        layout = "horizontal" if across else "vertical"
        group = Container(widgets=widgets, layout=layout, labels=not across)
        group.margins = (0, 0, 0, 0)
        group.native.layout().setSpacing(4)
        self._held.append(group)
        return group

    def _field(self, widget: Any, action: Callable[[], object], tip: str = "") -> Any:
        """Run ``action`` when the user has changed ``widget``; a number, once it is whole."""
        if isinstance(widget, ComboBox):
            narrow(widget.native)
        if isinstance(widget.native, QAbstractSpinBox):
            widget.native.setKeyboardTracking(False)
            # Once entered, it is no longer being typed in, so a refused value is put back.
            editor: Any = widget.native.lineEdit()
            widget.changed.connect(lambda: editor.setModified(False))
        if isinstance(widget.native, QAbstractSpinBox | QComboBox):
            WheelGuard(widget.native)
        widget.tooltip = tip and as_tip(tip)
        widget.changed.connect(lambda: self._bench.attempt(action))
        return widget

    def _button(self, text: str, action: Callable[[], object], tip: str = "") -> PushButton:
        button: PushButton = self._field(PushButton(text=text), action, tip)
        button.native.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        return button


def offer(combo: Any, choices: list[Any]) -> None:
    """Change a combo box's choices without telling its listeners."""
    with combo.changed.blocked():
        # A function, because napari resets a plain list whenever layers change.
        combo.choices = lambda _: choices
