import os
from pathlib import Path

import pytest


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    """Keep the tests out of the user's descriptor cache."""
    os.environ["REIDLIB_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def real():
    """Load a real benchmark by name, or skip the test."""
    from reidlib.data import load
    from reidlib.files import data_root

    def load_or_skip(name):
        if not (data_root() / name.removesuffix("-stills")).is_dir():
            pytest.skip(f"{name} is not under REIDLIB_DATA")
        return load(name)

    return load_or_skip


@pytest.fixture(scope="session")
def oracle():
    """Load the inputs and outputs recorded from an authors' release."""
    import numpy as np

    return lambda name: np.load(Path(__file__).parent / "oracles" / f"{name}.npz")
