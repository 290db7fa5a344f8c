"""The manual's examples run, and its list of public names is the true one."""

import doctest
import re
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile

import napari_ocm_lbp as ocm
from napari_ocm_lbp.cli.main import main
from napari_ocm_lbp.synthetic.studies import write_ocm_study
from tests.plugin.conftest import user  # noqa: F401
from tests.workbench.specimens import write_image
from tests.workbench.test_annotation_import import write_mask

ROOT = Path(__file__).parents[1]
NEEDS_A_CLUSTER = ("dask_jobqueue", "--scheduler")

pytestmark = pytest.mark.filterwarnings("ignore::napari_ocm_lbp.errors.Notice")


def examples(page, language):
    blocks = re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
    return [block for block in blocks if not any(word in block for word in NEEDS_A_CLUSTER)]


def commands(page):
    lines = (line for block in examples(page, "console") for line in block.splitlines())
    # The demo has tests of its own, and its study is made below, smaller.
    return [shlex.split(line)[1:] for line in lines if re.match("ocm-lbp (?!demo)", line)]


PAGES = sorted((ROOT / "docs").glob("*.md"))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """All that the examples name."""
    folder = tmp_path_factory.mktemp("examples")
    study = write_ocm_study(folder / "demo/synthetic-ocm", 3, 700, strokes=True)
    for name in ("breast", "my-study"):
        shutil.copytree(study.folder, folder / name)
    write_ocm_study(folder / "other-hospital", 2, 700, seed=1)
    shutil.copytree(study.folder / "images", folder / "more-scans")
    shutil.copy(study.path_of(study.rows[0].image), folder / "scan.tif")
    tifffile.imwrite(folder / "stack.tif", [tifffile.imread(folder / "scan.tif")] * 2)
    metadata = {"axes": "ZCYX", "Channel": {"Name": ["OCM", "DAPI"]}}
    stack = np.zeros((5, 2, 64, 64), np.uint8)
    tifffile.imwrite(folder / "specimen.ome.tif", stack, metadata=metadata)
    write_image(folder / "frames/a.tif")
    write_mask(folder / "masks/a.png")
    (folder / "patients.csv").write_text("File,Case,Name,Diagnosis\na.tif,P1,X,B5\n")
    model = ocm.train(study)
    model.save(folder / "breast.ocmlbp")
    image = ocm.read_image(folder / "scan.tif")
    ocm.export_map(folder / "maps/scan-3fa81c07d2", image, model.predict(image), model)
    return folder


@pytest.fixture
def _among_the_files(files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "work"))


@pytest.mark.usefixtures("_among_the_files")
@pytest.mark.parametrize("page", [p for p in PAGES if examples(p, "python")], ids=lambda p: p.stem)
def test_python_examples_run(page, request):
    code, names = "\n".join(examples(page, "python")), {}
    if re.search(r"\bviewer\b", code):
        names["viewer"] = request.getfixturevalue("user").viewer
        names["viewer"].add_image(tifffile.imread("scan.tif"), name="specimen")
    exec(compile(code, str(page), "exec"), names)
    assert names["ocm"] is ocm


@pytest.mark.usefixtures("_among_the_files")
@pytest.mark.parametrize("page", [p for p in PAGES if commands(p)], ids=lambda p: p.stem)
def test_commands_run(page):
    for words in commands(page):
        assert main(words) == 0, words
        assert Path(words[words.index("--out") + 1]).exists()


def test_the_api_page_lists_exactly_the_public_names():
    tables = re.findall(
        r"^\| Name \|.*?\n\n", (ROOT / "docs/api.md").read_text("utf-8"), re.M | re.S
    )
    assert set(re.findall(r"^\| `(\w+)", "".join(tables), re.M)) == set(ocm.__all__)


def test_the_examples_in_docstrings_hold():
    for name in ("describe", "TextureFeatures"):
        failed, tried = doctest.testmod(sys.modules[getattr(ocm, name).__module__])
        assert tried
        assert not failed
