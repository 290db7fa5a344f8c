import numpy as np
import PIL.Image
import pytest

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.reading import read_image
from napari_ocm_lbp.files.tile_layout import TileGrid, find_mosaic
from tests.files.slicing import assert_slices_equal, noise

WHOLE = noise((60, 120))


def cut(folder, name, step=(20, 30)):
    """Save 3 x 4 tiles of 20 x 30 pixels; returns the area that they cover."""
    for row, column in np.ndindex(3, 4):
        tile = WHOLE[row * step[0] :, column * step[1] :][:20, :30]
        PIL.Image.fromarray(tile).save(folder / name(row, column))
    return WHOLE[: 2 * step[0] + 20, : 3 * step[1] + 30]


def snake(row, column):
    return f"scan_{4 * row + (3 - column if row % 2 else column) + 1}.png"


@pytest.mark.parametrize(
    "name", ["s7_r{0}_c{1}.png", "Col{1}-Row{0}.TIF", "X{1:03}_Y{0:03}.bmp", "tile_{0}_{1}.png"]
)
def test_row_and_column_in_the_names(tmp_path, name):
    cut(tmp_path, lambda row, column: name.format(row + 1, column + 9))
    PIL.Image.fromarray(WHOLE).save(tmp_path / "overview.png")
    image = read_image(tmp_path)
    assert image.valid is None
    assert_slices_equal(image.pixels, WHOLE)


def test_a_grid_with_overlap_and_a_missing_tile(tmp_path):
    expected = cut(tmp_path, snake, step=(18, 27))
    complete = read_image(tmp_path, tiles="3x4 snake 10%")
    assert_slices_equal(complete.pixels, expected)
    before = complete.fingerprint()
    assert read_image(tmp_path, tiles="3x4 10%").fingerprint() != before
    (tmp_path / snake(1, 1)).unlink()
    image = read_image(tmp_path, tiles="3x4 snake 10%")
    valid = np.ones(expected.shape, bool)
    valid[20:36, 30:54] = False
    assert_slices_equal(image.valid, valid)
    assert_slices_equal(image.pixels, expected * valid)
    assert image.fingerprint() != before


def test_numbers_that_leave_the_start_open_are_not_guessed(tmp_path):
    cut(tmp_path, snake)
    (tmp_path / snake(2, 3)).unlink()
    with pytest.raises(InputError, match="'3x4 snake from 1'"):
        read_image(tmp_path, tiles="3x4 snake")
    assert not read_image(tmp_path, tiles="3x4 snake from 1").valid[40:, 90:].any()
    with pytest.raises(InputError, match=r"11 images.*6 tiles"):
        read_image(tmp_path, tiles="2x3")


def test_registered_positions_come_first(tmp_path):
    cut(tmp_path, snake)
    lines = [f"{snake(r, c)}; ; ({30 * c - 7.2}, {20 * r - 3.1})" for r, c in np.ndindex(3, 4)]
    (tmp_path / "TileConfiguration.registered.txt").write_text("\n".join(["dim = 2", *lines]))
    (tmp_path / "TileConfiguration.txt").write_text("# Tiles\nscan_1.png; (0, 0)")
    (tmp_path / snake(0, 0)).unlink()
    image = read_image(tmp_path)
    assert np.array_equal(image.pixels[20:], WHOLE[20:])
    assert (~image.valid[...]).sum() == 20 * 30
    with pytest.raises(InputError, match="line 2"):
        read_image(tmp_path / "TileConfiguration.txt")


@pytest.mark.parametrize(
    "name", ["patient_{0}_{1}.png", "slide{0}_Row_{0}_Col_{1}.png", "a_Row_{0}01_Col_{1}01.png"]
)
def test_ordinary_images_are_no_tiles(tmp_path, name):
    cut(tmp_path, name.format)
    assert find_mosaic(tmp_path) is None
    with pytest.raises(InputError, match="give their grid"):
        read_image(tmp_path)


def test_tiles_of_another_depth_are_refused(tmp_path):
    cut(tmp_path, "r{}c{}.png".format)
    PIL.Image.fromarray(noise((20, 30), "u2")).save(tmp_path / "r1c1.png")
    with pytest.raises(InputError, match=r"r1c1\.png.*bit depth"):
        read_image(tmp_path)


def test_grid_text():
    for grid in (TileGrid(3, 4), TileGrid(25, 1, True, 7.5, True, 0)):
        assert TileGrid.parse(str(grid)) == grid
    assert TileGrid.parse("3 X 4, Snake, 7,5 % overlap") == TileGrid(3, 4, True, 7.5)
    for text in ("3", "0x4", "3x4 spiral", "3x4 100%", "3x4 -5%"):
        with pytest.raises(InputError):
            TileGrid.parse(text)


def test_tiles_that_other_programs_wrote(shared, tmp_path):
    image = read_image(shared / "formats/tiles/itk_2x2")
    assert (image.pixels.shape, image.pixel_size_um) == ((170, 220, 3), None)
    corners = [image.pixels[at].tolist() for at in [(0, 0), (10, 219), (169, 30), (159, 209)]]
    assert corners == [[255, 0, 0], [0, 255, 0], [0, 0, 255], [255, 255, 255]]
    assert not image.valid[0, 219]
    for name, shape in {
        "TileConfiguration.txt": (1852, 2773),
        "TileConfiguration.registered.txt": (1857, 2777),
    }.items():
        text = (shared / "formats/tiles/fiji_3x4" / name).read_text()
        (tmp_path / name).write_text(text)
        for line in (line for line in text.splitlines() if ";" in line):
            PIL.Image.new("L", (10, 10)).save(tmp_path / line.split(";")[0], "png")
        assert read_image(tmp_path).shape == shape
