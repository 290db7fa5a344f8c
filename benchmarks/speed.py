"""Time the operators beside scikit-image in one run, and write the table for the docs."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
import warnings

import numpy as np
from skimage.feature import local_binary_pattern
from tables import publish

import napari_ocm_lbp as ocm
from napari_ocm_lbp.synthetic.ocm import make_specimen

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


def seconds(work, repeats=3):
    """The best of a few runs, the first of which may compile."""
    times = []
    for _ in range(repeats):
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

    return seconds(work, repeats=1)


def speedup(work, target, own, other, pixels):
    return (
        work,
        f"{own / pixels * 1e9:.1f}",
        f"{other / pixels * 1e9:.0f}",
        f"{other / own:.1f}x",
        target,
    )


def against_scikit_image(image):
    deep = image.astype(np.uint16) * 256 + image.T
    floats = (deep / 65535).astype(np.float32)
    base = theirs([image])
    yield speedup("8-bit, one thread", "15x", ours(image), base, image.size)
    yield speedup("8-bit, two threads", "26x", ours(image, threads=2), base, image.size)
    yield speedup("16-bit, one thread", "7x", ours(deep), theirs([deep]), image.size)
    yield speedup("float32, one thread", "5x", ours(floats), theirs([floats]), image.size)
    patches = image[:4000, :2500].reshape(40, 100, 25, 100).swapaxes(1, 2).reshape(-1, 100, 100)
    own = seconds(lambda: ocm.TextureFeatures("integrated", threads=1).transform(patches))
    yield speedup(
        "1,000 patches of 100 x 100, one thread", "8x", own, theirs(patches), patches.size
    )


def single_operators(image):
    other = theirs([image], radii=(1, 1.5, 2, 2.5), method="nri_uniform")
    yield speedup("`ish`", "10x", ours(image, "ish"), other, image.size)
    forms = ["lbp({},3)", "albp({},3)", "lmbp({},3)", "ulbp({},3)", "ltp({},3,5)", "clbp({},3)"]
    for points in (8, 16, 24):
        plain = theirs([image], points, [3])
        for form in [*forms, "sblbp({},3)", "rblbp({},1,3)"]:
            other = theirs([image], points, [3], "nri_uniform") if "ulbp" in form else plain
            text = form.format(points)
            yield speedup(f"`{text}`", "10x", ours(image, text), other, image.size)


def peak_megabytes(image):
    tracemalloc.start()
    ocm.describe(image, threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def against_ourselves(image):
    base = ours(image)
    mask = np.random.default_rng(0).random(image.shape) > 1e-4
    yield "With a validity mask", f"{ours(image, mask=mask) / base:.2f} times the time", "1.3"
    for features, target in (("robust", "1.4"), ("robust+tone", "")):
        yield f"`{features}`", f"{ours(image, features) / base:.2f} times the time", target
    large = np.tile(image, (5, 2))
    yield "Ten times the pixels", f"{ours(large) / base:.1f} times the time", "11"
    sizes = [peak_megabytes(each) for each in (image, large, np.tile(large, (2, 2)))]
    memory = ", ".join(f"{size:.1f}" for size in sizes)
    yield "Working memory at 1, 10 and 40 times the pixels", f"{memory} MB", "flat"
    with tempfile.TemporaryDirectory() as empty:
        command, env = [sys.executable, "-c", START_UP], {**os.environ, "NUMBA_CACHE_DIR": empty}
        first, later = (subprocess.check_output(command, env=env).split() for _ in range(2))
    yield "First call ever, compiling included", f"{float(first[0]):.1f} s", "10 s"
    yield "First call in a later process", f"{float(later[0]):.1f} s", "1.5 s"
    yield "Other radii", f"{float(first[1]):.2f} s", "3 s"
    yield "Radii so long that they need wider sums", f"{float(first[2]):.1f} s", "3 s"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="of the synthetic specimen")
    seed = parser.parse_args().seed
    image = make_specimen((4000, 4000), seed).pixels
    header = "Work", "Ours, ns/px", "scikit-image, ns/px", "Speed-up", "Target"
    rows = list(against_scikit_image(image))
    whole = make_specimen((10_000, 10_000), seed).pixels
    rows.insert(
        2,
        speedup(
            "8-bit, 100 megapixels, two threads",
            "40x",
            ours(whole, threads=2),
            theirs([whole]),
            whole.size,
        ),
    )
    publish("speed", header, rows)
    publish("operators", header, single_operators(image[:2000]))
    publish("scaling", ("Work", "Measured", "Target, at most"), against_ourselves(image))


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Applying `local_binary_pattern` to floating")
    main()
