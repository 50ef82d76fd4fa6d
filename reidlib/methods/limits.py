"""The checks that a method makes before memory runs out or the arithmetic overflows."""

import numpy as np

from reidlib.errors import ReidError
from reidlib.methods.room import require_room
from reidlib.methods.samples import Samples
from reidlib.methods.sharing import shared

__all__ = ["require_room", "require_usable"]

MAX_SIZE = 1e50  # fourth powers of the features must stay within float64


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
