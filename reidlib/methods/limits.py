"""What the methods refuse before memory runs out or the arithmetic overflows."""

import numpy as np

from reidlib.errors import ReidError
from reidlib.methods.samples import Samples
from reidlib.methods.sharing import shared

MAX_SAMPLES = 20_000  # their square matrix takes 3.2 GB, and a fit needs several
MAX_SIZE = 1e50  # fourth powers of the features must stay within float64


def require_room(rows: int, columns: int, cure: str = "keep fewer samples a person, or fewer people") -> None:
    """Refuse a matrix with more entries than one of MAX_SAMPLES by MAX_SAMPLES."""
    if int(rows) * int(columns) > MAX_SAMPLES**2:
        raise ReidError(
            f"this needs a matrix of {rows:,} by {columns:,}, and the limit is the size of "
            f"{MAX_SAMPLES:,} by {MAX_SAMPLES:,}; {cure}"
        )


@shared(kept=4)
def require_usable(name: str, side: Samples) -> None:
    """Refuse NaN, infinity, and a scale at which every distance would come out the same."""
    sizes = np.concatenate([np.maximum(X.max(axis=1), -X.min(axis=1).astype(float)) for X in side.batches()])
    if not (finite := np.isfinite(sizes)).all():
        raise ReidError(f"row {finite.argmin()} of the {name} features holds NaN or infinity; fix or drop it")
    size = float(sizes.max())
    if size and not 1 / MAX_SIZE <= size <= MAX_SIZE:
        raise ReidError(
            f"the largest {name} feature has size {size:.0e}, outside {1 / MAX_SIZE:.0e} to {MAX_SIZE:.0e}; "
            "rescale the features"
        )
