"""Step 1: the images, and whose they are."""

from functools import partial
from pathlib import Path
from typing import Any

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.plugin import dialogs
from napari_ocm_lbp.plugin.bench import Bench
from napari_ocm_lbp.plugin.layer_set import foreign_images
from napari_ocm_lbp.plugin.panels.controls import (
    Collapsible,
    MenuEntries,
    Panel,
    Text,
    as_tip,
    check_box,
    column,
    row,
)
from napari_ocm_lbp.plugin.panels.open_widget import OpenWidget
from napari_ocm_lbp.plugin.panels.row_actions import RowActions
from napari_ocm_lbp.plugin.panels.study_table import StudyTable
from napari_ocm_lbp.study.file_names import ROWS
from napari_ocm_lbp.study.study import Study
from napari_ocm_lbp.wording import counted, listing
from napari_ocm_lbp.workbench.drafts import draft_title, list_drafts, list_recent
from napari_ocm_lbp.workbench.guidance import row_text
from napari_ocm_lbp.workbench.sources import needs_choice

_WELCOME = (
    "Paint a few strokes on each kind of tissue, and a map of the whole image follows. "
    "Or outline and grade regions in endoscopy frames and videos. "
    "This is a research tool, not a diagnostic device."
)
_SUBFOLDERS = ["Specimens or patients", "Classes: each image is labelled as a whole"]


class UnlistedOffer(Panel):
    """Offers back the annotations that an older copy of the table no longer names."""

    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        self.text = Text(style="font-weight: bold")
        self.restore = self.button("Restore", self.session.restore_unlisted)
        self.dismiss = self.button("Leave out", self.session.dismiss_unlisted, "Their files stay")
        self.add(self.text)
        self.add(self.restore, self.dismiss)
        self._study: Study | None = None
        self.follow()

    def refresh(self) -> None:
        if self.session.study is self._study:
            return
        self._study = self.session.study
        lost = self._study.unlisted()
        self.setHidden(not lost)
        self.restore.setEnabled(any(each.row for each in lost))
        text = f"The table no longer names {counted(len(lost), 'annotation')} that you made."
        if lost and not self.restore.isEnabled():
            files = listing(each.file for each in lost)
            text += f" Put each in the column annotation of its image's row in study.csv: {files}."
        self.text.say(text)


