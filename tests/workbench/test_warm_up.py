import os
import subprocess
import sys

from napari_ocm_lbp.synthetic.studies import write_ocm_study

FIRST_MAP = """
import sys
from numba.core import event
from napari_ocm_lbp.workbench import warm_up
from napari_ocm_lbp.workbench.session import Session

warm_up.start_compilers()
with event.install_recorder("numba:compile") as compiled:
    session = Session()
    session.open_study(sys.argv[1])
    session.jobs.wait(100)
    session.tissue.pixel_labels[:, :]
print(session.tissue.detail, [each.data["dispatcher"] for _, each in compiled.buffer])
print(warm_up.is_missing_on_disk(warm_up.scan_strips))
"""


def test_on_a_first_start_other_processes_compile_all_that_a_fine_map_needs(tmp_path):
    study = write_ocm_study(tmp_path / "study", specimens=1, size=600, strokes=True)
    (study.folder / "numba.py").write_text("raise SystemExit('A file of the user has run.')")
    result = subprocess.run(
        [sys.executable, "-P", "-c", FIRST_MAP, study.folder],
        env={**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "code")},
        cwd=study.folder,
        capture_output=True,
        text=True,
    )
    assert result.stdout.splitlines() == ["fine []", "False"], result.stderr
