import time

import pytest

from reidlib.parallel import parallel_map


@pytest.mark.parametrize("slow_from", [0, 37, 150])
def test_each_job_runs_once_and_results_keep_their_order(slow_from):
    done = []

    def job(i):
        time.sleep(0.03 * (i == slow_from))
        done.append(i)
        return i

    assert parallel_map(job, iter(range(150)), "") == sorted(done) == list(range(150))
