from dataclasses import replace

from napari_ocm_lbp.workbench.guidance import next_step
from napari_ocm_lbp.workbench.last_validation import FILE
from tests.validation.studies import write_tiles


def validated(session, folder):
    session.open_study(folder)
    session.results.validate(folds=3, rounds=1)
    session.wait(60)
    return session.results.validation


def reopened(session, folder):
    session.open_study(folder)
    session.wait(60)
    return session.results


def test_it_is_there_on_reopening_and_marked_when_out_of_date(session, tmp_path):
    study = write_tiles(tmp_path / "study")
    before = validated(session, study.folder)
    assert "Save the model" in next_step(session)
    results = reopened(session, study.folder)
    assert (results.validation, results.evaluation) == (before, None)
    assert not results.is_evaluation_stale
    assert "better than chance" in results.write_kept_page().read_text("utf-8")

    replace(study, rows=study.rows[1:]).save()
    assert reopened(session, study.folder).validation == before
    assert results.is_evaluation_stale
    (study.folder / FILE).write_text("{")
    assert reopened(session, study.folder).validation is None


def test_nothing_advises_saving_a_model_that_is_no_better_than_chance(session, tmp_path):
    study = write_tiles(tmp_path / "study")
    # Both textures occur under each label and diagnosis.
    rows = [
        replace(row, label=other.label, diagnosis=other.diagnosis)
        for place, row in enumerate(study.rows)
        for other in [study.rows[2 * (place // 4 % 2)]]
    ]
    replace(study, rows=tuple(rows)).save()
    assert "no better than chance" in validated(session, study.folder).headline
    assert "save" not in next_step(session).lower()
