"""The named arrays in a .npz, .mat or HDF5 file. Nothing is unpickled."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from reidlib.errors import ReidError


def open_arrays(path: Path) -> dict[str, Any]:
    """Each array by name. One that holds pickled Python objects is None."""
    import h5py  # late, since most commands read no such file
    from scipy.io import loadmat

    with path.open("rb") as file:
        try:
            if h5py.is_hdf5(path):
                with h5py.File(file) as held:
                    return {name: _from_hdf5(held[name]) for name in held if not name.startswith("#")}
            if path.suffix.lower() == ".mat":
                found = {name: a for name, a in loadmat(file).items() if not name.startswith("__")}
                return {name: a.toarray() if sparse.issparse(a) else a for name, a in found.items()}
            archive = np.load(file, allow_pickle=False)
            return {name: _unless_pickled(archive, name) for name in archive.files}
        except MemoryError:
            raise
        except Exception as error:  # each reader raises many kinds on a damaged file
            raise ReidError(
                "it is damaged, or of another format; save plain arrays of numbers and text"
            ) from error


def _unless_pickled(archive: Any, name: str) -> np.ndarray | None:
    try:
        return archive[name]
    except ValueError as error:
        if "allow_pickle" not in str(error):
            raise
        return None


def _from_hdf5(node: Any) -> np.ndarray:
    """MATLAB v7.3 stores a matrix transposed, text as code points, and a cell as references."""
    if hasattr(node, "keys"):
        if "MATLAB_sparse" not in node.attrs:
            return np.empty(0)
        shape = int(node.attrs["MATLAB_sparse"]), len(node["jc"]) - 1
        return sparse.csc_array(tuple(node[part][()] for part in ("data", "ir", "jc")), shape).toarray()
    if (kind := node.attrs.get("MATLAB_class")) is None:
        return np.asarray(node[()])
    array = np.empty(0) if node.attrs.get("MATLAB_empty") else np.asarray(node[()]).T
    if kind in (b"char", "char"):
        return np.array([row.astype("<u2").tobytes().decode("utf-16-le") for row in np.atleast_2d(array)])
    if kind in (b"cell", "cell"):
        cells = (_from_hdf5(node.file[reference]) for reference in array.ravel())
        return np.fromiter(cells, object).reshape(array.shape)
    return array
