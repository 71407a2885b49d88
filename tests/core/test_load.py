import os
from types import SimpleNamespace

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from tellapart.core import load
from tellapart.core.blas import one_blas_thread

pytestmark = pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="only Linux reports its load")


@pytest.fixture
def after_a_second(monkeypatch, tmp_path):
    """Gives the free cores of 4 wanted, after a second in which each core worked for the given share."""
    clock = SimpleNamespace(monotonic=lambda: 0, process_time=lambda: 0)
    monkeypatch.setattr(load, "time", clock)
    monkeypatch.setattr(load, "_STAT", tmp_path / "stat")
    monkeypatch.setattr(load, "_last", load.Look(0, 0, None))

    def measure(shares, own, allowed):
        ticks = [round(share * os.sysconf("SC_CLK_TCK")) for share in shares]
        lines = [f"cpu{core} {count} 0 0 777 0 0 0 0" for core, count in enumerate(ticks)]
        (tmp_path / "stat").write_text("\n".join([f"cpu  {sum(ticks)} 0 0 777", *lines, "ctxt 5"]))
        monkeypatch.setattr(os, "sched_getaffinity", lambda process: set(range(allowed)))
        clock.monotonic, clock.process_time = lambda: 1, lambda: own
        return load.free_cores(4)

    return measure


@pytest.mark.parametrize(
    ("shares", "own", "allowed", "free"),
    [
        ([1] * 4, 4, 4, 4),  # our own work is no load
        ([1] * 4, 3.8, 4, 4),
        ([1] * 4, 3.5, 4, 3),  # one busy program shares a core with us
        ([1] * 4, 2, 4, 2),
        ([1] * 4, 0.1, 4, 1),
        ([1] * 6 + [0] * 2, 4, 8, 4),  # there is room for all
        ([1] * 8, 4, 4, 4),  # the others are on cores that we may not use
    ],
)
def test_free_cores_are_those_that_other_programs_leave(shares, own, allowed, free, after_a_second):
    assert after_a_second(shares, own, allowed) == free


def test_a_system_that_does_not_report_its_load_seems_idle(after_a_second):
    load.time.monotonic = lambda: 1
    assert load.free_cores(4) == 4


def test_overlapping_users_of_one_blas_thread_leave_it_as_it_was():
    def threads():
        return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        first, second = one_blas_thread(), one_blas_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert 1 in threads()
        second.__exit__(None, None, None)
        assert threads() == {2}
