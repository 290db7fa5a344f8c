"""How far from its training a model lets features lie before they are unfamiliar."""

from collections.abc import Sequence
from dataclasses import replace

from napari_ocm_lbp.learning.batch import Batch
from napari_ocm_lbp.mapping.model import Model


def with_quick_bounds(model: Model, batches: Sequence[Batch]) -> Model:
    """Bounds from the batches alone."""
    farthest = max(model.familiarity.distance(batch.features[:50]).max() for batch in batches)
    return replace(model, cell_bound=5 * float(farthest), region_bound=5 * float(farthest))
