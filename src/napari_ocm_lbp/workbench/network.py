"""Turn the pretrained network on and off, and get what it needs once the user has agreed."""

import importlib
import re
import subprocess
import sys

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.features.family import tile_families
from napari_ocm_lbp.features.feature_text import (
    DEEP_FEATURES,
    features_text,
    names_network,
    parse_features,
)
from napari_ocm_lbp.features.pretrained import weights
from napari_ocm_lbp.progress import advance
from napari_ocm_lbp.study.settings import Settings
from napari_ocm_lbp.study.study import Study

_LIBRARY_SIZE = "3 GB, as it brings CUDA" if sys.platform == "linux" else "200 MB"


def features_with_network(settings: Settings) -> str | None:
    if names_network(settings.features):
        return settings.features
    is_open = settings.features in (None, "auto")
    return DEEP_FEATURES if is_open else f"{settings.features}+network"


def features_without_network(settings: Settings) -> str | None:
    """None leaves the choice open."""
    text = settings.features
    if text is None or not names_network(settings.features):
        return text
    features = parse_features(text)
    if features == parse_features(DEEP_FEATURES) or not tile_families(features):
        return None
    return features_text(tile_families(features))


def what_is_missing(study: Study) -> str | None:
    """What ``set_up`` would install and download, as sentences; None if all is here."""
    name, steps = study.settings.network, []
    if not weights.has_libraries():
        steps.append(f"PyTorch and transformers will be installed with pip: about {_LIBRARY_SIZE}.")
    if weights.needs_download(name, study.folder):
        size = f"{weights.DINOV2_SMALL_MEGABYTES} MB"
        if name not in (None, weights.DINOV2_SMALL.name):
            size = "its page there gives the size"
        steps.append(
            f"{name or weights.DINOV2_SMALL.name} will be downloaded from huggingface.co: {size}."
        )
    return " ".join(steps) or None


def refuse_missing_network(study: Study) -> None:
    """Training would download it, and only the checkbox asks the user first."""
    if names_network(study.settings.features) and what_is_missing(study):
        raise InputError(
            "This study uses the pretrained network, which is not on this computer. To get it, "
            "tick Use a pretrained network too, in Model. Or choose other features there."
        )


def set_up(study: Study) -> None:
    if not weights.has_libraries():
        weights.check_installable()
        extra = [f"{name}>={oldest}" for name, oldest in weights.LIBRARIES.items()]
        _run_pip([sys.executable, "-m", "pip", "install", "--progress-bar=raw", *extra])
    weights.fetch(study.settings.network, study.folder)


def _run_pip(command: list[str]) -> None:
    """It can be cancelled while pip downloads. After that it would leave half a package."""
    last_line = ""
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    ) as pip:
        is_downloading = True
        try:
            for line in pip.stdout or ():
                is_downloading = is_downloading and not line.startswith("Installing")
                if is_downloading:
                    found = re.match(r"Progress (\d+) of (\d+)", line)
                    done, total = (int(n) // 10**6 for n in (found.groups() if found else (0, 0)))
                    advance("Downloading PyTorch, in MB", done, total)
                last_line = line.strip() or last_line
        except BaseException:
            pip.kill()
            raise
    importlib.invalidate_caches()
    if pip.returncode:
        raise InputError(
            f"pip could not install the network's libraries ({last_line}). Check the connection, "
            'or run: pip install "napari-ocm-lbp[deep]"'
        )
