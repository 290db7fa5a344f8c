import pytest

from napari_ocm_lbp.errors import InputError, reading_from


@pytest.mark.parametrize("quote", [str, repr])
@pytest.mark.parametrize("folder", ["dr smith\\scans", "dr smith/" + "long/" * 50])
def test_a_decoder_s_error_does_not_repeat_the_folder(tmp_path, folder, quote):
    path = tmp_path / folder / "a.tif"
    with pytest.raises(InputError) as raised, reading_from(path):
        raise OSError(f"No header in {quote(str(path))}")
    cause = f"No header in {quote('a.tif')}"
    assert str(raised.value) == f"{path}: damaged, cut off or not supported ({cause})."
