"""The command that shows the product on synthetic data."""

import importlib
import os
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

import napari_ocm_lbp as ocm
from napari_ocm_lbp.cli import options
from napari_ocm_lbp.cli.computing import working
from napari_ocm_lbp.cli.image_commands import show_summary
from napari_ocm_lbp.cli.outputs import output_folder
from napari_ocm_lbp.cli.terminal import say
from napari_ocm_lbp.errors import InputError

_SCREEN_VARIABLES = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")


def demo(
    nbi: Annotated[bool, Option("--nbi", help="Endoscopy frames, not OCM specimens.")] = False,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="Open no window: write a study, its model, report and maps."),
    ] = None,
    threads: options.Threads = None,
) -> None:
    """Open napari on a classified synthetic sample."""
    if out is None:
        # Without a screen, Qt ends the process with a core dump.
        if sys.platform == "linux" and not any(map(os.environ.get, _SCREEN_VARIABLES)):
            raise InputError("There is no screen for a window. Try: ocm-lbp demo --out demo")
        importlib.import_module("napari_ocm_lbp.plugin.dock").show_demo(nbi)
        return

    from napari_ocm_lbp.batch.demo import make_demo

    out, name = output_folder(out), "synthetic-nbi" if nbi else "synthetic-ocm"
    folder, model_file = out / name, out / f"{name}.ocmlbp"
    with working(threads):
        study = (
            ocm.Study.open(folder) if (folder / "study.csv").exists() else make_demo(folder, nbi)
        )
        model = ocm.train(study)
        model.save(model_file)
        evaluation = ocm.evaluate(study)
        report = ocm.write_report(evaluation, out / f"{name}-report")
        summary = ocm.predict_many(model, [study], out / f"{name}-maps")
    say(f"Synthetic study: {folder}\nModel: {model_file}\n\n{evaluation.summary()}")
    say(f"Report: {report}\n\nMaps of the images that the model was trained on:")
    show_summary(summary)
