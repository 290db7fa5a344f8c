"""Groups that grow by joining, for kernels that find connected areas."""

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.jit import kernel


@kernel
def root_of(parents: Array, member: int) -> int:
    """The member that stands for the group; a root is its own parent. Shortens the path to it."""
    while parents[member] != member:
        parents[member] = parents[parents[member]]
        member = parents[member]
    return member
