"""The outlines of the areas in a map, along the edges of the image's own pixels."""

import numpy as np
import shapely

from napari_ocm_lbp.arrays import Array, Shape


def cell_edges(cells: Shape, scale: tuple[float, float], image_shape: Shape) -> list[Array]:
    """The first pixel of each row of cells, and the image's end; then the same for columns.

    A pixel belongs to the cell that holds its center, as in a mask.
    """
    return [
        np.append(np.ceil(np.arange(count) * size - 0.5).clip(0, length), length).astype(int)
        for count, size, length in zip(cells, scale, image_shape, strict=True)
    ]


def outlines(
    values: Array, scale: tuple[float, float], image_shape: Shape
) -> dict[int, shapely.MultiPolygon]:
    """The area of each value above 0, with its holes. ``scale`` is image pixels per value."""
    rows, columns = cell_edges((values.shape[0], values.shape[1]), scale, image_shape)
    # Where the image was enlarged, a cell may hold no pixel's center.
    values = values[np.diff(rows) > 0][:, np.diff(columns) > 0]
    rows, columns = np.unique(rows), np.unique(columns)
    padded = np.pad(values, 1)
    y, x = np.nonzero(padded[1:, 1:-1] != padded[:-1, 1:-1])
    across = np.stack([columns[x], rows[y], columns[x + 1], rows[y]], axis=-1)
    y, x = np.nonzero(padded[1:-1, 1:] != padded[1:-1, :-1])
    down = np.stack([columns[x], rows[y], columns[x], rows[y + 1]], axis=-1)
    borders = shapely.linestrings(np.concatenate([across, down]).reshape(-1, 2, 2))
    faces = shapely.get_parts(shapely.polygonize(np.asarray(borders)))
    x, y = shapely.get_coordinates(shapely.point_on_surface(faces)).T
    inside = values[np.searchsorted(rows, y) - 1, np.searchsorted(columns, x) - 1]
    faces = shapely.simplify(faces, 0, preserve_topology=False)
    return {
        int(value): shapely.multipolygons(faces[inside == value])
        for value in np.unique(inside[inside > 0])
    }
