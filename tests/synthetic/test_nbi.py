import av
import numpy as np
import pytest

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.annotation import Region
from napari_ocm_lbp.synthetic.mucosa import GROUPS
from napari_ocm_lbp.synthetic.nbi import make_frame, write_video


@pytest.mark.parametrize("shape", [(240, 320), (64, 64), (301, 199), (90, 400)])
@pytest.mark.parametrize("group", GROUPS)
def test_a_frame_has_a_region_inside_its_field(shape, group):
    frame = make_frame(shape, 1, group)
    assert (frame.pixels.shape, frame.pixels.dtype, frame.group) == ((*shape, 3), np.uint8, group)
    box, inside = Region(frame.outline).rasterize(shape)
    assert frame.outline.is_valid
    assert inside.any()
    assert not frame.surround[box][inside].any()
    assert (frame.pixels[frame.glare] == 255).all()
    assert (frame.pixels[frame.surround] == 0).mean() > 0.9


def test_frames_have_text_and_glare_and_follow_their_seed():
    frame = make_frame((240, 320), 4)
    assert frame.pixels[frame.surround].max() > 100
    assert frame.glare.any()
    assert np.array_equal(frame.pixels, make_frame((240, 320), 4).pixels)


def test_patients_differ_more_than_their_frames():
    def tint(seed, patient):
        frame = make_frame((120, 160), seed, "Group I", patient)
        color = frame.pixels[~frame.surround].mean(axis=0)
        return color / color.sum()

    tints = np.array([[tint(seed, patient) for seed in range(3)] for patient in range(5)])
    assert tints.mean(axis=1).std(axis=0).mean() > 3 * tints.std(axis=1).mean()


@pytest.mark.parametrize("shape", [(120, 160), (101, 135)])
def test_a_video_pans_across_the_groups(tmp_path, shape):
    truth = write_video(tmp_path / "synthetic.mp4", shape, frames=20)
    with av.open(tmp_path / "synthetic.mp4") as video:
        assert [(f.height, f.width) for f in video.decode(video=0)] == [shape] * 20
    assert tuple(dict.fromkeys(truth.groups)) == GROUPS
    assert set(truth.problems) == {None, "blurred", "dark"}


def test_mistakes_are_named(tmp_path):
    with pytest.raises(InputError, match="Group V"):
        make_frame(group="Group V")
    with pytest.raises(InputError, match="64 px"):
        make_frame((20, 20))
    with pytest.raises(InputError, match="one frame"):
        write_video(tmp_path / "empty.mp4", frames=0)
