"""Run the demo or the tests from a fresh clone, with nothing but Python installed.

    python run.py demo [--nbi | --volume] [--out DIR]
    python run.py test [pytest's arguments]
    python run.py check

The first run makes .venv. On Debian and Ubuntu it also installs the libraries that Qt needs.
Add --deep to install the pretrained network too. On Linux, PyTorch may bring 3 GB of CUDA.
"""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")
IS_HEADLESS = sys.platform == "linux" and not any(map(os.getenv, ("DISPLAY", "WAYLAND_DISPLAY")))

QT_PACKAGES = [
    *("libegl1", "libgl1", "libgl1-mesa-dri", "libglib2.0-0", "libdbus-1-3", "libfontconfig1"),
    *("libxkbcommon-x11-0", "libxcb-cursor0", "libxcb-icccm4", "libxcb-image0", "libxcb-keysyms1"),
    *("libxcb-randr0", "libxcb-render-util0", "libxcb-shape0", "libxcb-xinerama0", "libxcb-xkb1"),
]
TESTED_TORCH = "torch==2.13.0"
HEADLESS_PACKAGES = ["xvfb", "xauth", "fonts-dejavu-core"]


def run(*command, **options):
    if status := subprocess.run(list(map(str, command)), check=False, **options).returncode:
        sys.exit(status)


def install_python_packages():
    installed, wanted = VENV / "installed.toml", (ROOT / "pyproject.toml").read_bytes()
    if not (installed.exists() and installed.read_bytes() == wanted):
        print("Setting up .venv; this takes a few minutes, once.", flush=True)
        if not shutil.which("pip", path=PROGRAMS):
            venv.create(VENV, with_pip=True)
        run(PROGRAMS / "python", "-m", "pip", "install", "--quiet", "-e", f"{ROOT}[all,dev]")
        installed.write_bytes(wanted)


def install_network_packages():
    print("Installing PyTorch and transformers, unless they are there.", flush=True)
    run(PROGRAMS / "python", "-m", "pip", "install", "--quiet", TESTED_TORCH, "-e", f"{ROOT}[deep]")


def install_system_packages():
    if not shutil.which("apt-get"):
        return
    listing = ["dpkg-query", "--show", "--showformat=${db:Status-Abbrev} ${Package} ${Provides}\n"]
    lines = subprocess.check_output(listing, text=True).replace(",", " ").splitlines()
    present = {name for line in lines if line.startswith("ii") for name in line.split()}
    wanted = QT_PACKAGES + HEADLESS_PACKAGES * IS_HEADLESS
    if missing := [package for package in wanted if package not in present]:
        print(f"Installing what Qt needs: {' '.join(missing)}", flush=True)
        apt = ["sudo"] * (os.geteuid() != 0) + ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get"]
        run(*apt, "update", "-qq")
        run(*apt, "install", "-qq", "--yes", "--no-install-recommends", *missing)


def run_with_screen(*command, **options):
    install_system_packages()
    screen = ["xvfb-run", "--auto-servernum", "--server-args=-screen 0 1366x768x24"]
    run(*screen * IS_HEADLESS, *command, **options)


def demo(arguments):
    if IS_HEADLESS and not any(argument.startswith("--out") for argument in arguments):
        kind = next((each[2:] for each in arguments if each in ("--nbi", "--volume")), "ocm")
        folder = ROOT / "demo-output" / kind
        print(f"There is no display, so the demo goes to {folder}.", flush=True)
        arguments = [*arguments, "--out", folder]
    run_with_screen(PROGRAMS / "ocm-lbp", "demo", *arguments)


def test(arguments):
    workers = ["--numprocesses=2", "--dist=loadfile", "--max-worker-restart=0"]
    run_with_screen(PROGRAMS / "pytest", *(arguments or ["--quiet", *workers]), cwd=ROOT)


def check(_arguments):
    run(PROGRAMS / "ruff", "check", cwd=ROOT)
    run(PROGRAMS / "ruff", "format", "--check", cwd=ROOT)
    run(PROGRAMS / "mypy", cwd=ROOT)
    run(PROGRAMS / "lint-imports", cwd=ROOT)
    run(PROGRAMS / "mkdocs", "build", "--strict", cwd=ROOT)


if __name__ == "__main__":
    jobs = {"demo": demo, "test": test, "check": check}
    if len(sys.argv) < 2 or sys.argv[1] not in jobs:
        sys.exit(__doc__)
    if sys.version_info < (3, 11):  # noqa: UP036 (this runs before anything is installed)
        sys.exit("napari-ocm-lbp needs Python 3.11 or later.")
    install_python_packages()
    if "--deep" in sys.argv:
        install_network_packages()
    jobs[sys.argv[1]]([argument for argument in sys.argv[2:] if argument != "--deep"])
