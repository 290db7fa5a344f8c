"""The buttons under the study's table: import into its rows, edit them, and remove them."""

from functools import partial
from typing import Any

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.plugin import dialogs
from napari_ocm_lbp.plugin.bench import Bench
from napari_ocm_lbp.plugin.layer_import import annotation_layers, sources_of
from napari_ocm_lbp.plugin.panels.controls import MenuEntries, Panel
from napari_ocm_lbp.plugin.panels.import_dialogs import ImportDialog, dialog_for
from napari_ocm_lbp.plugin.panels.study_table import StudyTable
from napari_ocm_lbp.study.rows import DIAGNOSES
from napari_ocm_lbp.wording import counted

_PATTERN_HELP = """Where is the specimen in the file names? * stands for any text.

{specimen}_*\tP07_left.tif gives P07
*_{specimen}\tscan_P07.tif gives P07
{specimen}/*\tthe folder's name
{specimen}\tthe whole name"""
_NONE = "(none)"
_DRAWN_ON = {"Upright, as in a photo viewer": "shown", "As stored, as in ImageJ": "stored"}


class RowActions(Panel):
    def __init__(self, bench: Bench, table: StudyTable) -> None:
        super().__init__(bench)
        self.table = table
        tip = "Masks, outlines and ROIs from other programs, or a sheet of specimens and diagnoses"
        self.imports = self.menu_button("Import", self._import_entries, tip)
        tip = "Select several rows with Shift or Ctrl, and change them at once"
        self.edit = self.menu_button("Edit rows", self._edit_entries, tip)
        self.locate = self.button("Locate…", self._locate, "Find a missing image in its new place")
        self.remove = self.button("Remove", self._remove, "Take the selected rows out of the study")
        self.add(self.imports, self.edit, self.locate, self.remove)
        self.dialog: ImportDialog | None = None
        self._offer: object = None
        self.follow()

    def refresh(self) -> None:
        samples, message = self.session.learner.samples, self.session.message
        may_be_missing = (samples and samples.problems) or (message and message.is_error)
        self.locate.setHidden(self.session.view is not None and not may_be_missing)
        offer = self.session.imports.offer
        if offer is not self._offer:
            self._offer = offer
            self.dialog = dialog_for(self.bench, self.window() or self, offer) if offer else None
            if self.dialog:
                self.dialog.open()

    def _import_entries(self) -> MenuEntries:
        yield "Annotations from files…", self._import_files
        yield "Annotations from a folder…", self._import_folder
        for layer in annotation_layers(self.bench.layers):
            yield f"Annotations from the layer “{layer.name}”", partial(self._import_layer, layer)
        yield None
        yield "Specimens and diagnoses from a sheet…", self._import_sheet

    def _import_files(self) -> None:
        if paths := dialogs.ask_files(self, "Import annotations", dialogs.ANNOTATIONS):
            self.session.imports.offer_annotations(paths)

    def _import_folder(self) -> None:
        if folder := dialogs.ask_folder(self, "Import a folder of annotations"):
            self.session.imports.offer_annotations([folder])

    def _import_layer(self, layer: Any) -> None:
        self.session.join()
        view, place = self.session.view, self.bench.scene.place
        if view and place:
            self.session.imports.offer_sources(sources_of(layer, self.session.study, view, place))

    def _import_sheet(self) -> None:
        if path := dialogs.ask_file(self, "Import a sheet", dialogs.SHEETS):
            self.session.imports.offer_sheet(path)

    def _edit_entries(self) -> MenuEntries:
        if rows := self.table.selected:
            these, edit = counted(len(rows), "selected row"), partial(self.table.rows.edit, rows)
            yield f"Specimen of {these}…", partial(self._type, rows, "specimen", "Specimen")
            for diagnosis in DIAGNOSES:
                yield f"Diagnosis: {diagnosis}", partial(edit, "diagnosis", diagnosis)
            yield "Diagnosis: none", partial(edit, "diagnosis", "")
            yield "Class of the whole image…", partial(self._choose_label, rows)
            yield "Pixel size…", partial(self._type, rows, "pixel_size_um", "Pixel size, µm")
            yield "Z step…", partial(self._type, rows, "z_step_um", "Z step, µm")
            yield "Annotations on turned photos…", partial(self._choose_pixels, rows)
            yield None
        yield "Select all", self.table.selectAll
        yield "Name specimens from the file names…", self._name

    def _type(self, rows: list[int], key: str, title: str) -> None:
        if text := dialogs.ask_text(self, f"Edit {counted(len(rows), 'row')}", title):
            self.table.rows.edit(rows, key, text)

    def _choose_pixels(self, rows: list[int]) -> None:
        question = "A tag turns some photos. How were they shown while they were annotated?"
        if answer := dialogs.ask_choice(self, question, list(_DRAWN_ON)):
            self.table.rows.edit(rows, "drawn_on", _DRAWN_ON[answer])

    def _choose_label(self, rows: list[int]) -> None:
        names = [*(tissue.name for tissue in self.session.study.classes), _NONE]
        if name := dialogs.ask_choice(self, "Which class is the whole image of?", names):
            self.table.rows.edit(rows, "label", "" if name == _NONE else name)

    def _name(self) -> None:
        if pattern := dialogs.ask_text(self, "Name specimens", _PATTERN_HELP, "{specimen}_*"):
            self.session.document.name_specimens(pattern)

    def _locate(self) -> None:
        study = self.session.study
        missing = [i for i, each in enumerate(study.rows) if not study.path_of(each.image).exists()]
        if not missing:
            raise InputError("No image is missing.")
        index = next((i for i in self.table.selected if i in missing), missing[0])
        old = study.path_of(study.rows[index].image)
        ask = dialogs.ask_file if old.suffix not in ("", ".zarr") else dialogs.ask_folder
        if path := ask(self, f"Where is {old.name}?"):
            self.session.document.locate(index, path)
            self.session.show(index)

    def _remove(self) -> None:
        rows = self.table.selected
        question = (
            f"Remove {len(rows)} of the rows, with their strokes, regions and grades? Your image "
            "files stay.\n\nTo undo it, add the image again before you close the study or "
            "press Save as. After that, its annotation does not come back."
        )
        if rows and dialogs.confirm(self, question):
            self.session.document.remove_rows(rows)
