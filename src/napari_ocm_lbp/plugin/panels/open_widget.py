"""The Open widget: preview an image, choose what to read of it, and prepare it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from magicgui.widgets import CheckBox, ComboBox, FloatSpinBox, LineEdit, SpinBox
from qtpy.QtWidgets import QLabel

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.pixel_size import typed_pixel_size, typed_z_step
from napari_ocm_lbp.files.preparation import Preparation, suggest_contrast
from napari_ocm_lbp.files.tables import parse_number
from napari_ocm_lbp.files.tile_layout import TileGrid
from napari_ocm_lbp.plugin import dialogs
from napari_ocm_lbp.plugin.panels.controls import Text, pixmap_of, row, show_value
from napari_ocm_lbp.plugin.panels.form import Form, offer
from napari_ocm_lbp.workbench.guidance import step_without_dock
from napari_ocm_lbp.workbench.previews import Preview, preview_file

SIDES = {"The stored slices": "", "En face, from the top": "top", "From the left": "left"}
_KINDS = [("OCM: map the tissue", "ocm"), ("NBI: grade endoscopy frames", "nbi")]


class OpenWidget(Form):
    """Choices apply to all the files that were picked, and the first is previewed."""

    def __init__(self, napari_viewer: Any, alone: bool = True) -> None:
        super().__init__(napari_viewer)
        field, look = self._field, self._look
        self._paths: list[str] = []
        self._preview = Preview([])
        self._preparation: Preparation | None = None
        self.files = self._button("Choose files…", self._choose_files)
        self.folder = self._button("Choose a folder…", self._choose_folder)
        self._name, self._picture, self._facts = Text(), QLabel(), Text()
        self.dataset = field(ComboBox(label="Dataset", choices=[]), look)
        self.channel = field(ComboBox(label="Channel", choices=[]), look)
        self.pixel_size = LineEdit(
            label="Pixel size, µm", tooltip="For oblong pixels, height x width"
        )
        self.z_step = LineEdit(label="Z step, µm", tooltip="From one slice to the next")
        self.reslice = ComboBox(label="Work in", choices=list(SIDES.items()))
        self.rows = field(SpinBox(label="Rows of tiles", max=999), look, "0 if they are no grid")
        self.columns = field(SpinBox(label="Columns", max=999), look)
        self.overlap = field(FloatSpinBox(label="Overlap, %", max=90, step=1), look)
        self.snake = field(CheckBox(text="Snake order"), look, "Every second row runs backward")
        self._grid = self._group(self.rows, self.columns, self.overlap, self.snake)
        self.add = self._button("Add to study", self._add_to_study)
        self.view = self._button("Only map it", self._only_look, "Show it without adding it")
        self.kind = field(ComboBox(label="Study of", choices=_KINDS), self._set_kind)
        self.log = field(CheckBox(text="Log scale"), self._prepare, "For raw intensities")
        self.contrast = field(CheckBox(text="Contrast"), self._prepare, "Clip 0.5% at each end")
        self.invert = field(CheckBox(text="Invert"), self._prepare, "Swap dark and bright")
        tip = "Give the deeper slices of a stack the range of gray of its strongest one"
        self.attenuation = field(CheckBox(text="Compensate for attenuation"), self._prepare, tip)
        self.limits = LineEdit(label="Black to white")
        self.limits.native.editingFinished.connect(lambda: self._bench.attempt(self._set_limits))
        self._chosen = row(self._picture, self._facts)
        self._choices = self._group(
            self.dataset, self.channel, self.pixel_size, self.z_step, self.reslice
        )
        self._actions = self._group(self.add, self.view, across=True)
        self.kind_row = self._group(self.kind).native
        self._limits = self._group(self.limits)
        self.hint, self._is_alone = Text(), alone
        self._add(self.hint)
        self._add(self._group(self.files, self.folder, across=True), self._name, self._chosen)
        self._add(self._choices, self._grid, self._actions, self.kind_row)
        self._add(Text("Prepare every image of the study:"))
        self._add(self._group(self.log, self.contrast, self.invert, across=True), self._limits)
        self._add(self._group(self.attenuation))
        self._show(self._preview)
        self._finish(alone)

    def offer(self, paths: list[str]) -> None:
        """Preview these files, or this folder."""
        self._paths = [str(path) for path in paths]
        self.pixel_size.value = self.z_step.value = self.reslice.value = ""
        for widget in (self.rows, self.columns):
            show_value(widget, 0)
        self._show(Preview([], text="Reading…"))
        self._look()

    def refresh(self) -> None:
        settings = self._session.study.settings
        self.hint.say(step_without_dock(self._session) if self._is_alone else "")
        show_value(self.kind, settings.kind)
        preparation = settings.preparation
        if not self._session.jobs.is_busy("contrast"):
            show_value(self.log, preparation.log)
            show_value(self.invert, preparation.invert)
            show_value(self.attenuation, preparation.attenuation)
            show_value(self.contrast, preparation.contrast is not None)
        if preparation != self._preparation:
            self._preparation = preparation
            self._limits.native.setHidden(preparation.contrast is None)
            self.limits.value = self._limits_text()
            self._look()

    def _choose_files(self) -> None:
        if paths := dialogs.ask_files(self.native, "Choose images"):
            self.offer(paths)

    def _choose_folder(self) -> None:
        if folder := dialogs.ask_folder(self.native, "Choose a folder of images or tiles"):
            self.offer([folder])

    def _tiles(self) -> str | None:
        if not (self.rows.value and self.columns.value):
            return None
        return str(
            TileGrid(self.rows.value, self.columns.value, self.snake.value, self.overlap.value)
        )

    def _look(self) -> None:
        if self._paths:
            choices = self.dataset.value or None, self.channel.value or None, self._tiles()
            preparation = self._session.study.settings.preparation
            work = partial(preview_file, Path(self._paths[0]), *choices, preparation)
            self._session.jobs.submit(
                "preview", "Reading a preview", work, self._follower.guard(self._show)
            )

    def _show(self, preview: Preview) -> None:
        self._preview, image, paths = preview, preview.image, self._paths
        more = f" and {len(paths) - 1} more" if len(paths) > 1 else ""
        self._name.say(f"{Path(paths[0]).name}{more}" if paths else "")
        self._facts.say(preview.text)
        self._picture.setHidden(preview.pixels is None)
        if preview.pixels is not None:
            self._picture.setPixmap(pixmap_of(preview.pixels))
        datasets = preview.datasets if len(preview.datasets) > 1 else []
        channels = image.channels if image else ()
        none = "All colors" if image and "C" not in image.axes else "Choose…"
        offer(self.dataset, [("Choose…", ""), *zip(datasets, datasets, strict=True)])
        offer(self.channel, [(none, ""), *zip(channels, channels, strict=True)])
        self.dataset.visible, self.channel.visible = bool(datasets), bool(channels)
        self.z_step.visible = self.reslice.visible = bool(image and image.is_volume)
        sides = [*(image.spacing_um or ())] if image else []
        self.pixel_size.native.setPlaceholderText(_from_the_file(sides))
        self.z_step.native.setPlaceholderText(_from_the_file([image.z_step_um] if image else []))
        for widget in (self._chosen, self._choices.native, self._actions.native):
            widget.setHidden(not paths)
        self._grid.native.setHidden(not (paths and Path(paths[0]).is_dir()))

    def _cells(self) -> dict[str, Any]:
        return {
            "dataset": self.dataset.value or None,
            "channel": self.channel.value or None,
            "tiles": self._tiles(),
            "pixel_size_um": typed_pixel_size(self.pixel_size.value),
            "z_step_um": typed_z_step(self.z_step.value),
            "reslice": self.reslice.value or None,
        }

    def _add_to_study(self) -> None:
        self._session.tell("")
        if images := self._bench.lay_maps(self._paths):
            self._session.add_images(images, **self._cells())

    def _only_look(self) -> None:
        if images := self._bench.lay_maps(self._paths):
            self._session.look_at(images[0], **self._cells())

    def _set_kind(self) -> None:
        self._session.document.configure(kind=self.kind.value)

    def _prepare(self) -> None:
        old, view = self._session.study.settings.preparation, self._session.view
        new = Preparation(
            self.log.value,
            old.contrast if self.contrast.value else None,
            self.invert.value,
            self.attenuation.value,
        )
        configure = self._session.document.configure
        if not self.contrast.value or (old.contrast and new.log == old.log):
            configure(preparation=new)
            return
        previewed = self._preview.image and self._preview.image.narrow(self.channel.value or None)
        if not (image := previewed or (view and view.image)):
            raise InputError("Choose an image first, to take the contrast limits from.")
        self._session.jobs.submit(
            "contrast",
            "Measuring the contrast",
            partial(suggest_contrast, image, new.log),
            lambda limits: configure(preparation=replace(new, contrast=limits)),
        )

    def _limits_text(self) -> str:
        contrast = self._session.study.settings.preparation.contrast
        return f"{contrast[0]:.6g} to {contrast[1]:.6g}" if contrast else ""

    def _set_limits(self) -> None:
        if (text := self.limits.value) != self._limits_text():
            low, high = (parse_number(part.strip()) for part in text.partition("to")[::2])
            if low is None or high is None:
                raise InputError(f"Give the contrast limits as '20 to 240', not '{text}'.")
            old = self._session.study.settings.preparation
            self._session.document.configure(preparation=replace(old, contrast=(low, high)))


def _from_the_file(sizes: Sequence[float | None]) -> str:
    distinct = dict.fromkeys(f"{size:.4g}" for size in sizes if size)
    return f"{' x '.join(distinct)}, from the file" if distinct else "unknown"
