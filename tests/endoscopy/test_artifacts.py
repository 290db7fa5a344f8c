import av
import numpy as np
import PIL.Image
import pytest
from PIL import ImageDraw, ImageFont
from scipy import ndimage

from napari_ocm_lbp.endoscopy.artifacts import find_artifacts
from napari_ocm_lbp.endoscopy.field_of_view import largest_patch
from napari_ocm_lbp.endoscopy.quality import frame_problem, make_thumbnail
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.synthetic.mucosa import GROUPS
from napari_ocm_lbp.synthetic.nbi import make_frame, write_video

FORMS = {
    "color": lambda p: p,
    "gray": lambda p: p[..., 1],
    "alpha": lambda p: np.dstack([p, np.full_like(p[..., 0], 255)]),
    "12-bit": lambda p: p.astype(np.uint16) * 16,
    "16-bit": lambda p: (p.astype(np.uint16) * 257).astype(">u2"),
    "float": lambda p: np.asfortranarray(p / 255),
    "float to 255": lambda p: p.astype(np.float32),
    "video levels": lambda p: np.maximum(p, 17),
}


@pytest.fixture(scope="module")
def frame():
    return make_frame((360, 560), 1, "Group III")


def with_text(pixels, where):
    page = PIL.Image.new("L", pixels.shape[1::-1])
    text = "\n".join(["WM#2031-04-05_ID:8=Name|" * 9] * 60)
    ImageDraw.Draw(page).text((0, 0), text, 255, ImageFont.load_default(17), spacing=0)
    return np.maximum(pixels, (np.asarray(page) * where)[..., None])


@pytest.mark.parametrize("form", FORMS)
def test_surround_and_glare_are_found_and_little_else(frame, form):
    found = find_artifacts(FORMS[form](frame.pixels))
    assert found.surround[frame.surround].all()
    assert found.glare[frame.glare].all()
    assert found.valid[~ndimage.binary_dilation(frame.surround | frame.glare, iterations=9)].all()
    assert (found.surround.astype(int) + found.glare + found.valid == 1).all()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("light", [1, 0.4])
def test_text_one_pixel_from_the_field_changes_nothing(frame, form, light):
    pixels = (frame.pixels * light * ~frame.surround[..., None]).astype(np.uint8)
    printed = with_text(pixels, ~ndimage.binary_dilation(~frame.surround))
    before, after = (find_artifacts(FORMS[form](p)).valid for p in (pixels, printed))
    assert np.array_equal(before, after)


def test_a_second_picture_and_an_inset_over_the_field_are_surround(frame):
    pixels = frame.pixels.copy()
    pixels[130:220, 10:130] = pixels[130:220, 300:420]
    pixels[249:351, 99:261] = (90, 130, 110)
    pixels[250:350, 100:260] = (20, 165, 135)
    pixels[280:300, 180:220] = 255
    found = find_artifacts(pixels)
    assert found.surround[130:220, 10:130].all()
    assert found.surround[250:350, 100:260].all()
    assert not found.surround[100:240, 170:500].any()


@pytest.mark.parametrize("center", [(180, 350), (180, 170), (20, 350)])
def test_black_lumen_is_not_surround(frame, center):
    y, x = np.indices(frame.surround.shape)
    shade = np.clip((np.hypot(y - center[0], x - center[1]) - 45) / 20, 0, 1)
    pixels = (frame.pixels * shade[..., None]).astype(np.uint8)
    assert np.array_equal(find_artifacts(pixels).surround, find_artifacts(frame.pixels).surround)


def test_a_patch_loses_only_its_glare():
    ramp = np.linspace(0, 1, 100)
    shaded = (np.outer(ramp, ramp**0.5)[..., None] * (200, 170, 150)).astype(np.uint8)
    assert find_artifacts(shaded).valid.all()
    shaded[50:53, 50:53] = 225
    found = find_artifacts(shaded)
    assert found.glare[50:53, 50:53].all()
    assert found.valid.sum() > 9900


def test_white_tissue_is_not_glare(frame):
    pixels = frame.pixels.copy()
    plaque = np.zeros(frame.surround.shape)
    plaque[120:220, 280:400] = 1
    plaque = ndimage.gaussian_filter(plaque, 3)[..., None]
    pixels = (pixels * (1 - plaque) + plaque * (240, 238, 232)).astype(np.uint8)
    assert find_artifacts(pixels).valid[124:216, 284:396].all()


