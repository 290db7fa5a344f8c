"""The scorer of C4.5 and of the random forest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.jit import kernel
from napari_ocm_lbp.learning.checked_arrays import CheckedArrays, require

LEAF = -1
_ROWS_IN_STEP = 16


@dataclass(frozen=True, eq=False)
class Trees:
    """Binary trees whose nodes are numbered so that a child follows its parent."""

    roots: Array
    tested: Array
    """Each node's column, or ``LEAF``."""
    thresholds: Array
    children: Array
    """(nodes, 2): for values up to the threshold, and above it. Unused in a leaf."""
    shares: Array
    """(leaves, classes), in the order of the nodes; all positive."""

    @property
    def width(self) -> int:
        return int(self.shares.shape[1])

    def scores(self, points: Array) -> Array:
        leaves = np.cumsum(self.tested == LEAF) - 1
        votes, nodes = np.zeros((len(points), self.width)), np.zeros(_ROWS_IN_STEP, np.uint64)
        _vote(
            np.ascontiguousarray(points, np.float32).ravel(),
            points.shape[1],
            *(self.roots, self.tested, self.thresholds, self.children.ravel(), leaves, self.shares),
            nodes,
            votes,
        )
        return np.asarray(np.log(votes))

    @classmethod
    def single(
        cls, tested: Array, thresholds: Array, children: Array, totals: Array, prior: float
    ) -> "Trees":
        """One tree from each node's class weights, to which ``prior`` is added."""
        leaves = tested < 0
        shares = totals[leaves] + prior
        return cls(
            np.zeros(1, np.int64),
            np.where(leaves, LEAF, tested).astype(np.int64),
            np.where(leaves, 0.0, thresholds),
            np.where(leaves[:, None], 0, children).astype(np.int64, order="C"),
            (shares / shares.sum(axis=1, keepdims=True)).astype(np.float32),
        )

    @classmethod
    def joined(cls, trees: Sequence["Trees"]) -> "Trees":
        """A forest of single trees."""
        roots = np.cumsum([0, *(len(tree.tested) for tree in trees[:-1])], dtype=np.int64)
        return cls(
            roots,
            np.concatenate([tree.tested for tree in trees]),
            np.concatenate([tree.thresholds for tree in trees]),
            np.concatenate([tree.children + root for tree, root in zip(trees, roots, strict=True)]),
            np.concatenate([tree.shares for tree in trees]),
        )

    @classmethod
    def load(cls, arrays: CheckedArrays, columns: int, classes: int) -> "Trees":
        tested = arrays.indices("tested", None, least=LEAF, below=columns)
        nodes, forks = len(tested), np.flatnonzero(tested != LEAF)
        roots = arrays.indices("roots", None, below=nodes)
        children = arrays.indices("children", nodes, 2, below=nodes)
        require((children[forks] > forks[:, None]).all(), "a tree has a loop")
        parents = np.bincount(np.concatenate([roots, children[forks].ravel()]), minlength=nodes)
        require((parents == 1).all(), "the nodes do not form trees")
        shares = arrays.numbers("shares", nodes - len(forks), classes, dtype=np.float32)
        require((shares > 0).all(), "'shares' is not positive")
        return cls(roots, tested, arrays.numbers("thresholds", nodes), children, shares)


@kernel
def _vote(
    values: Array,
    width: int,
    roots: Array,
    tested: Array,
    thresholds: Array,
    forks: Array,
    leaves: Array,
    shares: Array,
    nodes: Array,
    votes: Array,
) -> None:
    """Several rows walk down a tree in step, without a branch, so that their loads overlap.

    ``values`` are the rows, and ``forks`` the children, both flat. ``nodes`` is scratch space.
    """
    for first in range(0, len(votes), _ROWS_IN_STEP):
        count = min(_ROWS_IN_STEP, len(votes) - first)
        for root in roots:
            for row in range(count):
                nodes[row] = root
            walking = count
            while walking:
                walking = 0
                for row in range(count):
                    node = nodes[row]
                    column = tested[node]
                    value = values[np.uint64((first + row) * width + max(column, 0))]
                    child = forks[node + node + np.uint64(value > thresholds[node])]
                    nodes[row] = node if column == LEAF else np.uint64(child)
                    walking += column != LEAF
            for row in range(count):
                leaf = leaves[nodes[row]]
                for label in range(shares.shape[1]):
                    votes[first + row, label] += shares[leaf, label]