class StudyPanel(Panel):
    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        session, button = self.session, self.button
        self.use_layer = button("", self._use_layer)
        self.add(self.use_layer)
        self.add_images = button("Add images…", self._add_images)
        self.add_folder = button(
            "Add folder…", self._add_folder, "Its images with their masks, or its tiles"
        )
        self.open_study = button("Open study…", self._open, "A study, or any folder of images")
        self.add(self.add_images, self.add_folder, self.open_study)
        self.sample = button(
            "Try the OCM sample", session.open_sample, "Twelve synthetic specimens with strokes"
        )
        self.recover = self.menu_button("Recover unsaved work", self._draft_entries)
        self.recent = self.menu_button("Recent studies", self._recent_entries)
        self.nbi_sample = button(
            "Try the NBI sample",
            partial(session.open_sample, nbi=True),
            "A synthetic video, and frames with graded regions",
        )
        self.volume_sample = button(
            "Try the volume sample",
            partial(session.open_sample, volume=True),
            "A synthetic depth stack, with strokes on three slices",
        )
        samples, earlier = row(self.sample, self.nbi_sample), row(self.recent, self.recover)
        self._welcome = self.add(column(Text(_WELCOME), samples, self.volume_sample, earlier))
        self.place = Text()
        self.save_as = button("Save as…", self._save_as, "Go on with this study in another folder")
        self.new = button("New", session.new_study, "Close this study and begin another")
        self.save_as.setFixedWidth(76)
        self.new.setFixedWidth(44)
        self._place_row = self.add(self.place, self.save_as, self.new)
        self.unlisted = UnlistedOffer(bench)
        self.add(self.unlisted)
        self.table = StudyTable(bench)
        self.table.clicked.connect(self._show_details)
        self.column.addWidget(self.table, 100)
        self.details = Text()
        self.add(self.details)
        self.more = check_box("Show labels and pixel sizes")
        self.more.toggled.connect(self.table.show_more)
        self.add(self.more)
        self.row_actions = RowActions(bench, self.table)
        self.add(self.row_actions)
        self.opener = OpenWidget(bench.viewer, alone=False)
        self.options = Collapsible("Open with options, and preparation", self.opener.native)
        self.add(self.opener.kind_row)
        self.add(self.options)
        self.column.addStretch(1)
        self._listed_for: Path | None = None
        self.follow()

    def refresh(self) -> None:
        study, layer = self.session.study, self._layer()
        is_empty = not study.rows
        self.use_layer.setHidden(layer is None)
        if layer is not None:
            name = layer.name if len(layer.name) < 26 else f"{layer.name[:24]}…"
            self.use_layer.setText(f"Use the open layer “{name}”".replace("&", "&&"))
        self._welcome.setHidden(not is_empty)
        if is_empty and study.folder != self._listed_for:
            self._listed_for = study.folder
            self.recover.setHidden(not [*self._draft_entries()])
            self.recent.setHidden(not [*self._recent_entries()])
        for widget in (self._place_row, self.table, self.row_actions):
            widget.setHidden(is_empty)
        is_draft = self.session.document.is_draft
        self.place.say("Draft, kept for recovery" if is_draft else f"In folder {study.folder.name}")
        self.place.setToolTip(as_tip(str(study.folder)))
        self.table.refresh()
        # By the time that a deferred edit is made, its row number may mean another row.
        for widget in (self.table, self.row_actions):
            widget.setEnabled(not self.session.jobs.defers_edits)
        self.more.setHidden(is_empty)
        self._show_details()

    def _show_details(self, *_: object) -> None:
        rows = self.session.study.rows
        chosen = [rows[index] for index in self.table.selected if index < len(rows)]
        self.details.say(row_text(self.session, chosen[0]) if len(chosen) == 1 else "")

    def _draft_entries(self) -> MenuEntries:
        for folder in list_drafts():
            if folder != self.session.study.folder:
                yield draft_title(folder), partial(self.session.open_study, folder)

    def _recent_entries(self) -> MenuEntries:
        for folder in list_recent():
            if folder != self.session.study.folder.absolute():
                yield f"{folder.name}  ({folder.parent})", partial(self.session.open_study, folder)

    def _layer(self) -> Any:
        """The user's selected Image layer, or their top one, unless we are working on it."""
        viewer, view = self.bench.viewer, self.session.view
        used = view.picture.layer if view else None
        layers = [each for each in foreign_images(viewer) if each is not used]
        active = viewer.layers.selection.active
        return active if active in layers else next((x for x in layers[::-1] if x.visible), None)

    def _use_layer(self) -> None:
        self.bench.use_layer(self._layer())

    def _add_images(self) -> None:
        if paths := dialogs.ask_files(self, "Add images"):
            self.add_paths(paths)

    def _add_folder(self) -> None:
        if folder := dialogs.ask_folder(self, "Add a folder of images or tiles"):
            if (Path(folder) / ROWS).exists():
                raise InputError(f"{folder}: is a study. Press Open study to open it.")
            self.add_paths([folder])

    def add_paths(self, paths: list[str]) -> None:
        """Add images, by way of the Open widget where there is a choice to make."""

        def go_on(choice: str | None) -> None:
            if choice == "subfolders":
                question = "What do the names of the subfolders stand for?"
                if answer := dialogs.ask_choice(self, question, _SUBFOLDERS):
                    self.session.add_images(paths, by_specimen=answer == _SUBFOLDERS[0])
            elif choice:
                self.opener.offer(paths)
                self.options.unfold()
                self.session.tell(f"Choose a {choice} below, and press Add to study.")
            else:
                self.session.add_images(paths)

        if not (paths := self.bench.lay_maps(paths)):
            return
        jobs, ask = self.session.jobs, partial(needs_choice, self.session.study, Path(paths[0]))
        start = partial(jobs.submit, "add", "Opening images", ask, self.follower.guard(go_on))
        jobs.enqueue(start, "add")

    def _open(self) -> None:
        if folder := dialogs.ask_folder(self, "Open a study, or a folder of images"):
            self.session.open_study(folder)

    def _save_as(self) -> None:
        if folder := dialogs.ask_folder(self, "Choose a folder for the study"):
            self.session.save_as(folder)