@pytest.mark.parametrize("shape", [(1, 1), (2, 300, 3), (300, 3), (50, 50, 1)])
@pytest.mark.parametrize("level", [0, 0.5, np.nan])
def test_blank_frames_lose_nothing(shape, level):
    pixels = np.full(shape, level)
    assert find_artifacts(pixels).valid.all()
    assert (frame_problem(pixels) == "dark") == (level != 0.5)


def test_wrong_shapes_are_refused(frame):
    with pytest.raises(InputError, match="not one gray or color frame"):
        find_artifacts(np.zeros((5, 40, 40)))
    with pytest.raises(InputError, match="does not fit"):
        frame_problem(frame.pixels, np.ones((4, 4), bool))


@pytest.mark.parametrize("seed", range(10))
def test_largest_patch_agrees_with_scipy(seed):
    rng = np.random.default_rng(seed)
    lit = np.repeat(rng.random(rng.integers(5, 45, 2)) < 0.58, 2, axis=1)
    labels, _ = ndimage.label(lit)
    spans, areas = largest_patch(lit[..., None] * np.uint8(200))
    top = areas.nonzero()[0][0]
    patch = labels == labels[top, spans[top, 0]]
    assert patch.sum() == np.bincount(labels.ravel())[1:].max()
    assert np.array_equal(areas, patch.sum(axis=1))
    expected = [(r.nonzero()[0][0], r.nonzero()[0][-1] + 1) if r.any() else (0, 0) for r in patch]
    assert np.array_equal(spans, expected)


def test_thumbnail_is_the_mean_over_each_pixels_area():
    rng = np.random.default_rng(0)
    pixels, valid = rng.integers(256, size=(20, 30, 3), dtype=np.uint8), rng.random((20, 30)) > 0.02
    doubled = np.kron(np.where(valid, pixels[..., 1], np.nan), np.ones((2, 2)))
    expected = doubled.reshape(8, 5, 12, 5).mean(axis=(1, 3))
    np.testing.assert_allclose(make_thumbnail(pixels, valid, 8)[0], expected, rtol=1e-5)


@pytest.mark.parametrize("group", GROUPS)
def test_sharp_frames_have_no_problem(group):
    assert frame_problem(make_frame((240, 320), 2, group).pixels) is None


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("side", [200, 700])
def test_motion_is_blur_at_any_resolution(axis, side):
    noise = np.random.default_rng(0).normal(size=(2, 200, 200))
    scene = 120 + sum(
        60 * s * ndimage.gaussian_filter(n, s) for s, n in zip((2, 7), noise, strict=True)
    )
    sharp = ndimage.zoom(scene, side / 200, order=1)
    assert frame_problem(sharp) is None
    assert frame_problem(ndimage.uniform_filter1d(sharp, side // 5, axis)) == "blurred"


@pytest.mark.parametrize("shape", [(120, 160), (240, 320)])
def test_spoiled_video_frames_are_marked(tmp_path, shape):
    truth = write_video(tmp_path / "synthetic.mp4", shape, frames=50)
    with av.open(tmp_path / "synthetic.mp4") as video:
        found = [frame_problem(f.to_ndarray(format="rgb24")) for f in video.decode(video=0)]
    assert tuple(found) == truth.problems


def test_real_frames_pass_and_their_spoiled_copies_do_not(shared):
    smeared = []
    for path in sorted((shared / "data/kvasir-seg/images").iterdir())[::20]:
        pixels = np.asarray(PIL.Image.open(path))
        found = find_artifacts(pixels)
        assert 0.03 < found.surround.mean() < 0.4
        assert frame_problem(pixels, found.valid) is None
        assert frame_problem(pixels // 8) == "dark"
        assert frame_problem(ndimage.gaussian_filter(pixels[..., 1], 13)) == "blurred"
        moved = ndimage.uniform_filter1d(pixels, 70, axis=1)
        smeared.append(frame_problem(moved, ndimage.minimum_filter(~found.surround, 75)))
        clear = ndimage.minimum_filter(found.surround & (pixels.max(axis=2) < 8), 17)
        assert np.array_equal(find_artifacts(with_text(pixels, clear)).valid, found.valid)
    assert smeared.count("blurred") >= 4  # of 5: about one in ten is missed
