name: tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python run.py check
      - run: pipx run build && pipx run twine check --strict dist/*

  test:
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.13"]
        qt: [pyqt6]
        include:
          - { os: ubuntu-latest, python: "3.13", qt: pyside6 }
    env:
      QT_API: ${{ matrix.qt }}
      PYTEST_QT_API: ${{ matrix.qt }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - name: Give Windows an OpenGL driver
        if: runner.os == 'Windows'
        uses: pyvista/setup-headless-display-action@v4
      - if: matrix.qt == 'pyside6'
        run: python -m venv .venv && .venv/bin/pip install "napari[pyside6]"
      - run: python run.py test

  lowest-versions:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python -c "import run; run.install_system_packages()"
      - name: Install each dependency at its lower bound
        run: |
          pip install uv
          uv venv
          uv pip install --resolution lowest-direct -r pyproject.toml --extra all
          uv pip install pytest pytest-qt pytest-xdist
          uv pip install --no-deps -e .
      - run: xvfb-run -a -s "-screen 0 1366x768x24" uv run --no-sync pytest --quiet
