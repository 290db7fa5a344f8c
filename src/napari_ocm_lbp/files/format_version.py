"""The version that each of our own file formats carries."""

from napari_ocm_lbp.errors import InputError


def check_version(version: int, newest: int) -> None:
    """Refuse a file that a later release wrote."""
    if version > newest:
        raise InputError(
            f"has format version {version}, and this release reads up to {newest}. "
            "Update napari-ocm-lbp."
        )
