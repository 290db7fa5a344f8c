"""The small controls that every panel is built from."""

import html
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeVar

import numpy as np
from qtpy.compat import isalive
from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtGui import QColor, QIcon, QImage, QPainter, QPixmap
from qtpy.QtWidgets import (
    QAbstractSpinBox,
    QBoxLayout,
    QCheckBox,
    QComboBox,
    QFrame,
    QHBoxLayout,
    QLabel,
    QMenu,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QSlider,
    QToolButton,
    QVBoxLayout,
    QWidget,
)
from superqt.utils import signals_blocked

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.plugin.bench import Bench

Control = TypeVar("Control", bound=QWidget)

ERROR_COLOR = "#e5484d"

MenuEntries = Iterable[tuple[str, Callable[[], object]] | None]
"""The text and the action of each entry. None is a dividing line."""


class Follower(QObject):
    """Calls ``refresh`` when the session changes, for as long as ``widget`` lives."""

    def __init__(self, bench: Bench, widget: QWidget, refresh: Callable[[], None]) -> None:
        super().__init__(widget)
        self._refresh = refresh
        bench.changed.connect(self._changed)

    def guard(self, show: Callable[[Any], None]) -> Callable[[Any], None]:
        """``show``, for a job that may end after the widget is closed."""
        return lambda answer: show(answer) if isalive(self) else None  # type: ignore[no-untyped-call]

    def _changed(self) -> None:
        self._refresh()


class WheelGuard(QObject):
    """Scrolling past a field must not change it, and so recount a whole study."""

    def __init__(self, field: QWidget) -> None:
        super().__init__(field)
        field.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        field.installEventFilter(self)

    def eventFilter(self, field: Any, event: Any) -> bool:  # noqa: N802
        if event.type() == QEvent.Type.Wheel and not field.hasFocus():
            event.ignore()
            return True
        return False


class Panel(QWidget):
    """A column of controls over a bench."""

    def __init__(self, bench: Bench) -> None:
        super().__init__()
        self.bench, self.session = bench, bench.session
        self.column = QVBoxLayout(self)
        self.column.setContentsMargins(0, 0, 0, 0)
        self.column.setSpacing(5)

    def refresh(self) -> None:
        """Show the session's state."""

    def follow(self) -> None:
        """Refresh now, and at every change."""
        self.follower = Follower(self.bench, self, self.refresh)
        self.refresh()

    def add(self, *widgets: QWidget) -> QWidget:
        """Add one widget, or several side by side."""
        widget = widgets[0] if len(widgets) == 1 else row(*widgets)
        self.column.addWidget(widget)
        return widget

    def button(self, text: str, action: Callable[[], object], tip: str = "") -> QPushButton:
        button = _quiet(QPushButton(text), tip)
        button.clicked.connect(lambda: self.bench.attempt(action))
        return button

    def menu_button(
        self, text: str, entries: Callable[[], MenuEntries], tip: str = ""
    ) -> QPushButton:
        """Its menu is made anew each time that it opens."""
        button = _quiet(QPushButton(text), tip)
        menu = QMenu(button)
        button.setMenu(menu)

        def run(action: Callable[[], object], *_: object) -> None:
            self.bench.attempt(action)

        def fill() -> None:
            menu.clear()
            for entry in entries():
                if entry is None:
                    menu.addSeparator()
                else:
                    menu.addAction(entry[0].replace("&", "&&"), partial(run, entry[1]))

        menu.aboutToShow.connect(fill)
        return button


class Text(QLabel):
    """Wrapped plain text, which takes no room while it is empty."""

    def __init__(self, text: str = "", style: str = "") -> None:
        super().__init__(text)
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setWordWrap(True)
        self.setStyleSheet(style)
        policy = QSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Minimum)
        policy.setHeightForWidth(True)
        self.setSizePolicy(policy)

    def say(self, text: str) -> None:
        # A path has no spaces to wrap at.
        self.setText(text.replace("/", "/\u200b").replace("\\", "\\\u200b"))
        self.setHidden(not text)


class Collapsible(QWidget):
    """A heading that hides its content until it is clicked."""

    def __init__(self, title: str, *content: QWidget) -> None:
        super().__init__()
        self.heading = QToolButton()
        self.heading.setText(title.replace("&", "&&"))
        self.heading.setCheckable(True)
        self.heading.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.heading.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.heading.setStyleSheet("QToolButton { border: none; background: none; padding: 2px 0 }")
        self.content = column(*content)
        _fill(self, QVBoxLayout(), (self.heading, self.content))
        self.heading.toggled.connect(self.unfold)
        self.unfold(False)

    def unfold(self, shown: bool = True) -> None:
        self.heading.setChecked(shown)
        self.heading.setArrowType(Qt.ArrowType.DownArrow if shown else Qt.ArrowType.RightArrow)
        self.content.setHidden(not shown)


def check_box(text: str, tip: str = "") -> QCheckBox:
    return _quiet(QCheckBox(text), tip)


def _quiet(control: Control, tip: str) -> Control:
    """A click gives it no focus, so that keys go on reaching the canvas."""
    control.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    control.setToolTip(tip and as_tip(tip))
    return control


def row(*widgets: QWidget) -> QWidget:
    return _fill(QWidget(), QHBoxLayout(), widgets)


def column(*widgets: QWidget) -> QWidget:
    return _fill(QWidget(), QVBoxLayout(), widgets)


def _fill(holder: QWidget, layout: QBoxLayout, widgets: tuple[QWidget, ...]) -> QWidget:
    holder.setLayout(layout)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for widget in widgets:
        layout.addWidget(widget)
    return holder


def scrolling(page: QWidget) -> QScrollArea:
    area = QScrollArea()
    area.setWidget(page)
    area.setWidgetResizable(True)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    return area


def as_tip(text: str) -> str:
    """A tooltip that wraps, and in which the user's text is not markup."""
    return f"<qt>{html.escape(text)}</qt>"


def swatch(color: str) -> QIcon:
    pixmap = QPixmap(14, 14)
    pixmap.fill(QColor(color))
    painter = QPainter(pixmap)
    painter.setPen(QColor("#888888"))
    painter.drawRect(0, 0, 13, 13)
    painter.end()
    icon = QIcon(pixmap)
    icon.addPixmap(pixmap, QIcon.Mode.Selected)
    return icon


def pixmap_of(pixels: Array) -> QPixmap:
    """Of (Y, X) or (Y, X, 3) uint8 pixels."""
    rgb = np.ascontiguousarray(pixels if pixels.ndim == 3 else np.stack([pixels] * 3, -1))
    height, width = rgb.shape[:2]
    data = rgb.tobytes()
    return QPixmap.fromImage(
        QImage(data, width, height, 3 * width, QImage.Format.Format_RGB888).copy()
    )


def show_value(widget: Any, value: object) -> None:
    """Set a magicgui widget without telling its listeners, and never while it is typed in."""
    box = widget.native
    editor = box.lineEdit() if isinstance(box, QAbstractSpinBox) else None
    is_typed_in = editor is not None and box.hasFocus() and editor.isModified()
    if widget.value != value and not is_typed_in:
        with widget.changed.blocked():
            widget.value = value


def show_position(slider: QSlider, value: int) -> None:
    """Without taking it for the user's choice, or pulling the handle from under the mouse."""
    if not slider.isSliderDown():
        with signals_blocked(slider):
            slider.setValue(value)


def narrow(combo: QComboBox) -> None:
    """Keep a long choice from widening its dock."""
    combo.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    combo.setMinimumContentsLength(6)
