"""What the dock says of a map."""

from dataclasses import replace

from napari_ocm_lbp.workbench.map_text import verdict_text


def test_tumor_that_is_too_small_for_a_focus_is_explained(opened):
    assert "counts only above" not in verdict_text(opened.tissue)[1]
    # Pixels of 2 um, so this is 0.4 mm2, and more than the tumor's half of the image.
    headline, basis = verdict_text(replace(opened.tissue, min_focus=100_000))
    assert headline == "Benign"
    assert "No focus. The map shows tumor, but a patch counts only above 0.4 mm²" in basis
