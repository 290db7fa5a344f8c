"""Wan's protocol at its true size, on synthetic specimens, from pixels to report.

46 specimens of 10,000 x 10,000 px; train at block 500 and test at 400, with stride = block.
Each run of ``ocm-lbp evaluate`` is a new process. The images take 4 GB; ``--data`` keeps them.
"""

import argparse
import json
import tempfile
from pathlib import Path

from commands import measure
from specimens import write_cohort
from tables import publish

WAN = "--features integrated --block 500 --stride 500 --test-block 400 --test-stride 400"
RUNS = {
    "pixels": ("`lda`, from the pixels", f"{WAN} --classifier lda"),
    "cached": ("`lda`, counts cached", f"{WAN} --classifier lda"),
    "mlp": ("`mlp`, counts cached, one round", f"{WAN} --classifier mlp --rounds 1"),
    "defaults": ("Not Wan's: all defaults (stride 100, `auto`), from the pixels", ""),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the study's folder; written if it has none")
    parser.add_argument("--out", type=Path, help="keep the reports here")
    parser.add_argument("--runs", nargs="+", choices=RUNS, default=["pixels", "cached", "mlp"])
    arguments, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as scratch:
        study = arguments.data or Path(scratch, "study")
        write_cohort(study)
        for name in arguments.runs:
            (title, options), out = RUNS[name], Path(arguments.out or scratch, name)
            cost = measure("evaluate", study, "--out", out, *options.split(), cache=scratch)
            found = json.loads((out / "metrics.json").read_text())
            costs = f"{cost.seconds:.0f} s", f"{cost.cpu_seconds:.0f} s", f"{cost.megabytes:.0f} MB"
            shares = "balanced_accuracy", "specimen_sensitivity", "specimen_specificity"
            figures = (f"{found[share]:.1%}" for share in shares)
            rows.append([title, *costs, *figures, f"{found['specimen_auc']:.3f}"])
    header = ["`evaluate`, on synthetic specimens", "Time", "CPU time", "Peak memory"]
    publish("wan", [*header, "Balanced accuracy", "Sensitivity", "Specificity", "AUC"], rows)


if __name__ == "__main__":
    main()
