"""C4.5 and information gain against Weka, where it is installed."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from napari_ocm_lbp.learning.algorithms import c45
from napari_ocm_lbp.learning.pool import Pool
from napari_ocm_lbp.learning.selection import information_gain

from .clouds import clouds

JAR = Path(os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar"))

pytestmark = pytest.mark.skipif(
    not (shutil.which("java") and JAR.is_file()), reason="needs Java, and Weka at WEKA_JAR"
)


def write_arff(path, points, labels, classes):
    lines = ["@relation samples", *(f"@attribute a{i} numeric" for i in range(points.shape[1]))]
    lines += [f"@attribute class {{{','.join(map(str, range(classes)))}}}", "@data"]
    lines += [",".join(map(str, [*row, k])) for row, k in zip(points.tolist(), labels, strict=True)]
    path.write_text("\n".join(lines))
    return path


def weka(name, *arguments):
    command = ["java", "-cp", JAR, f"weka.{name}", *arguments]
    return subprocess.run(
        list(map(str, command)), check=True, capture_output=True, text=True
    ).stdout


def j48_predictions(folder, samples, points, leaf=2, confidence=0.25):
    classes = samples.labels.max() + 1
    train = write_arff(folder / "train.arff", samples.points, samples.labels, classes)
    test = write_arff(folder / "test.arff", points, [0] * len(points), classes)
    options = ["-t", train, "-T", test, "-p", 0, "-M", leaf, "-C", confidence]
    found = re.findall(r"\d+ +1:0 +\d+:(\d+)", weka("classifiers.trees.J48", *options))
    return np.array(found, int)


@pytest.mark.parametrize(
    ("classes", "leaf", "confidence", "seed"), [(2, 2, 0.25, 0), (4, 2, 0.25, 1), (5, 5, 0.1, 2)]
)
def test_c45_predicts_like_j48(tmp_path, classes, leaf, confidence, seed):
    pool = Pool.of(clouds((60,) * classes, apart=1.3, seed=seed), classes)
    points = np.random.default_rng(seed).normal(size=(1500, 6)).astype(np.float32)
    tree = c45.train(pool, {"leaf": leaf, "confidence": confidence}, 0)
    expected = j48_predictions(
        tmp_path, pool.standardized(c45.MOST_SAMPLES, 0), points, leaf, confidence
    )
    assert len(tree.shares) > 10
    assert (tree.scores(points).argmax(axis=1) == expected).all()


def test_information_gain_is_wekas(tmp_path):
    batches = clouds((50,) * 4, apart=2, look=0.5)
    samples = Pool.of(batches, 4).standardized(10_000, 0)
    path = write_arff(tmp_path / "train.arff", samples.points, samples.labels, 4)
    ranking = weka("attributeSelection.InfoGainAttributeEval", "-i", path)
    expected = {int(i): float(gain) for gain, i in re.findall(r"([\d.]+) +\d+ a(\d+)", ranking)}
    np.testing.assert_allclose(
        information_gain(batches, 4), [expected[i] for i in range(6)], atol=1e-3
    )
