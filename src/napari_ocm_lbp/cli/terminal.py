"""Progress bars and messages. Users' text is printed as it is, never as markup."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TaskID,
    TextColumn,
    TimeRemainingColumn,
)

from napari_ocm_lbp.errors import Cancelled
from napari_ocm_lbp.progress import reporting_to

_LOG_SECONDS = 15
"""Between the lines of progress in a log file, where bars cannot move."""


def _console(stderr: bool) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def _printable(text: str, console: Console) -> str:
    return text.encode(console.encoding, "backslashreplace").decode(console.encoding)


def say(text: str) -> None:
    """Print a result."""
    console = _console(stderr=False)
    console.print(_printable(text, console))


def complain(text: str) -> None:
    """Print an error."""
    console = _console(stderr=True)
    console.print(_printable(f"Error: {text}", console), style="red")


class Terminal:
    """A ``progress.Listener`` with a bar for each loop under way. It tells each notice once."""

    def __init__(self) -> None:
        self.bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TimeRemainingColumn(),
            console=(console := _console(stderr=True)),
            transient=True,
            disable=not console.is_terminal,
        )
        self.is_stopping = False
        self._tasks: dict[str, TaskID] = {}
        self._told: set[str] = set()
        self._logged = time.monotonic()
        self._lock = threading.Lock()

    def advance(self, label: str, done: int, total: int) -> None:
        if self.is_stopping:
            raise Cancelled
        with self._lock:
            if label not in self._tasks:
                self._tasks[label] = self.bars.add_task(label, total=total, start=True)
            self.bars.update(self._tasks[label], completed=done, total=total)
            if self.bars.disable and time.monotonic() - self._logged > _LOG_SECONDS:
                self._logged = time.monotonic()
                steps = (f"{t.description} {t.completed}/{t.total}" for t in self.bars.tasks)
                self.bars.console.print("; ".join(steps))
            if done >= total:
                self.bars.remove_task(self._tasks.pop(label))

    def tell(self, message: str) -> None:
        with self._lock:
            if message not in self._told:
                self._told.add(message)
                console = self.bars.console
                console.print(_printable(f"Note: {message}", console), style="yellow")


@contextmanager
def showing_progress() -> Iterator[None]:
    """Show the enclosed work. Ctrl-C, or the signal that ends a job, stops all its threads."""
    terminal = Terminal()

    def stop(*_: object) -> None:
        terminal.is_stopping = True
        raise KeyboardInterrupt

    before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        with terminal.bars, reporting_to(terminal):
            yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
