"""Name, fetch and find a network's weights. Only ``fetch`` ever downloads."""

import hashlib
import io
import json
import platform
import re
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from packaging.version import Version

from napari_ocm_lbp.errors import Cancelled, InputError, reading_from
from napari_ocm_lbp.features.cache import cache_folder
from napari_ocm_lbp.files.writing import write_text
from napari_ocm_lbp.progress import advance, in_this_context

LIBRARIES = {"torch": "2.13", "transformers": "5.2", "huggingface-hub": "1.3"}
"""What the extra ``deep`` installs, and the oldest versions that will do."""

CONFIG, NORMALIZATION, TENSORS = "config.json", "preprocessor_config.json", "model.safetensors"
"""All that is read of a network. None of it is code."""

_WORD = r"\w[\w.-]{0,95}"
NAME_PATTERN = rf"^{_WORD}(/{_WORD})?$"
_MEGABYTE = 1_000_000


@dataclass(frozen=True)
class Weights:
    """What a model records of its network."""

    name: str
    """On the Hugging Face hub, or the last part of a folder's path."""
    revision: str | None
    """The commit on the hub; None for a folder."""
    sha256: str
    """Of ``model.safetensors``."""
    width: int
    """The numbers in a token."""

    @property
    def reference(self) -> str:
        """What ``fetch`` takes to get them again, with a stand-in for a folder."""
        return f"{self.name}@{self.revision}" if self.revision else "FOLDER"


DINOV2_SMALL = Weights(
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    384,
)
DINOV2_SMALL_MEGABYTES = 88


def has_libraries() -> bool:
    try:
        return all(_installed(name) >= Version(oldest) for name, oldest in LIBRARIES.items())
    except PackageNotFoundError:
        return False


@cache
def _installed(library: str) -> Version:
    return Version(version(library))


def check_installable() -> None:
    if (platform.system(), platform.machine()) == ("Darwin", "x86_64"):
        raise InputError("The network needs PyTorch, which pip no longer offers for Intel Macs.")


def require_libraries() -> None:
    if not has_libraries():
        check_installable()
        raise InputError(
            'The network needs the extra deep. Run: pip install "napari-ocm-lbp[deep]".'
        )


def fetch(network: str | None = None, base: Path = Path(), *, again: bool = False) -> Weights:
    """The weights in a folder, or of ``NAME[@REVISION]`` on the hub; by default DINOv2-small.

    A folder may be relative to ``base``, or else to the working directory. Weights are downloaded
    if they are absent, or ``again``.
    """
    require_libraries()
    if folder := _folder(network, base):
        return _remember(folder)
    name, revision = _parsed(network)
    found = None if again else _downloaded(name, revision)
    found = found or _download(name, revision, again)
    weights = _identify(found, name, found.name)
    if (name, revision) == (DINOV2_SMALL.name, DINOV2_SMALL.revision):
        _check(found, DINOV2_SMALL)
    return weights


def needs_download(network: str | None, base: Path) -> bool:
    """Whether ``fetch`` would go to the hub."""
    if _folder(network, base):
        return False
    if network and not re.match(NAME_PATTERN, network.partition("@")[0]):
        return False  # ``fetch`` refuses it.
    return not (has_libraries() and _downloaded(*_parsed(network)))


def locate(weights: Weights) -> Path:
    """The folder on this computer that holds exactly these weights."""
    require_libraries()
    folder = _remembered(weights) or (
        _downloaded(weights.name, weights.revision) if weights.revision else None
    )
    if folder is None:
        raise InputError(
            f"The weights of the network {weights.name} are not on this computer. "
            f"Get them with: ocm-lbp network {weights.reference}"
        )
    _check(folder, weights)
    return folder


def patch_side(folder: Path) -> int:
    """In the network's own pixels."""
    return int(_config(folder)["patch_size"])


def read_json(path: Path) -> dict[str, Any]:
    with reading_from(path):
        return dict(json.loads(path.read_bytes()))


def _folder(network: str | None, base: Path) -> Path | None:
    places = (start / Path(network).expanduser() for start in (base, Path())) if network else ()
    return next((place.resolve() for place in places if place.is_dir()), None)


def _parsed(network: str | None) -> tuple[str, str | None]:
    name, _, revision = (network or DINOV2_SMALL.name).partition("@")
    if not re.match(NAME_PATTERN, name):
        raise InputError(f'The network "{network}" is neither a folder nor a name on the hub.')
    return name, revision or (DINOV2_SMALL.revision if name == DINOV2_SMALL.name else None)


