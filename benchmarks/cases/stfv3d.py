"""STFV3D from a cold cache, on simulated frames, which are drawn as they are read."""

import os
import tempfile
from collections.abc import Iterator
from unittest import mock

from harness import Row, cpu_time

from reidlib.data import Dataset
from reidlib.data.simulator import simulate
from reidlib.evaluation import Experiment

ILIDS_PEOPLE, ILIDS_MEAN_LENGTH = 300, 71


def cold(dataset: Dataset, splits: int) -> None:
    with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, REIDLIB_CACHE=cache):
        experiment = Experiment(dataset, "stfv3d", splits=splits)
        for index in range(splits):
            experiment.trial(index)


def time_stfv3d() -> Iterator[Row]:
    cold(simulate(n_people=4), 1)  # compiles
    yield Row("STFV3D, the simulator's 3 splits", cpu_time(lambda: cold(simulate(), 3), 1), 15, "limit", 1)
    tenth = simulate(ILIDS_PEOPLE // 10, n_frames=(ILIDS_MEAN_LENGTH, ILIDS_MEAN_LENGTH))
    seconds = 10 * cpu_time(lambda: cold(tenth, 10), 1)
    yield Row("STFV3D, 10 splits of iLIDS-VID's size, from a tenth of the people", seconds, 500, "limit", 1)
