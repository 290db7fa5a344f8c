from dataclasses import replace

from napari_ocm_lbp.samples.store import SampleStore
from napari_ocm_lbp.synthetic.studies import write_nbi_study
from napari_ocm_lbp.training.groups import window_batch


def test_the_windows_of_a_frame_follow_it_to_another_specimen(tmp_path):
    study, store = write_nbi_study(tmp_path, patients=1, frames=1, size=(240, 320)), SampleStore()
    for name in ("first", "second"):
        survey = store.survey(study.with_row(0, replace(study.rows[0], specimen=name)))
        batch = window_batch(store.collect(survey, survey.extraction()).images, seed=0)
        assert len(batch.labels)
        assert batch.specimen == name
