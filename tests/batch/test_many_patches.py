import os
import pickle
from dataclasses import replace

import napari_ocm_lbp as ocm
from napari_ocm_lbp.batch import run
from napari_ocm_lbp.study.rows import Row


def test_a_copy_of_the_run_gives_patches_the_results_that_threads_give(
    model, study, pixels, save, tmp_path, monkeypatch
):
    def in_another_process(function, jobs):
        used.append(len(jobs))
        function, jobs = pickle.loads(pickle.dumps((function, jobs)))
        return (pickle.loads(pickle.dumps(function(job))) for job in jobs)

    paths = [save(f"{k}.tif", pixels[0][100 * k :][:150, 300:450]) for k in range(4)]
    paths[2].write_bytes(b"damaged")
    patches, used = replace(study, rows=tuple(Row(os.fspath(path)) for path in paths)), []
    out = tmp_path / "maps"
    ocm.predict_many(model, patches, out, threads=2)
    expected = (out / "summary.csv").read_bytes()
    monkeypatch.setattr(run, "_MANY_PATCHES", 4)
    monkeypatch.setattr(run, "map_on_processes", in_another_process)
    for threshold in (0.9, None):
        ocm.predict_many(model, patches, out, threshold=threshold, threads=2)
    assert used == [4, 4]
    assert (out / "summary.csv").read_bytes() == expected