def _identify(folder: Path, name: str, revision: str | None) -> Weights:
    width = _config(folder)["hidden_size"]
    return Weights(name, revision, _sha256(folder / TENSORS), width)


def _config(folder: Path) -> dict[str, Any]:
    """The vision transformer's part, if the folder holds one that is safe to load."""
    for file in (CONFIG, NORMALIZATION, TENSORS):
        if not (folder / file).is_file():
            raise InputError(
                f"{folder}: has no {file}. Save the network and its image processor with "
                "save_pretrained, as safetensors; a pickle is never opened."
            )
    whole = read_json(folder / CONFIG)
    config: dict[str, Any] = whole.get("vision_config", whole)
    has_patches = all(isinstance(config.get(key), int) for key in ("hidden_size", "patch_size"))
    # With any of these, transformers would load more than the file whose hash we know.
    loads_more = {"transformers_weights", "quantization_config", "auto_map"} & whole.keys()
    if loads_more or (folder / "adapter_config.json").exists() or not has_patches:
        raise InputError(
            f"{folder}: is not a plain vision transformer, such as {DINOV2_SMALL.name}."
        )
    return config


def _check(folder: Path, weights: Weights) -> None:
    if _identify(folder, weights.name, weights.revision) != weights:
        again = " --again" if weights.revision else ""
        raise InputError(
            f"{folder}: holds other weights than those of {weights.name}, or damaged ones. "
            f"Get the right ones with: ocm-lbp network {weights.reference}{again}"
        )


def _sha256(path: Path) -> str:
    with reading_from(path):
        status = path.stat()
        return _sha256_of_version(path, status.st_size, status.st_mtime_ns)


@lru_cache(maxsize=8)
def _sha256_of_version(path: Path, _size: int, _modified: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _pointer(sha256: str) -> Path:
    """A model holds no path, so this computer notes which folder had the weights of a hash."""
    return cache_folder().with_name("networks") / f"{sha256}.txt"


def _remember(folder: Path) -> Weights:
    name = re.sub(r"[^\w.-]", "_", folder.name).lstrip(".-")[:96] or "network"
    weights = _identify(folder, name, None)
    if _remembered(weights) != folder:
        write_text(_pointer(weights.sha256), str(folder))
    return weights


def _remembered(weights: Weights) -> Path | None:
    if not (pointer := _pointer(weights.sha256)).is_file():
        return None
    folder = Path(pointer.read_text("utf-8"))
    return folder if (folder / TENSORS).is_file() else None


def _downloaded(name: str, revision: str | None) -> Path | None:
    """The folder in the hub's cache, if it is complete."""
    from huggingface_hub import try_to_load_from_cache

    files = (CONFIG, NORMALIZATION, TENSORS)
    paths = [try_to_load_from_cache(name, file, revision=revision) for file in files]
    return Path(str(paths[0])).parent if all(isinstance(path, str) for path in paths) else None


def _download(name: str, revision: str | None, again: bool) -> Path:
    from huggingface_hub import errors, hf_hub_download
    from huggingface_hub.utils.tqdm import tqdm

    report = in_this_context(advance)  # The download may report from a thread of its own.

    class DownloadBar(tqdm):  # type: ignore[misc]
        def __init__(self, **options: Any) -> None:
            super().__init__(**options | {"disable": False, "file": io.StringIO()})

        def update(self, n: float | None = 1) -> None:
            super().update(n)
            if (total := round((self.total or 0) / _MEGABYTE)) > 0:
                report(f"Downloading {name}, in MB", round(self.n / _MEGABYTE), total)

    try:
        for file in (CONFIG, NORMALIZATION, TENSORS):
            path = hf_hub_download(
                name, file, revision=revision, force_download=again, tqdm_class=DownloadBar
            )
            revision = Path(path).parent.name
    except Cancelled:
        raise
    except errors.RemoteEntryNotFoundError as error:
        raise InputError(f"{name} has no {file} on the hub. Choose another network.") from error
    except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError) as error:
        raise InputError(
            f"{name} is no folder, and the hub has no such network that you may read. Check the "
            "name, or sign in with: hf auth login"
        ) from error
    except errors.LocalEntryNotFoundError as error:
        raise InputError(
            f"{name} cannot be downloaded, as huggingface.co does not answer. Connect, or copy "
            "the network's folder here and run: ocm-lbp network FOLDER"
        ) from error
    except Exception as error:  # The hub's transports share no type of error.
        raise InputError(
            f"The download of {name} was cut off ({type(error).__name__}). Check the connection "
            "and the free space on the disk, and try again."
        ) from error
    return Path(path).parent
