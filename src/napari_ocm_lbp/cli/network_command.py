"""``ocm-lbp network``: get a pretrained network's weights onto this computer."""

from typing import Annotated

from typer import Argument, Option

from napari_ocm_lbp.cli.computing import working
from napari_ocm_lbp.cli.terminal import say

_NAME = "A name on the Hugging Face hub, with @REVISION or not, or a folder."


def network(
    name: Annotated[str | None, Argument(help=_NAME, show_default="DINOv2-small")] = None,
    again: Annotated[bool, Option("--again", help="Replace a damaged download.")] = False,
) -> None:
    """Download a pretrained network, or note where its folder is, for models that need it."""
    from napari_ocm_lbp.features.pretrained.weights import fetch, locate

    with working():
        weights = fetch(name, again=again)
    say(f"{weights.name} is in {locate(weights)}")
    say(f"SHA-256: {weights.sha256}")
