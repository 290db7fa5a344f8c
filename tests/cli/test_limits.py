"""Bad and oversized files, through the real command, in a process that may take only 1 GB."""

import json
import subprocess
import sys
import zipfile
import zlib

import numpy as np
import PIL.Image
import pytest
import tifffile

from napari_ocm_lbp import limits

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")

CAPPED = """
import json, os, resource, sys
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])  # Each thread reserves addresses.
resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))
from napari_ocm_lbp.cli.main import main
print(json.dumps([main(words) for words in json.loads(sys.argv[1])]))
"""


def write_claim(path, side):
    """A small, valid TIFF of ``side`` x ``side`` pixels."""
    tile, count = zlib.compress(bytes(4096**2)), (-(-side // 4096)) ** 2
    options = {"dtype": "u1", "tile": (4096, 4096), "compression": "zlib"}
    tifffile.imwrite(path, iter([tile] * count), shape=(side, side), **options)


def write_bad_files(folder, pixels, model_file):
    tifffile.imwrite(folder / "good.tif", pixels)
    PIL.Image.fromarray(pixels).save(folder / "good.png")
    for suffix in ("tif", "png"):
        (folder / f"cut.{suffix}").write_bytes((folder / f"good.{suffix}").read_bytes()[:50_000])
    (folder / "empty.tif").touch()
    (folder / "text.tif").write_text("image,label\n")
    write_claim(folder / "vast.tif", 102_400)
    write_claim(folder / "wide.tif", 45_000)
    (folder / "cut.ocmlbp").write_bytes(model_file.read_bytes()[:-100])
    (folder / "swollen.ocmlbp").write_bytes(model_file.read_bytes())
    with zipfile.ZipFile(folder / "swollen.ocmlbp", "a") as archive:
        with archive.open("zeros.npy", "w") as member:
            np.save(member, np.zeros(1))
        archive.getinfo("zeros.npy").file_size = limits.MODEL_BYTES + 1
    (folder / "study").mkdir()
    rows = (f"../good.tif,class {number}" for number in range(limits.CLASSES + 1))
    (folder / "study/study.csv").write_text("\n".join(["image,label", *rows]))


def test_each_gets_one_clear_line_under_a_memory_cap(tmp_path, pixels, model_file):
    write_bad_files(tmp_path, pixels[0], model_file)
    (tmp_path / "m.ocmlbp").write_bytes(model_file.read_bytes())
    operators = "+".join(f"lbp({p},{r})" for p in range(2, 15) for r in range(1, 11))
    causes = {
        "predict m.ocmlbp cut.tif --out o": ("cut.tif", "cut off"),
        "predict m.ocmlbp cut.png --out o": ("cut.png", "cut off"),
        "predict m.ocmlbp empty.tif --out o": ("empty.tif", "empty"),
        "features text.tif --out t.csv": ("text.tif", "not an image"),
        "predict m.ocmlbp vast.tif --out o": ("vast.tif", f"limit of {limits.PIXELS:,}"),
        "predict m.ocmlbp wide.tif --out o": ("wide.tif", f"limit of {limits.CELLS:,}"),
        "features wide.tif --stride 20 --out t.csv": ("wide.tif", f"limit of {limits.CELLS:,}"),
        f"features good.tif --features {operators} --out t.csv": (f"limit of {limits.OPERATORS}",),
        "train study --out new.ocmlbp": ("Classes", f"limit of {limits.CLASSES}"),
        "predict cut.ocmlbp good.tif --out o": ("cut.ocmlbp", "damaged"),
        "predict swollen.ocmlbp good.tif --out o": ("swollen", f"limit of {limits.MODEL_BYTES:,}"),
    }
    commands = [*map(str.split, causes), ["predict", "m.ocmlbp", "good.tif", "--out", "o"]]
    command = [sys.executable, "-c", CAPPED, json.dumps(commands)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    lines = done.stderr.splitlines()
    assert len(lines) == len(causes), done.stderr
    for line, words in zip(lines, causes.values(), strict=True):
        assert all(word in line for word in words), line
    assert json.loads(done.stdout.splitlines()[-1]) == [1] * len(causes) + [0]
