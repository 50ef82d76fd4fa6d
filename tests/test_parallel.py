from threading import current_thread

import pytest

from reidlib import parallel


@pytest.mark.parametrize("slow_from", [0, 37, 150])
def test_quick_jobs_stay_on_this_thread_until_they_turn_slow(monkeypatch, slow_from):
    clock = [0.0]
    monkeypatch.setattr(parallel, "time", type("Clock", (), {"perf_counter": lambda: clock[0]}))
    monkeypatch.setattr("joblib._parallel_backends.cpu_count", lambda: 2)

    def job(i):
        clock[0] += i >= slow_from
        return i, current_thread()

    numbers, threads = zip(*parallel.parallel_map(job, iter(range(150)), ""), strict=True)
    assert numbers == tuple(range(150))
    assert threads.count(current_thread()) == min(slow_from + 1, 150)
