"""Data sets: the public benchmarks and a simulator."""

from reidlib.data.benchmarks import BENCHMARKS, load_benchmark
from reidlib.data.dataset import Dataset, Split, Tracklet
from reidlib.errors import choose

__all__ = ["Dataset", "Split", "Tracklet", "load"]


def load(name: str) -> Dataset:
    """Load `synthetic`, or a benchmark from `$REIDLIB_DATA/<name>`. No picture is read yet."""
    if name == "synthetic":
        from reidlib.data.simulator import simulate

        return simulate()
    choose("data set", name, dict.fromkeys(["synthetic", *BENCHMARKS]))
    return load_benchmark(name)
