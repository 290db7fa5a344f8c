from fractions import Fraction

import av
import numpy as np
import pydicom
import pytest

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.formats import video
from napari_ocm_lbp.files.reading import read_image
from tests.files.slicing import assert_slices_equal, noise

COUNT = 60
B_FRAMES = {"x264-params": "bframes=3:b-adapt=0:keyint=12:scenecut=0"}
OPEN_GOP = {"x264-params": B_FRAMES["x264-params"].replace("12", "14") + ":open-gop=1"}
KINDS = {
    "b-frames.mp4": ("libx264", B_FRAMES),
    "variable.mp4": ("libx264", B_FRAMES),
    "trimmed.mp4": ("libx264", B_FRAMES),
    "open-gop.mov": ("libx264", OPEN_GOP),
    "open-gop.mkv": ("libx264", OPEN_GOP),
    "h264.avi": ("libx264", B_FRAMES),
    "b-frames.avi": ("mpeg4", {"bf": "2", "g": "12"}),
    "plain.avi": ("mpeg4", {"g": "12"}),
    "variable.webm": ("libvpx-vp9", {"g": "12", "cpu-used": "8"}),
}


def encode(path, rotation=0):
    codec, options = KINDS[path.name]
    scene = noise((12, 80, 3)).repeat(4, 0).repeat(4, 1)
    steps = np.random.default_rng(0).integers(1, 5 if "variable" in path.name else 2, COUNT)
    times = steps.cumsum() - (6 if "trimmed" in path.name else 1)
    faststart = {"movflags": "faststart"} if path.suffix in (".mp4", ".mov") else {}
    with av.open(path, "w", container_options=faststart) as container:
        stream = container.add_stream(codec, 25, options, width=64, height=48)
        if rotation:
            stream.set_display_rotation(rotation)
        for index, time in enumerate(times):
            frame = av.VideoFrame.from_ndarray(scene[:, 2 * index :][:, :64].copy())
            frame.pts, frame.time_base = int(time), Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    with av.open(path) as container:
        return np.array([frame.to_ndarray(format="rgb24") for frame in container.decode()])


@pytest.mark.parametrize("name", KINDS)
def test_seeking_equals_decoding_in_order(tmp_path, name):
    frames = encode(tmp_path / name)
    image = read_image(tmp_path / name)
    assert (image.axes, image.plane_count) == ("T", len(frames))
    if "variable" not in name:
        assert image.frame_rate == pytest.approx(25)
    for index in range(0, len(frames), 3):
        fresh = read_image(tmp_path / name, plane=index)
        assert np.array_equal(fresh.pixels[...], frames[index]), index
    for index in np.random.default_rng(0).permutation(len(frames)):
        assert np.array_equal(image.select(plane=index).pixels[...], frames[index]), index
    assert_slices_equal(image.pixels, frames, trials=3)


def test_reading_in_order_decodes_once(tmp_path, monkeypatch):
    encode(tmp_path / "b-frames.mp4")
    starts, decode = [], video._decode_from
    monkeypatch.setattr(video, "_decode_from", lambda *args: starts.append(args) or decode(*args))
    image = read_image(tmp_path / "b-frames.mp4")
    for index in range(COUNT):
        frame = image.select(plane=index ^ 1)  # As two threads would ask.
        assert frame.pixels[:10].shape == frame.pixels[10:20].shape
    assert len(starts) == 1


def test_rotation_is_applied(tmp_path):
    frames = encode(tmp_path / "b-frames.mp4", rotation=90)
    shown = read_image(tmp_path / "b-frames.mp4", plane=20).pixels[...]
    assert np.array_equal(shown, np.rot90(frames[20]))


@pytest.mark.parametrize("name", ["b-frames.mp4", "plain.avi", "variable.webm"])
def test_a_cut_off_video_is_refused(tmp_path, name):
    path = tmp_path / name
    encode(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match=f"{name}.*cut off"):
        read_image(path)


@pytest.mark.parametrize(
    "syntax", ["ExplicitVRLittleEndian", "DeflatedExplicitVRLittleEndian", "RLELossless"]
)
def test_multi_frame_dicom(tmp_path, syntax):
    frames, data = noise((20, 8, 10, 3)), pydicom.Dataset()
    data.SOPClassUID, data.FrameTime = pydicom.uid.VideoEndoscopicImageStorage, 40
    data.set_pixel_data(frames, "RGB", 8)
    if syntax == "RLELossless":
        data.compress(pydicom.uid.RLELossless)
    data.file_meta.TransferSyntaxUID = getattr(pydicom.uid, syntax)
    data.save_as(tmp_path / "clip.dcm", enforce_file_format=True)
    image = read_image(tmp_path / "clip.dcm")
    assert (image.axes, image.frame_rate) == ("T", 25)
    for index in (15, 16, 2, 19):
        assert np.array_equal(image.select(plane=index).pixels[...], frames[index])
    assert_slices_equal(image.pixels, frames)


def test_a_title_in_a_windows_encoding_is_no_obstacle(tmp_path):
    path = tmp_path / "plain.avi"
    encode(path)
    assert b"Lavf" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Lavf", "Öso.".encode("cp1252")))
    assert read_image(path).plane_count == COUNT
