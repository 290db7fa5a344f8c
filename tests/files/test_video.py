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
    "h264.mts": ("libx264", B_FRAMES),
    "open-gop.m2ts": ("libx264", OPEN_GOP),
    "interlaced.ts": ("libx264", {**B_FRAMES, "flags": "+ildct+ilme"}),
    "b-frames.mpg": ("mpeg2video", {"bf": "2", "g": "12"}),
    "a.wmv": ("wmv2", {"g": "12"}),
    "a.flv": ("libx264", B_FRAMES),
}


def encode(path, rotation=0, mirror=False, pixel_aspect=1):
    codec, options = KINDS[path.name]
    scene = noise((12, 80, 3)).repeat(4, 0).repeat(4, 1)
    steps = np.random.default_rng(0).integers(1, 5 if "variable" in path.name else 2, COUNT)
    times = steps.cumsum() - (6 if "trimmed" in path.name else 1)
    faststart = {"movflags": "faststart"} if path.suffix in (".mp4", ".mov") else {}
    with av.open(path, "w", container_options=faststart) as container:
        stream = container.add_stream(codec, 25, options, width=64, height=48)
        if rotation or mirror:
            stream.set_display_rotation(rotation, hflip=mirror)
        stream.codec_context.sample_aspect_ratio = Fraction(pixel_aspect)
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
    if "interlaced" in name:
        frames = read_image(tmp_path / name).pixels[...]
    assert (image.axes, image.plane_count) == ("T", len(frames))
    if "variable" not in name:
        assert image.frame_rate == pytest.approx(25)
    for index in range(0, len(frames), 5):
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


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_rotation_and_mirroring_are_applied(tmp_path, turns, mirror):
    frames = encode(tmp_path / "b-frames.mp4", 90 * turns, mirror)
    shown = read_image(tmp_path / "b-frames.mp4", plane=20).pixels[...]
    turned = np.rot90(frames[20], turns)
    assert np.array_equal(shown, turned[:, ::-1] if mirror else turned)


@pytest.mark.parametrize("name", ["b-frames.mp4", "h264.mts"])
def test_oblong_pixels_are_stretched(tmp_path, name):
    frames = encode(tmp_path / name, pixel_aspect=2)
    shown = read_image(tmp_path / name, plane=0).pixels[...]
    assert shown.shape == (48, 128, 3)
    assert np.corrcoef(shown[:, ::2].ravel(), frames[0].ravel())[0, 1] > 0.85


def test_moving_fields_leave_no_comb(tmp_path):
    def bar(time):
        picture = np.zeros((64, 96), np.uint8)
        picture[:, 4 * time :][:, :20] = 200
        return picture

    options = {"qp": "5", "flags": "+ildct+ilme", "x264-params": "tff=1"}
    with av.open(tmp_path / "a.mts", "w") as container:
        stream = container.add_stream("libx264", 25, options, width=96, height=64)
        for time in range(0, 12, 2):
            woven = bar(time)
            woven[1::2] = bar(time + 1)[1::2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(woven, "gray")))
        container.mux(stream.encode())
    shown = read_image(tmp_path / "a.mts", channel="green").pixels[...].astype(int)
    for index in range(1, 5):
        assert (
            min(np.abs(shown[index] - bar(2 * index + field))[2:-2].max() for field in (0, 1)) < 20
        )


def test_a_recording_may_begin_between_key_frames(tmp_path):
    path = tmp_path / "h264.mts"
    frames, data = encode(path), path.read_bytes()
    path.write_bytes(data[len(data) // 188 // 3 * 188 :])
    late = read_image(path).pixels[...]
    assert len(late) in (24, 36)
    assert np.array_equal(late, frames[-len(late) :])


def test_a_video_inside_dicom(tmp_path):
    frames, data = encode(tmp_path / "h264.mts"), pydicom.Dataset()
    data.SOPClassUID = pydicom.uid.VideoEndoscopicImageStorage
    data.set_pixel_data(frames, "RGB", 8)
    data.file_meta.TransferSyntaxUID = pydicom.uid.MPEG4HP41
    data.PixelData = pydicom.encaps.encapsulate([(tmp_path / "h264.mts").read_bytes()])
    data.save_as(tmp_path / "clip.dcm", enforce_file_format=True)
    image = read_image(tmp_path / "clip.dcm")
    assert image.is_video
    assert_slices_equal(image.pixels, frames, trials=3)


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


@pytest.mark.parametrize(
    ("name", "codec", "colors"),
    [("a.mjpeg", "mjpeg", "yuvj420p"), ("a.h264", "libx264", "yuv420p")],
)
def test_a_bare_stream_opens_with_all_its_frames(tmp_path, name, codec, colors):
    levels = range(20, 220, 25)
    with av.open(tmp_path / name, "w") as container:
        stream = container.add_stream(codec, 25, width=64, height=48, pix_fmt=colors)
        for level in levels:
            frame = av.VideoFrame.from_ndarray(np.full((48, 64, 3), level, np.uint8))
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    video = read_image(tmp_path / name)
    assert video.is_video
    assert np.asarray(video).mean(axis=(1, 2, 3)) == pytest.approx(levels, abs=3)
