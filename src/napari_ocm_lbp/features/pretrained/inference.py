"""Run a vision transformer, through transformers and PyTorch. Importing this is slow."""

import inspect
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.errors import reading_from
from napari_ocm_lbp.features.pretrained.weights import NORMALIZATION, Weights, locate, read_json
from napari_ocm_lbp.workers import thread_count

_BY_HEAD = "napari_ocm_lbp_by_head"
_loading = threading.Lock()


@dataclass(frozen=True, eq=False)
class Transformer:
    """A loaded network, and how it expects its pixels."""

    module: Any
    mean: Array
    deviation: Array

    def tokens(self, picture: Array) -> Array:
        """(rows, cols, 2 x width) for (Y, X, 3) pixels from 0 to 1 in whole patches.

        Each holds the middle layer, which knows texture, and the last, which knows objects.
        """
        module, side = self.module, self.module.config.patch_size
        rows, columns = picture.shape[0] // side, picture.shape[1] // side
        pixels = torch.from_numpy((picture - self.mean) / self.deviation).permute(2, 0, 1)[None]
        options = {"output_hidden_states": True}
        if "interpolate_pos_encoding" in inspect.signature(module.forward).parameters:
            options["interpolate_pos_encoding"] = True
        threads = torch.get_num_threads()
        torch.set_num_threads(thread_count())
        try:
            with torch.inference_mode():
                states = module(pixels.to(module.device, module.dtype), **options).hidden_states
                # The class token and any registers come before the patches.
                layers = torch.stack([states[len(states) // 2][0], states[-1][0]], 1).float()
                layers = torch.nn.functional.layer_norm(
                    layers[-rows * columns :], layers.shape[-1:]
                )
        finally:
            torch.set_num_threads(threads)
        return np.asarray(layers.cpu().numpy().reshape(rows, columns, -1))


def load(weights: Weights) -> Transformer:
    """The network with these weights, which is loaded once."""
    with _loading:
        return _load(locate(weights), weights)


@lru_cache(maxsize=1)
def _load(folder: Path, _weights: Weights) -> Transformer:
    device, dtype, attention = _hardware()
    transformers.AttentionInterface.register(_BY_HEAD, _attend_by_head)
    with _quietly(), reading_from(folder):
        module = transformers.AutoModel.from_pretrained(
            folder,
            use_safetensors=True,
            trust_remote_code=False,
            local_files_only=True,
            dtype=dtype,
            attn_implementation=attention,
        )
        normalization = read_json(folder / NORMALIZATION)
        mean, deviation = (np.float32(normalization[k]) for k in ("image_mean", "image_std"))
    module = getattr(module, "vision_model", module).to(device).eval()
    return Transformer(module, np.asarray(mean), np.asarray(deviation))


@contextmanager
def _quietly() -> Iterator[None]:
    """Without transformers' progress bar, and its list of the heads that we do not use."""
    logging = transformers.logging
    verbosity, had_bar = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bar:
            logging.enable_progress_bar()


def _hardware() -> tuple[str, torch.dtype, str]:
    """The device, the quickest precision there, and the quickest attention for it."""
    if torch.cuda.is_available():
        return "cuda", torch.float32, "sdpa"
    if torch.backends.mps.is_available():
        return "mps", torch.float32, "sdpa"
    if torch.cpu.get_capabilities().get("avx512_bf16"):
        return "cpu", torch.bfloat16, _BY_HEAD
    return "cpu", torch.float32, "sdpa"


def _attend_by_head(
    _module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None = None,
    *,
    scaling: float,
    **_options: Any,
) -> tuple[torch.Tensor, None]:
    """Plain attention. One head's matrix fits the cache, and PyTorch's fused bfloat16 is slower."""
    heads = zip((query * scaling).unbind(1), key.unbind(1), value.unbind(1), strict=True)
    return torch.stack([torch.softmax(q @ k.mT, -1) @ v for q, k, v in heads], 2), None
