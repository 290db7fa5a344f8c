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
from napari_ocm_lbp.study.file_names import ROWS

_SCREEN_VARIABLES = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")


def demo(
    nbi: Annotated[bool, Option("--nbi", help="Endoscopy frames, not OCM specimens.")] = False,
    volume: Annotated[bool, Option("--volume", help="A depth stack, not single images.")] = False,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="Open no window: write a study, its model, report and maps."),
    ] = None,
    threads: options.Threads = None,
) -> None:
    """Open napari on a classified synthetic sample."""
    if nbi and volume:
        raise InputError("Give either --nbi or --volume.")
    kind = "volume" if volume else "nbi" if nbi else "ocm"
    if out is None:
        # Without a screen, Qt ends the process with a core dump.
        if sys.platform == "linux" and not any(map(os.environ.get, _SCREEN_VARIABLES)):
            raise InputError("There is no screen for a window. Try: ocm-lbp demo --out demo")
        importlib.import_module("napari_ocm_lbp.plugin.dock").show_demo(kind)
        return

    from napari_ocm_lbp.batch.demo import make_demo

    out, name = output_folder(out), f"synthetic-{kind}"
    folder, model_file = out / name, out / f"{name}.ocmlbp"
    with working(threads):
        study = ocm.Study.open(folder) if (folder / ROWS).exists() else make_demo(folder, kind)
        model = ocm.train(study)
        model.save(model_file)
        # One specimen cannot be validated.
        evaluation = None if volume else ocm.evaluate(study)
        report = evaluation and ocm.write_report(evaluation, out / f"{name}-report")
        summary = ocm.predict_many(model, [study], out / f"{name}-maps")
    say(f"Synthetic study: {folder}\nModel: {model_file}\n")
    if evaluation:
        say(f"{evaluation.summary()}\nReport: {report}\n")
    say("Maps of the images that the model was trained on:")
    show_summary(summary)
