"""``ocm-lbp``: the commands, and how a mistake ends."""

import sys
from collections.abc import Sequence
from importlib.metadata import version
from typing import Annotated

import typer

from napari_ocm_lbp.cli.demo_command import demo
from napari_ocm_lbp.cli.image_commands import features, predict
from napari_ocm_lbp.cli.network_command import network
from napari_ocm_lbp.cli.study_commands import compare, evaluate, train
from napari_ocm_lbp.cli.terminal import complain, say
from napari_ocm_lbp.errors import InputError

_INTERRUPTED = 130

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (demo, features, train, evaluate, compare, predict, network):
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        say(f"ocm-lbp {version('napari-ocm-lbp')}")
        raise typer.Exit


@app.callback()
def _about(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Tell tissue apart by its texture. A research tool, not a diagnostic device."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. The status is 1 for bad input, 2 for bad options and 130 when stopped."""
    if arguments is None and len(sys.argv) == 1:
        arguments = ["--help"]
    try:
        status: int = app(arguments, prog_name="ocm-lbp", standalone_mode=False) or 0
    except InputError as error:
        complain(str(error))
        return 1
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}." if error.filename else str(error))
        return 1
    except MemoryError:
        complain("There is not enough memory. Use a larger stride, or fewer threads.")
        return 1
    except typer.TyperException as error:
        complain(f"{error.format_message()} See --help.")
        return error.exit_code
    if status == _INTERRUPTED:
        complain("Stopped. What was finished is kept; run the same command again to carry on.")
    return status
