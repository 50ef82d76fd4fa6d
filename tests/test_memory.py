"""Work is refused by the memory that it needs and the machine has, before it allocates."""

import threading
import tracemalloc

import numpy as np
import pytest

from reidlib import memory
from reidlib.evaluation import Tuned
from reidlib.methods import METHODS, XQDA, Samples, limits, make_method
from reidlib.methods.limits import NoRoom, budget, require_room


def sides(people, width):
    rng = np.random.default_rng(0)
    looks = rng.normal(size=(people, width))
    return [Samples((looks + rng.normal(size=looks.shape)).astype("f4"), np.arange(people)) for _ in "ab"]


def peak(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture
def machine(monkeypatch):
    monkeypatch.setattr(limits, "NEGLIGIBLE", 0)
    return lambda size: monkeypatch.setattr(memory, "available", lambda: size)


@pytest.mark.parametrize("shape", [(300, 16), (30, 8000)], ids=["many", "wide"])
@pytest.mark.parametrize("name", METHODS)
def test_the_limit_follows_what_a_method_really_uses(name, shape, machine):
    def work():
        make_method(name).fit(*data).distances(*data)

    def refused():
        with pytest.raises(NoRoom, match=r"needs about .* of memory .* is available; \w+"):
            work()

    data = sides(*shape)
    work()  # compiles
    used = peak(work)
    machine(6 * used)
    work()
    machine(used // 2)
    assert peak(refused) < used


@pytest.mark.parametrize("name", sorted(METHODS.keys() - {"kissme", "xqda"}))
def test_a_huge_problem_is_refused_on_this_machine(name):
    many = Samples(np.random.default_rng(0).random((10**6, 2)), np.arange(10**6))
    with pytest.raises(NoRoom):
        make_method(name).fit(many, many).distances(many, many)


def test_tuning_does_not_pass_over_a_candidate_for_lack_of_memory(machine):
    machine(1000)
    with pytest.raises(NoRoom):
        Tuned(XQDA()).fit(*sides(20, 10))


def test_fits_that_do_not_fit_together_take_turns(machine):
    def second():
        require_room(10, 10, copies=1)
        order.append("second")

    machine(1000)
    order, thread = [], threading.Thread(target=second)
    with budget(100):
        thread.start()
        thread.join(0.2)
        order.append("first")
    thread.join()
    assert order == ["first", "second"]


def test_the_limits_of_containers_and_batch_jobs_count(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "CONTROL_GROUPS", tmp_path)
    files = {"job/step/memory.max": "max", "job/memory.max": "1000", "job/memory.stat": "anon 300\nfile 600"}
    files |= {"memory/memory.limit_in_bytes": "500", "memory/memory.stat": "total_rss 100"}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert memory._room_in_groups("0::/job/step\n4:memory:/elsewhere\n1:cpu:/") == [700, 400]
