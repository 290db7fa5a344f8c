"""Time heat maps of 1920 x 1080 video, decoding included, and watch memory over a long one."""

import argparse
import os
import tempfile
import time
from pathlib import Path

import av
import psutil
from tables import publish

import napari_ocm_lbp as ocm
from napari_ocm_lbp.features.feature_text import DEFAULT_FEATURES
from napari_ocm_lbp.mapping.video import map_video
from napari_ocm_lbp.synthetic.nbi import write_video
from napari_ocm_lbp.synthetic.studies import write_nbi_study

SHAPE, RATE, CLIP_FRAMES = (1080, 1920), 25, 100


def repeat(clip: Path, path: Path, times: int) -> None:
    """Loop a clip without encoding it again."""
    with av.open(clip) as source, av.open(path, "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        length = source.streams.video[0].duration
        for turn in range(times):
            with av.open(clip) as again:
                for packet in again.demux(video=0):
                    if packet.size:
                        packet.pts += turn * length
                        packet.dts += turn * length
                        packet.stream = stream
                        target.mux(packet)


def measure(model: ocm.Model, video: Path, frames: int) -> list[str]:
    """The cells of a row. Memory is the highest in the first and in the last quarter."""
    image, process = ocm.read_image(video), psutil.Process()
    list(map_video(model, image, frames=range(4)))
    start, cpu = time.perf_counter(), time.process_time()
    graded, memory = 0, []
    for result in map_video(model, image, frames=range(frames)):
        graded += result.tissue is not None and result.tissue.tumor_probability is not None
        memory.append(process.memory_info().rss / 1e6)
    rate, cpu = frames / (time.perf_counter() - start), (time.process_time() - cpu) / frames
    early, late = max(memory[: frames // 4]), max(memory[-frames // 4 :])
    speed = f"{rate:.1f}", f"{1000 * cpu:.0f} ms"
    return [f"{frames:,} ({graded:,} graded)", *speed, f"{early:.0f} MB, then {late:.0f} MB"]


def run(data: Path, scratch: Path, minutes: float) -> None:
    if not (data / "clip.mp4").exists():
        write_nbi_study(data, patients=2, frames=4, size=SHAPE)
        write_video(data / "clip.mp4", SHAPE, CLIP_FRAMES, fps=RATE)
    study, video, frames = ocm.Study.open(data), scratch / "long.mp4", round(minutes * 60 * RATE)
    repeat(data / "clip.mp4", video, max(3, -(-frames // CLIP_FRAMES)))
    rows = []
    for features, count in (("ish", frames), (DEFAULT_FEATURES, min(frames, 300))):
        cells = measure(ocm.train(study, features, "lda"), video, count)
        rows.append([f"`{features}`", *cells])
    header = ["Features", "Frames", "Frames a second", "CPU a frame", "Memory"]
    publish("video", header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder that keeps the synthetic clip")
    parser.add_argument("--minutes", type=float, default=10, help="the length of the video")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        os.environ["OCM_LBP_CACHE"] = str(scratch / "cache")
        run(arguments.data or scratch / "data", scratch, arguments.minutes)


if __name__ == "__main__":
    main()
