"""What a run of ``ocm-lbp`` costs, start-up and its worker processes included."""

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
    environment, peak, cpu = os.environ | {"OCM_LBP_CACHE": str(cache)}, 0, {}
    process = psutil.Popen(command, env=environment, stdout=subprocess.DEVNULL)
    family, polls = [process], 0
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            if (polls := polls + 1) % 20 == 0:  # The search is slow enough to disturb the run.
                family = [process, *process.children()]
            peak = max(peak, sum(each.memory_info().rss for each in family))
            cpu |= {each.pid: sum(each.cpu_times()[:2]) for each in family}
        time.sleep(0.05)
    if process.returncode:
        sys.exit(f"ocm-lbp {' '.join(map(str, words))} failed.")
    return Cost(time.perf_counter() - start, sum(cpu.values()), peak / 1e6)
