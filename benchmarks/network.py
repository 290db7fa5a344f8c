"""Time the pretrained network, and score it on labelled studies. It needs the extra ``deep``."""

import argparse
import os
import resource
import shutil
import statistics
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from accuracy import STUDIES, protocol_for
from maps import score_real
from tables import publish
from workbench import Window

import napari_ocm_lbp as ocm
from napari_ocm_lbp.errors import Notice
from napari_ocm_lbp.features.pretrained.weights import fetch, locate
from napari_ocm_lbp.synthetic.studies import write_nbi_study, write_ocm_study
from napari_ocm_lbp.workers import computing_on, thread_count

SIDE, FRAME = 10_000, (1080, 1920)
FEATURES = ("auto", "network", "deep")


def seconds(work) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def inference(_options) -> None:
    """One tile, beside a plain call of transformers on the same pixels."""
    import torch
    from skimage.data import immunohistochemistry
    from transformers import AutoModel

    from napari_ocm_lbp.features.pretrained.inference import load

    picture, ours = immunohistochemistry()[:448, :448] / np.float32(255), load(weights := fetch())
    pixels = torch.from_numpy((picture - ours.mean) / ours.deviation).permute(2, 0, 1)[None]

    def plain(**options):
        module = AutoModel.from_pretrained(locate(weights), **options)

        @torch.inference_mode()
        def run():
            states = module(pixels.to(module.dtype), output_hidden_states=True).hidden_states
            return torch.nn.functional.layer_norm(states[-1][0, 1:].float(), [384]).numpy()

        return run

    routes = {
        "Plain `transformers`, float32": plain(),
        "Plain `transformers`, bfloat16": plain(dtype=torch.bfloat16),
        "Ours": lambda: ours.tokens(picture)[..., 384:].reshape(-1, 384),
    }
    torch.set_num_threads(thread_count())
    rows, expected, usual = [], None, None
    for name, run in routes.items():
        tokens, taken = run(), min(seconds(run) for _ in range(5))
        if expected is None:
            expected, usual = tokens, taken
        cosine = np.mean(tokens * expected)  # Each has a mean square of 1.
        rows.append((name, f"{taken:.2f} s", f"{usual / taken:.1f}x", f"{cosine:.4f}"))
    header = "448 x 448 px", "Time", "Speed", "Mean cosine with the first row"
    publish("network-inference", header, rows)
    with computing_on(1):
        alone = ours.tokens(picture)
    print("Largest difference, one thread against all:", abs(alone - ours.tokens(picture)).max())


def specimen(options) -> None:
    """The dock on a synthetic specimen, from an empty cache and before PyTorch is loaded."""
    folder = options.data / "specimen"
    if not folder.exists():
        with ProcessPoolExecutor(1) as pool:  # Its memory is not the dock's.
            pool.submit(write_ocm_study, folder, 1, SIDE, strokes=True).result()
    fetch()
    window, study = Window(), shutil.copytree(folder, options.scratch / "study")
    window.open_dock()

    def measure(name: str, action, first_stroke: int) -> tuple[str, ...]:
        shown = window.timed(action)
        strokes = [window.stroke(1 + k % 5, first_stroke + k) for k in range(4)]
        excluding = window.stroke(255, first_stroke + 4)
        times = f"{shown:.1f} s", f"{statistics.median(strokes):.2f} s", f"{excluding:.1f} s"
        return name, *times, f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB"

    rows = [
        measure("Open the study", lambda: window.session.open_study(study), 0),
        measure("Then tick the network", window.session.use_network, 5),
    ]
    header = "", "Until the map", "A stroke", "An Exclude stroke", "Peak memory"
    publish("network-specimen", header, rows)
    window.viewer.close()


def frame(options) -> None:
    """Synthetic NBI frames of 1920 x 1080 px that the network has not seen."""
    folder = options.data / "frames"
    if not folder.exists():
        write_nbi_study(folder, patients=2, frames=4, size=FRAME)
    study, rows = ocm.Study.open(folder), []
    frames = [study.image(row).pixels[:, :][::-1].copy() for row in study.rows]
    for features in ("robust", "deep"):
        model = ocm.train(study, features)
        times = [seconds(lambda f=f, m=model: m.predict(f).labels) for f in frames]
        rows.append((f"`{features}`", f"{statistics.median(times):.2f} s"))
    publish("network-frame", ("Features", "Grade and map of one frame"), rows)


def maps(options) -> None:
    folders, rows = sorted(path.parent for path in options.data.glob("*/truth.csv")), []
    for features in FEATURES:
        scores = [score_real(folder, "fine", features) for folder in folders]
        pairs = (f"{painted:.1f} / {new:.1f}" for painted, new in [*scores, np.mean(scores, 0)])
        rows.append([f"`{features}`", *pairs])
    publish("network-maps", ["Features", *(folder.name for folder in folders), "Mean"], rows)


def accuracy(options) -> None:
    table = []
    for name in STUDIES:
        pairs = [(features, "auto") for features in FEATURES]
        protocol = protocol_for(ocm.Study.open(options.data / name), pairs, options.rounds)
        table.append([100 * protocol.run(each).balanced_accuracy for each in protocol.choices])
        print(name, np.round(table[-1], 1), flush=True)
    rows = [
        (f"`{name}`", *(f"{score:.1f}" for score in (*scores, np.mean(scores))))
        for name, scores in zip(FEATURES, np.transpose(table), strict=True)
    ]
    publish("network-accuracy", ("Features", *STUDIES, "Mean"), rows)


def main() -> None:
    parts = {part.__name__: part for part in (inference, specimen, frame, maps, accuracy)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--data", type=Path, help="the labelled studies, or where samples are kept")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        options.scratch = Path(name)
        options.data = options.data or options.scratch
        if options.part not in ("maps", "accuracy"):
            for variable in ("OCM_LBP_CACHE", "OCM_LBP_DRAFTS"):
                os.environ[variable] = str(options.scratch / variable)
        parts[options.part](options)


if __name__ == "__main__":
    warnings.simplefilter("ignore", Notice)
    main()
