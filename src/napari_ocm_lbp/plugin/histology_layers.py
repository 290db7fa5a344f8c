"""The H&E image beside the specimen, and the clicks that align it."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.plugin.brush import ANNOTATIONS
from napari_ocm_lbp.plugin.layer_set import LayerSet
from napari_ocm_lbp.plugin.map_layers import GUIDE_COLOR, show_lines
from napari_ocm_lbp.plugin.placement import Placement
from napari_ocm_lbp.workbench.histology import Alignment, save_histology, save_pairs
from napari_ocm_lbp.workbench.session import Session

HISTOLOGY, HISTOLOGY_MARKS, SPECIMEN_MARKS = "H&E", "H&E points", "Specimen points"


class HistologyLayers:
    """Uses napari's grid, whose two halves share one camera."""

    def __init__(self, session: Session, layers: LayerSet) -> None:
        self._session, self._layers = session, layers
        self.is_wanted = False
        self.is_aligning = False
        self.alignment: Alignment | None = None
        self._first: Array | None = None
        self._asked: object = None
        self._picture: object = None
        self._drawn: object = None
        self._has_grid = False

    @property
    def prompt(self) -> str:
        view, alignment = self._session.view, self.alignment
        if not (view and alignment):
            return ""
        if self.is_aligning:
            number = len(alignment.pairs) + 1
            if self._first is None:
                more = " Or press Done." if alignment.is_aligned else ""
                return f"Pair {number}: click a landmark in the specimen, on the left.{more}"
            return f"Pair {number}: click the same place in the H&E image, on the right."
        if not alignment.is_aligned:
            return "Not aligned yet. That takes three point pairs, spread over the specimen."
        text = f"Aligned by {len(alignment.pairs)} point pairs"
        if len(alignment.pairs) > 3:  # Three always fit exactly.
            text += f", to within {alignment.misfit(view.image.shape):.0f} px"
        return f"{text}."

    def choose(self, path: str | Path) -> None:
        """Give the image on show this H&E image."""
        index, self.is_wanted = self._session.join(), True
        self._session.document.commit(partial(save_histology, index=index, path=Path(path)))

    def set_pairs(self, pairs: Array) -> None:
        """Save (pairs, 2, 2) pixels: (y, x) in the specimen, then in the H&E image."""
        index = self._session.join()
        self._first = None
        if self.alignment:
            self.alignment = replace(self.alignment, pairs=pairs)
        self._session.document.commit(partial(save_pairs, index=index, pairs=pairs))

    def click(self, place: Placement, world: Any) -> None:
        """Take the next point of a pair."""
        view, alignment = self._session.view, self.alignment
        if view and alignment:
            pixel = np.array(place.to_pixel(world)) - 0.5
            if self._first is None:
                self._first = pixel
            else:
                second = np.linalg.solve(alignment.to_specimen(view.image.shape), [*pixel, 1])[:2]
                self.set_pairs(np.concatenate([alignment.pairs, [[self._first, second]]]))

    def follow(self, place: Placement | None) -> None:
        view, study = self._session.view, self._session.study
        row = view.row if view and place and self.is_wanted and view.row.histology else None
        if (asked := row and (row.image, row.plane, row.histology)) != self._asked:
            self._asked, self.alignment, self.is_aligning = asked, None, False
            self._session.jobs.cancel("histology")
            if row:
                load = partial(Alignment.load, study, row)
                keep = partial(setattr, self, "alignment")
                self._session.jobs.submit("histology", "Opening the H&E image", load, keep)
        self._first = self._first if self.is_aligning else None
        if row and self.alignment is None and self._session.jobs.is_busy("histology"):
            if (layer := self._layers.get(HISTOLOGY)) is not None:
                layer.opacity = 0  # It is another specimen's.
        elif self.alignment is None or place is None or view is None:
            self._layers.remove(HISTOLOGY, HISTOLOGY_MARKS, SPECIMEN_MARKS)
            self._drawn = None
        elif (
            state := (self.alignment, place, self.is_aligning, self._first is None)
        ) != self._drawn:
            self._drawn = state
            self._draw(self.alignment, place, view.image.shape, view.plane)
        self.arrange()

    def arrange(self) -> None:
        """The H&E image and its points go at the bottom, which the grid puts on the right."""
        viewer = self._layers.viewer
        ours = self._layers.present(HISTOLOGY, HISTOLOGY_MARKS)
        for index, layer in enumerate(ours):
            self._layers.move(layer, index)
        grid, others = viewer.canvas.grid, len(viewer.layers) - len(ours)
        if ours and others > 1:
            grid.update({"shape": (1, 2), "stride": -others, "enabled": True})
        elif self._has_grid:
            grid.update({"enabled": False, "shape": (-1, -1), "stride": 1})
        if self._has_grid != grid.enabled and (ours or self._has_grid):
            self._has_grid = grid.enabled
            specimen = self._layers.get(ANNOTATIONS)
            viewer.fit_to_view(layers=None if specimen is None else [specimen])

    def _draw(self, alignment: Alignment, place: Placement, shape: Any, plane: int) -> None:
        matrix, picture = alignment.to_specimen(shape), alignment.picture
        to_world = place.plane_matrix @ matrix
        layer = self._layers.get(HISTOLOGY)
        if layer is not None and self._picture is picture:
            layer.affine = to_world
        else:
            units = [place.units[axis] for axis in place.yx]
            layer = self._layers.put_picture(
                HISTOLOGY, picture, HISTOLOGY, {"affine": to_world, "units": units}
            )
            self._picture, layer.opacity = picture, 1
        if not self.is_aligning:
            self._layers.remove(HISTOLOGY_MARKS, SPECIMEN_MARKS)
            return
        own = [*alignment.pairs[:, 0], *([] if self._first is None else [self._first])]
        moved = alignment.pairs[:, 1] @ matrix[:2, :2].T + matrix[:2, 2]
        for role, points in ((HISTOLOGY_MARKS, moved), (SPECIMEN_MARKS, own)):
            crosses = _crosses(np.reshape(points, (-1, 2)) + 0.5, max(shape) / 50)
            show_lines(self._layers, role, place, crosses, plane, GUIDE_COLOR)


def _crosses(points: Array, arm: float) -> Array:
    steps = np.broadcast_to(arm * np.eye(2), (len(points), 2, 2))
    return np.stack([points[:, None] - steps, 2 * steps], axis=2).reshape(-1, 2, 2)
