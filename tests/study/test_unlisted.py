from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from napari_ocm_lbp.errors import Notice
from napari_ocm_lbp.files.annotation import Mask
from napari_ocm_lbp.study.editing import dismiss_unlisted, restore_unlisted
from napari_ocm_lbp.study.rows import Row
from napari_ocm_lbp.study.study import Study
from napari_ocm_lbp.study.unlisted import INDEX

STROKES = Mask(np.uint8([[0, 1], [2, 2]]), ("tumor", "fat"), (4, 4), strokes=True)
OLD_TABLE = "image,specimen,plane\na/scan.png,A,\nb/scan.png,B,\nstack.png,C,0\n"


@pytest.fixture
def painted(tmp_path):
    """A study that was painted, and gained a plane and an image, while its table was open."""
    for name in ("a/scan.png", "b/scan.png", "stack.png", "late.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.new("L", (8, 8)).save(tmp_path / name)
    (tmp_path / "study.csv").write_text(OLD_TABLE)
    study = Study.open(tmp_path)
    study = replace(study, rows=(*study.rows, Row("stack.png", "C", plane=4), Row("late.png", "D")))
    return study.store_annotations(dict.fromkeys([1, 2, 3, 4], STROKES))


def after_the_old_table_is_saved(study):
    (study.folder / "study.csv").write_text(OLD_TABLE)
    with pytest.warns(Notice, match=study.rows[2].annotation):
        return Study.open(study.folder)


def test_strokes_go_back_to_their_rows_even_after_later_saves(painted):
    restore_unlisted(after_the_old_table_is_saved(painted).save())
    rows = Study.open(painted.folder, check_files=False).rows
    assert rows == (*painted.rows[:4], replace(painted.rows[4], specimen=None))


def test_without_an_index_only_unmistakable_names_are_restored(painted):
    (painted.folder / INDEX).unlink()
    study = restore_unlisted(after_the_old_table_is_saved(painted))
    assert study.rows[2:] == painted.rows[2:4]
    left = {painted.rows[1].annotation, painted.rows[4].annotation}
    assert {lost.file for lost in study.unlisted()} == left
    assert dismiss_unlisted(study).unlisted() == []
    assert all(study.path_of(file).exists() for file in left)


def test_restoring_keeps_newer_strokes_too(painted):
    study = after_the_old_table_is_saved(painted).store_annotation(1, STROKES)
    files = [row.annotation for row in restore_unlisted(study).rows if row.specimen == "B"]
    assert files == [study.rows[1].annotation, painted.rows[1].annotation]


def test_what_was_let_go_on_purpose_is_not_offered(painted):
    study = replace(painted, rows=painted.rows[:3]).save().store_annotation(1, ())
    assert study.unlisted() == []


def test_saving_an_older_copy_in_a_script_loses_nothing(painted):
    painted.store_annotation(0, STROKES)
    assert [lost.row.image for lost in painted.save().unlisted()] == ["a/scan.png"]
