"""Training while the load comes and goes. The load and a step's cost are made up; the threads are real."""

import os
import threading

import numpy as np
import pytest
import torch

from tellapart.core.events import Note, Progress
from tellapart.core.machine import cores
from tellapart.core.splitting import Split
from tellapart.recipes import threads
from tellapart.recipes.contract import Examples, Run
from tellapart.recipes.convnet.learner import ConvLearner
from tellapart.recipes.convnet.plan import Plan
from tellapart.recipes.loop import run_steps
from tests.shapes import shapes

MOST = cores()
pytestmark = pytest.mark.skipif(
    MOST < 2 or not hasattr(os, "sched_getaffinity"), reason="it needs Linux and two cores"
)


@pytest.fixture(autouse=True)
def every_core():
    before = torch.get_num_threads()
    torch.set_num_threads(MOST)
    yield
    torch.set_num_threads(before)


@pytest.fixture
def train(monkeypatch):
    """Takes 60 steps, of which the middle 20 are under load if `waste` is given."""
    monkeypatch.setattr(threads, "PATIENCE_SECONDS", 0)
    for name in threads.FIXING_VARIABLES:
        monkeypatch.delenv(name, raising=False)

    def run(waste=None):
        states, notes = [], []

        def listen(event):
            if isinstance(event, Note):
                notes.append(event.text)
            if isinstance(event, Progress):
                states.append((torch.get_num_threads(), asleep()))

        def processor_seconds(work):
            work()
            return 1 if torch.get_num_threads() == 1 else waste

        monkeypatch.setattr(threads, "free_cores", lambda most: 1 if waste and len(states) == 1 else most)
        monkeypatch.setattr(threads, "_processor_seconds", processor_seconds)
        rows = np.arange(60)
        examples = Examples(shapes(20)[0], rows // 20, 3, Split(rows, rows[:0], rows))
        learner = ConvLearner(examples, Plan("8k6sm", 60, batch=16, augment=0), Run())
        run_steps(learner, 60, Run(listener=listen), None)
        return learner.state, states, notes

    return run


def asleep():
    return any(thread.name.startswith("tellapart-sleep") for thread in threading.enumerate())


def test_threads_sleep_only_while_the_load_lasts_and_the_model_is_the_same(train):
    idle, states, _ = train()
    assert states == [(MOST, False)] * 3
    busy, states, notes = train(waste=1.2)
    assert states == [(MOST, False), (MOST, True), (MOST, False)] and not notes
    assert all(torch.equal(idle[name], busy[name]) for name in idle)


def test_where_sleeping_is_wasteful_fewer_threads_run_and_the_user_is_told(train):
    _, states, notes = train(waste=2)
    assert states == [(MOST, False), (1, False), (MOST, False)]
    assert notes == [threads.FEWER_THREADS]


def test_a_number_of_threads_that_the_user_chose_is_kept(train, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", str(MOST))
    _, states, notes = train(waste=2)
    assert states[1] == (MOST, True) and not notes


def test_an_interrupted_run_leaves_the_process_as_it_was(monkeypatch):
    monkeypatch.setattr(threads, "free_cores", lambda most: 1)
    before = torch.get_num_threads()
    with pytest.raises(KeyboardInterrupt), threads.Threads() as running:
        running.adjust()
        assert asleep()
        raise KeyboardInterrupt
    assert torch.get_num_threads() == before and not asleep()
