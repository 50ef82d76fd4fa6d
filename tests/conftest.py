import os
import sys
from pathlib import Path

import pytest


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    """Keep the tests out of the user's descriptor cache."""
    os.environ["REIDLIB_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def no_own_modules_left():
    """While a module that was written during the run is loaded, no user's descriptor is cached."""
    yield
    for name in ("mine", "helper"):
        sys.modules.pop(name, None)


@pytest.fixture(scope="session")
def real():
    """Load a real benchmark by name, or skip the test if it is absent. A damaged copy fails."""
    from reidlib.data import load
    from reidlib.data.benchmarks import benchmark_folder, vacant
    from reidlib.data.layouts import NoPictures
    from reidlib.errors import ReidError

    def load_or_skip(name):
        try:
            return load(name)
        except ReidError as error:
            if vacant(benchmark_folder(name)) or isinstance(error.__cause__, NoPictures):
                pytest.skip(f"{name} is not under REIDLIB_DATA")
            raise

    return load_or_skip


@pytest.fixture(scope="session")
def oracle():
    """Load the inputs and outputs recorded from an authors' release."""
    import numpy as np

    return lambda name: np.load(Path(__file__).parent / "oracles" / f"{name}.npz")
