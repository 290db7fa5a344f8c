import numpy as np
import pytest
from scipy import ndimage

from napari_ocm_lbp.features.counting import count
from napari_ocm_lbp.features.families.network import Network
from napari_ocm_lbp.features.grid import Grid
from napari_ocm_lbp.features.pretrained import tokens, weights
from napari_ocm_lbp.features.pretrained.tokens import NetworkSpec, find_tokens, usual_levels
from napari_ocm_lbp.features.tiles import Source
from napari_ocm_lbp.workers import computing_on


def picture(shape, seed=0):
    smooth = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 2)
    return np.clip(128 + 40 * smooth / smooth.std(), 0, 255).astype(np.uint8)


def tokens_of(pixels, network, patch, *masks):
    source = Source(pixels, masks)
    found = find_tokens(source, NetworkSpec(network, patch, usual_levels([source])))
    return np.dstack([found.middle, found.last])


def cosines(first, second):
    lengths = np.linalg.norm(first, axis=-1) * np.linalg.norm(second, axis=-1)
    return (first * second).sum(-1) / lengths


@pytest.fixture
def runs(tiny, tmp_path, monkeypatch):
    """The pictures that the network is run on, from an empty cache."""
    from napari_ocm_lbp.features.pretrained.inference import Transformer

    monkeypatch.setenv("OCM_LBP_CACHE", str(tmp_path))
    pictures, run = [], Transformer.tokens
    monkeypatch.setattr(Transformer, "tokens", lambda self, p: pictures.append(p) or run(self, p))
    return pictures


def test_tokens_are_those_of_a_plain_call_of_transformers(dinov2):
    import torch
    from transformers import AutoModel

    pixels = picture((112, 140, 3))
    scaled = (pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    with torch.inference_mode():
        states = AutoModel.from_pretrained(weights.locate(dinov2))(
            torch.tensor(scaled).float().permute(2, 0, 1)[None], output_hidden_states=True
        ).hidden_states
    for found, layer in zip(np.split(tokens_of(pixels, dinov2, 14), 2, -1), (6, 12), strict=True):
        expected = torch.nn.functional.layer_norm(states[layer][0, 1:], [384]).numpy()
        assert cosines(found.reshape(-1, 384), expected).mean() > 0.995


def test_tiles_leave_no_seam(dinov2):
    found = tokens_of(picture((32, 640)), dinov2, 8)
    steps = np.linalg.norm(np.diff(found, axis=1), axis=-1).mean(axis=0)[3:-3]
    assert found.shape[1] > 2 * tokens.TILE_PATCHES
    assert steps.max() < 1.4 * np.median(steps)


@pytest.mark.parametrize(
    "convert",
    [
        lambda gray: np.dstack([gray] * 3),
        lambda gray: gray.astype(">u2") * 257,
        lambda gray: gray.astype(np.uint16) * 16,
        lambda gray: gray / 255,
        lambda gray: gray.astype(np.float32),
    ],
)
def test_every_pixel_type_shows_the_same_picture(tiny, convert):
    gray = picture((60, 70))
    assert cosines(tokens_of(convert(gray), tiny, 8), tokens_of(gray, tiny, 8)).min() > 0.995


def test_decibels_are_stretched():
    decibels = picture((60, 70)) / 4 - 80
    np.testing.assert_allclose(
        usual_levels([Source(decibels)]), [decibels.min(), decibels.max()], atol=5
    )


def test_excluded_pixels_have_no_effect(tiny):
    pixels, valid = picture((100, 500)) / 255, picture((100, 500), seed=1) > 90
    valid[:, :300] = False
    expected = tokens_of(pixels, tiny, 8, valid)
    np.testing.assert_array_equal(tokens_of(np.where(valid, pixels, 1e6), tiny, 8, valid), expected)
    np.testing.assert_array_equal(tokens_of(np.where(valid, pixels, np.nan), tiny, 8), expected)


def test_only_the_tiles_that_changed_are_run_again(runs, tiny_folder):
    tiny, pixels = weights.fetch(str(tiny_folder)), picture((40, 640))
    valid = np.ones(pixels.shape, bool)
    first = tokens_of(pixels, tiny, 8)
    np.testing.assert_array_equal(tokens_of(pixels, tiny, 8), first)
    assert len(runs) == 3
    valid[:5, :5] = False
    tokens_of(pixels, tiny, 8, valid)
    assert len(runs) == 4
    with tokens.only_if_quick(), pytest.raises(tokens.NetworkWouldBeSlowError):
        tokens_of(picture((40, 2000)), tiny, 8)


def test_a_very_large_image_keeps_the_means_of_its_tokens(tiny, monkeypatch):
    pixels = picture((64, 640))
    whole = tokens_of(pixels, tiny, 8)
    monkeypatch.setattr(tokens, "_MOST_ENTRIES", 200)
    expected = whole.reshape(4, 2, 40, 2, -1).mean(axis=(1, 3))
    np.testing.assert_allclose(tokens_of(pixels, tiny, 8), expected, atol=3e-3)


def test_threads_and_a_cluster_agree(tiny_folder, tmp_path, monkeypatch):
    from distributed import Client

    pixels, found = picture((40, 640)), []
    with Client(processes=False, n_workers=1, dashboard_address=None) as client:
        for number, route in enumerate([(1, None), (2, None), (1, client)]):
            monkeypatch.setenv("OCM_LBP_CACHE", str(tmp_path / str(number)))
            with computing_on(*route):
                found.append(tokens_of(pixels, weights.fetch(str(tiny_folder)), 8, pixels > 60))
    assert min(cosines(each, found[0]).min() for each in found) > 0.999


@pytest.mark.parametrize("seed", range(3))
def test_cells_and_regions_are_described_by_their_pixels_tokens(tiny, seed):
    rng = np.random.default_rng(seed)
    source = Source(picture(rng.integers(50, 90, 2), seed))
    family = Network(NetworkSpec(tiny, 8, (0, 255)))
    found = find_tokens(source, family.spec)
    ys, xs = (
        ((np.arange(n) + 0.5) / s).astype(int)
        for n, s in zip(source.shape, found.step, strict=True)
    )
    by_pixel, grid = (
        np.dstack([found.middle, found.last])[np.ix_(ys, xs)],
        Grid((3, 20, 47), (5, 31, 50)),
    )
    for region in (None, rng.random((44, 45)) > 0.5):
        found = family.columns(count(source, [family], grid, region).of[family])[1, 1]
        own = by_pixel[20:47, 31:50][... if region is None else region[17:, 26:]]
        middle, last = np.split(own.reshape(-1, 48), 2, axis=1)
        expected = middle.mean(0), middle.std(0), last.mean(0)
        np.testing.assert_allclose(found.reshape(3, -1)[:, :24], expected, atol=1e-3)
