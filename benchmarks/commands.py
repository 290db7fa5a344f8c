"""What a run of ``ocm-lbp`` costs, start-up included."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float


def measure(*words, cache):
    """Run the command in a new process, with its counts cached in the folder ``cache``."""
    command, start = [sys.executable, "-m", "napari_ocm_lbp", *words], time.perf_counter()
    environment, peak, cpu = os.environ | {"OCM_LBP_CACHE": str(cache)}, 0, 0.0
    process = psutil.Popen(command, env=environment, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak, cpu = max(peak, process.memory_info().rss), sum(process.cpu_times()[:2])
        time.sleep(0.02)
    if process.returncode:
        sys.exit(f"ocm-lbp {' '.join(map(str, words))} failed.")
    return Cost(time.perf_counter() - start, cpu, peak / 1e6)
