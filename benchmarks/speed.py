"""Time the operators beside scikit-image in one run, and write the table for the docs."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
import warnings

import numpy as np
from skimage import data
from skimage.feature import local_binary_pattern
from tables import publish

import napari_ocm_lbp as ocm
from napari_ocm_lbp.features.counting import count
from napari_ocm_lbp.features.feature_text import parse_features
from napari_ocm_lbp.features.grid import Windows
from napari_ocm_lbp.features.tiles import Source
from napari_ocm_lbp.synthetic.ocm import make_specimen
from napari_ocm_lbp.workers import computing_on

TABLES = "speed", "operators", "scaling"
AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+bmi,+bmi2,+f16c,+fma,+lzcnt,+movbe,+popcnt,+sse4.2",
}
RADII = (2, 4, 8, 16)
START_UP = """
import time, numpy
image, start = numpy.zeros((300, 300), "u1"), time.perf_counter()
import napari_ocm_lbp as ocm
for features in ("integrated", "lbp(8,5)+sblbp(8,7)", "rblbp(8,64,2)"):
    ocm.describe(image, features)
    print(time.perf_counter() - start)
    start = time.perf_counter()
"""


def seconds(work):
    """The best of three runs, the first of which may compile. The peer gets as many as we do."""
    times = []
    for _ in range(3):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def ours(image, features="integrated", threads=1, mask=None):
    return seconds(lambda: ocm.describe_blocks(image, features, threads=threads, mask=mask))


def theirs(images, points=8, radii=RADII, method="uniform"):
    def work():
        for image in images:
            for radius in radii:
                codes = local_binary_pattern(image, points, radius, method)
                np.bincount(codes.astype(np.intp).ravel())

    return seconds(work)


def speedup(work, own, other, pixels):
    return work, f"{own / pixels * 1e9:.1f}", f"{other / pixels * 1e9:.0f}", f"{other / own:.0f}x"


def depths(seed):
    """Each kind of pixel, as a name and an image."""
    image = make_specimen((2000, 2000), seed).pixels
    deep = image.astype(np.uint16) * 256 + image.T
    photograph = np.tile(data.camera(), (4, 4))
    return {
        "8-bit": image,
        "12 bits stored in 16": deep >> 4,
        "16-bit": deep,
        "float32": (deep / 65535).astype(np.float32),
        "float64": deep / 65535,
        "Photograph, 8-bit": photograph,
        "Photograph, 8 bits stored as float32": (photograph / 255).astype(np.float32),
    }


def print_depths(seed):
    print(json.dumps({name: (ours(each), theirs([each])) for name, each in depths(seed).items()}))


def by_depth(seed):
    """Numba chooses its instructions when it starts, so holding it to AVX2 takes a process."""
    command = [sys.executable, __file__, "--seed", str(seed), "--print-depths"]
    times = json.loads(subprocess.check_output(command, env=os.environ | AVX2))
    for name, image in depths(seed).items():
        yield speedup(name, *times[name], image.size)


def other_work(seed):
    whole = make_specimen((10_000, 10_000), seed).pixels
    # scikit-image's time grows with the pixels, so a tenth of them will do.
    other = 10 * theirs([whole[4500:5500]])
    yield speedup("100 megapixels, two threads", ours(whole, threads=2), other, whole.size)
    patches = whole[3000:7000, 4000:6500].reshape(40, 100, 25, 100).swapaxes(1, 2)
    patches = patches.reshape(-1, 100, 100)
    own = seconds(lambda: ocm.TextureFeatures("integrated", threads=1).transform(patches))
    yield speedup("1,000 patches of 100 x 100", own, theirs(patches), patches.size)


def single_operators(image):
    other = theirs([image], radii=(1, 1.5, 2, 2.5), method="nri_uniform")
    yield speedup("`ish`", ours(image, "ish"), other, image.size)
    forms = ["lbp({},3)", "albp({},3)", "lmbp({},3)", "ulbp({},3)", "ltp({},3,5)", "clbp({},3)"]
    for points in (8, 16, 24):
        plain = theirs([image], points, [3])
        for form in [*forms, "sblbp({},3)", "rblbp({},1,3)"]:
            other = theirs([image], points, [3], "nri_uniform") if "ulbp" in form else plain
            text = form.format(points)
            yield speedup(f"`{text}`", ours(image, text), other, image.size)


def peak_megabytes(image):
    tracemalloc.start()
    ocm.describe(image, threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def counting(image, features, side):
    grid = Windows(image.shape, side, side).grid
    with computing_on(1):
        return seconds(lambda: count(Source(image), parse_features(features), grid))


def against_ourselves(image):
    base = ours(image)
    mask = np.random.default_rng(0).random(image.shape) > 1e-4
    yield "With a validity mask", f"{ours(image, mask=mask) / base:.2f} times the time"
    for features in ("robust", "robust+tone"):
        yield f"`{features}`", f"{ours(image, features) / base:.2f} times the time"
    ratios = ", ".join(f"{counting(image, 'robust+tone', side) / base:.2f}" for side in (25, 16, 8))
    yield "`robust+tone` on cells of 25, 16 and 8 px", f"{ratios} times the time"
    large = np.tile(image, (5, 2))
    yield "Ten times the pixels", f"{ours(large) / base:.1f} times the time"
    sizes = [peak_megabytes(each) for each in (image, large, np.tile(large, (2, 2)))]
    memory = ", ".join(f"{size:.1f}" for size in sizes)
    yield "Working memory at 1, 10 and 40 times the pixels", f"{memory} MB"
    with tempfile.TemporaryDirectory() as empty:
        command, env = [sys.executable, "-c", START_UP], {**os.environ, "NUMBA_CACHE_DIR": empty}
        first, later = (subprocess.check_output(command, env=env).split() for _ in range(2))
    yield "First call ever, compiling included", f"{float(first[0]):.1f} s"
    yield "First call in a later process", f"{float(later[0]):.1f} s"
    yield "First call with two other operators", f"{float(first[1]):.2f} s"
    yield "First call with the longest rings", f"{float(first[2]):.1f} s"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="of the synthetic specimen")
    parser.add_argument("--table", choices=TABLES, help="write only this one")
    parser.add_argument("--print-depths", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.print_depths:
        print_depths(options.seed)
        return
    tables = [options.table] if options.table else TABLES
    image = make_specimen((4000, 4000), options.seed).pixels
    columns = "Ours, ns/px", "scikit-image, ns/px", "Speed-up"
    if "speed" in tables:
        publish("speed", ("Pixels", *columns), by_depth(options.seed))
    if "operators" in tables:
        rows = [*other_work(options.seed), *single_operators(image[1500:2000])]
        publish("operators", ("Work", *columns), rows)
    if "scaling" in tables:
        publish("scaling", ("Work", "Measured"), against_ourselves(image))


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Applying `local_binary_pattern` to floating")
    main()
