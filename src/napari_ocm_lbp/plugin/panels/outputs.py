"""Export the map on show, and map images that are not in the study."""

from napari_ocm_lbp.plugin import dialogs
from napari_ocm_lbp.plugin.bench import Bench
from napari_ocm_lbp.plugin.panels.controls import Panel, Text
from napari_ocm_lbp.study.study import Study


class OutputPanel(Panel):
    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        tip = "OME-TIFF maps, a table of cells, outlines for QuPath and an overview picture"
        self.export = self.button("Export this map…", self._export, tip)
        self.other = self.button("Map an image…", self._map_other, "It does not join the study")
        self.files = self.button("Files…", self._run_files)
        self.folder = self.button("A folder…", self._run_folder)
        self.study = self.button("This study…", self._run_study)
        self.outcome = Text()
        self.overview = self.button("Open the overview", self._open_overview)
        self.add(self.export, self.other)
        self.add(Text("Map many images into one table:"))
        self._batch_row = self.add(self.files, self.folder, self.study)
        self.add(self.outcome)
        self.add(self.overview)
        self.follow()

    def refresh(self) -> None:
        session, summary = self.session, self.session.results.summary
        self.export.setEnabled(session.shown_tissue is not None and not session.learner.is_stale)
        self._batch_row.setEnabled(session.model is not None and not session.jobs.is_busy("batch"))
        self.study.setEnabled(bool(session.study.rows))
        self.overview.setHidden(summary is None)
        if summary is None:
            self.outcome.say("")
        else:
            counts = ", ".join(f"{count} {name}" for name, count in summary.counts.items())
            if session.results.is_summary_stale:
                counts += " (by an earlier model)"
            errors = [str(row.error) for row in summary.failed[:2]]
            self.outcome.say("\n".join([f"{counts}. See {summary.table}", *errors]))

    def _export(self) -> None:
        if folder := dialogs.ask_folder(self, "Choose a folder for this map's files"):
            self.session.results.export_into(folder)

    def _map_other(self) -> None:
        if path := dialogs.ask_file(self, "Map an image"):
            self.session.look_at(path)

    def _run_files(self) -> None:
        self._run([*dialogs.ask_files(self, "Choose the images to map")])

    def _run_folder(self) -> None:
        if folder := dialogs.ask_folder(self, "Choose the folder or study to map"):
            self._run([folder])

    def _run_study(self) -> None:
        self._run([self.session.study])

    def _run(self, inputs: list[str | Study]) -> None:
        if inputs and (out := dialogs.ask_folder(self, "Choose a folder for the results")):
            self.session.results.run_batch(inputs, out)

    def _open_overview(self) -> None:
        if summary := self.session.results.summary:
            dialogs.open_page(summary.page)
