import threading

import pytest

from napari_ocm_lbp import progress
from napari_ocm_lbp.workbench.jobs import Jobs


def test_only_the_newest_waiting_job_runs_and_answers_come_to_the_owner():
    jobs, gate, answers = Jobs(), threading.Event(), []

    def keep(answer):
        answers.append((answer, threading.current_thread()))

    jobs.submit("lane", "", lambda: gate.wait() and "first", keep)
    for name in ("second", "third"):
        jobs.submit("lane", "", lambda name=name: name, keep, interrupt=False)
    gate.set()
    jobs.wait(5)
    assert answers == [(name, threading.current_thread()) for name in ("first", "third")]


def test_an_interrupted_job_is_not_heard():
    jobs, gate, answers = Jobs(), threading.Event(), []
    jobs.submit("lane", "", lambda: gate.wait() and "stale", answers.append)
    jobs.submit("lane", "", lambda: "fresh", answers.append)
    gate.set()
    jobs.wait(5)
    assert answers == ["fresh"]


def test_cancel_frees_the_owner_at_once_and_stops_the_loop():
    jobs, started, gate, ended, steps = Jobs(), *(threading.Event() for _ in range(3)), []

    def work():
        try:
            for step in progress.track(range(100), "Looping"):
                steps.append(step)
                started.set()
                gate.wait()
        finally:
            ended.set()

    jobs.submit("lane", "Working", work, steps.append)
    assert started.wait(5)
    assert (jobs.progress.label, jobs.progress.total) == ("Looping", 100)
    jobs.cancel()
    assert not jobs.is_busy()
    gate.set()
    assert ended.wait(5)
    assert steps == [0]


def test_errors_and_notices_are_delivered():
    jobs, told = Jobs(), []
    jobs.told.connect(told.append)

    def work():
        progress.tell("Mind this.")
        raise RuntimeError("broken")

    jobs.submit("lane", "", work, told.append)
    with pytest.raises(RuntimeError, match="broken"):
        jobs.wait(5)
    assert told == ["Mind this."]


def test_a_hurried_answer_comes_once_and_a_slow_one_is_not_waited_for():
    jobs, answers, gate = Jobs(), [], threading.Event()
    jobs.submit("slow", "", lambda: gate.wait(60) and "slow", answers.append)
    jobs.submit("quick", "", lambda: "quick", answers.append)
    jobs.hurry("slow", 0.001)
    jobs.hurry("quick", 60)
    assert answers == ["quick"]
    gate.set()
    jobs.wait(60)
    assert answers == ["quick", "slow"]


def test_edits_pass_a_running_command_but_not_one_that_waits():
    jobs, gate, made = Jobs(), threading.Event(), []
    jobs.enqueue(lambda: jobs.submit("batch", "", gate.wait, lambda _: made.append(2)), "batch")
    jobs.enqueue(lambda: made.append(1))
    jobs.enqueue(lambda: jobs.submit("save", "", lambda: 3, made.append), "save")
    assert (made, jobs.progress.waiting) == ([1], 1)
    jobs.enqueue(lambda: made.append(jobs.is_busy("batch")))
    gate.set()
    jobs.wait(5)
    assert made == [1, 2, False, 3]
