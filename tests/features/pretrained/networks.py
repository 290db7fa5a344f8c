import json

import pytest

from napari_ocm_lbp.features.pretrained import weights


@pytest.fixture(scope="session")
def dinov2():
    """The real weights, which are downloaded once."""
    if not weights.has_libraries():
        pytest.skip("the extra deep is not installed")
    return weights.fetch()


def write_tiny_network(folder, seed=0):
    """A vision transformer of another kind, with random weights."""
    torch, transformers = map(pytest.importorskip, ("torch", "transformers"))
    torch.manual_seed(seed)
    sizes = {"hidden_size": 24, "intermediate_size": 24, "patch_size": 4, "image_size": 32}
    config = transformers.ViTConfig(num_hidden_layers=2, num_attention_heads=2, **sizes)
    transformers.ViTModel(config).save_pretrained(folder)
    normalization = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}
    (folder / weights.NORMALIZATION).write_text(json.dumps(normalization))
    return folder


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    return write_tiny_network(tmp_path_factory.mktemp("networks") / "tiny-vit")


@pytest.fixture
def tiny(tiny_folder):
    return weights.fetch(str(tiny_folder))
