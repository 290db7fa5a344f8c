"""Every edit happens whole or not at all, whichever of its steps fails."""

import errno
import math
import os
import re
import shutil
import threading
import warnings
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import shapely
from PIL import Image

from napari_ocm_lbp.errors import InputError, Notice
from napari_ocm_lbp.files import writing
from napari_ocm_lbp.files.annotation import Mask, Region
from napari_ocm_lbp.study.editing import remove_class, rename_class
from napari_ocm_lbp.study.saving import STAGING, ChangedOnDiskError
from napari_ocm_lbp.study.study import Study
from napari_ocm_lbp.workbench.drafts import move_study

STROKES = Mask(np.uint8([[0, 1], [2, 2]]), ("tumor", "fat"), (4, 4), strokes=True)
OTHER_STROKES = Mask(np.uint8([[1, 1], [2, 0]]), ("tumor", "fat"), (4, 4), strokes=True)
EDITS = {
    "stroke": lambda study: study.store_annotation(0, OTHER_STROKES),
    "first stroke": lambda study: study.store_annotation(2, replace(STROKES, classes=("a", "b"))),
    "rename": lambda study: rename_class(study, "fat", "adipose"),
    "remove": lambda study: remove_class(study, "tumor"),
    "tables": lambda study: replace(
        study, rows=study.rows[1:], settings=replace(study.settings, block=60)
    ).save(),
    "save as": lambda study: move_study(study, study.folder.parent.parent / "mine"),
}


@pytest.fixture
def draft(tmp_path, monkeypatch):
    monkeypatch.setenv("OCM_LBP_DRAFTS", str(tmp_path / "disk" / "drafts"))
    monkeypatch.setattr(writing, "_WAITS", ())
    monkeypatch.setattr(os, "fsync", lambda _: None)
    folder = tmp_path / "disk" / "drafts" / "draft"
    folder.mkdir(parents=True)
    for name in "abc":
        Image.new("L", (8, 8)).save(folder / f"{name}.png")
    Study.open(folder).store_annotations({0: STROKES, 1: (Region(shapely.box(0, 0, 4, 4), "fat"),)})
    return folder


def reopened(disk):
    """The files of the study that the user would go on with, once every study has been opened."""
    found = {}
    for folder in (disk / "drafts" / "draft", disk / "mine"):
        with suppress(InputError), warnings.catch_warnings(action="ignore", category=Notice):
            Study.open(folder)
        if (folder / "study.csv").exists():
            found = {}
        elif found:
            assert not [path for path in folder.rglob("[!.]*") if is_shown(path)]
            continue
        for path in filter(is_shown, folder.rglob("*")):
            name = path.relative_to(disk).as_posix()
            found[re.sub(r"ocm-\w{8}", "", name)] = re.sub(rb"ocm-\w{8}", b"", path.read_bytes())
    return found


def is_shown(path):
    return path.is_file() and path.suffix != ".lock" and STAGING not in path.parts


def at_each_step(patch, act):
    """Call ``act`` before everything that changes a file or a folder."""

    def hook(name):
        real = getattr(os, name)

        def hooked(*arguments, **options):
            act()
            return real(*arguments, **options)

        patch.setattr(os, name, hooked)

    for name in ("rename", "replace", "unlink", "rmdir", "fsync"):
        hook(name)


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_a_kill_at_any_step_leaves_the_old_study_or_the_new(draft, tmp_path, monkeypatch, edit):
    disk, study, moments = tmp_path / "disk", Study.open(draft), []
    before = reopened(disk)
    with monkeypatch.context() as patch:
        at_each_step(patch, lambda: moments.append(shutil.copytree(disk, f"{disk}{len(moments)}")))
        edit(study)
    after = reopened(disk)
    outcomes = [reopened(Path(moment)) for moment in moments]
    committed = outcomes.index(after)
    assert before != after
    assert outcomes == [before] * committed + [after] * (len(outcomes) - committed)


@pytest.mark.parametrize("lasting", [False, True], ids=["once", "from then on"])
@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_an_error_at_any_step_changes_nothing(draft, tmp_path, monkeypatch, edit, lasting):
    disk, steps = tmp_path / "disk", []
    before, original = reopened(disk), shutil.copytree(disk, tmp_path / "original")

    def attempt(failing):
        """The edit's error, if it has one, and the study that it leaves."""
        study, message = Study.open(draft), ""
        steps.clear()

        def fill_the_disk():
            steps.append(len(steps))
            if steps[-1] == failing or (lasting and steps[-1] > failing):
                raise OSError(errno.ENOSPC, "No space left on device")

        with monkeypatch.context() as patch:
            at_each_step(patch, fill_the_disk)
            try:
                edit(study)
            except InputError as error:
                message = str(error)
        outcome = reopened(disk)
        if not message:
            shutil.rmtree(disk)
            shutil.copytree(original, disk)
        return message, outcome

    _, after = attempt(math.inf)
    attempts = [attempt(step) for step in list(steps)]
    assert before != after
    assert sum("No space left" in message for message, _ in attempts) >= 2
    for message, outcome in attempts:
        assert outcome == (before if message else after)
        assert STAGING not in message


def test_an_open_table_stops_only_the_edits_that_change_it(draft, monkeypatch):
    def replace_as_windows_does(source, target, real=os.replace):
        if Path(target).name == "study.csv":
            raise PermissionError(errno.EACCES, "Access is denied")
        real(source, target)

    monkeypatch.setattr(os, "replace", replace_as_windows_does)
    study, before = Study.open(draft), reopened(draft.parent.parent)
    with pytest.raises(InputError, match=r"study\.csv: is open in another program"):
        EDITS["first stroke"](study)
    assert not (draft / STAGING).exists()
    assert reopened(draft.parent.parent) == before
    assert EDITS["rename"](EDITS["stroke"](study)) == Study.open(draft) != study


@pytest.mark.filterwarnings("ignore:.*It has no role")
def test_two_writers_lose_no_edit_and_see_no_half_of_one(draft):
    names, saved = {"tumor": 0, "fat": 0}, []

    def rename_again_and_again(first):
        while names[first] < 6:
            study = Study.open(draft)
            saved.append(len(study.classes))
            old = f"{first} {names[first]}" if names[first] else first
            with suppress(ChangedOnDiskError):
                rename_class(study, old, f"{first} {names[first] + 1}")
                names[first] += 1

    threads = [threading.Thread(target=rename_again_and_again, args=[name]) for name in names]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert set(saved) == {2}
    assert [c.name for c in Study.open(draft).classes] == ["tumor 6", "fat 6"]


def test_a_journal_that_points_outside_the_study_is_refused(draft):
    (draft / STAGING).mkdir()
    change = '{"file": "../other.png", "number": 0, "new_hash": "", "existed": false}'
    (draft / STAGING / "journal.json").write_text(f'{{"changes": [{change}]}}')
    with pytest.raises(InputError, match="is damaged"):
        Study.open(draft)
