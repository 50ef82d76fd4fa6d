"""A function that embeds pictures, as a descriptor."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from reidlib.errors import ReidError
from reidlib.features.base import Descriptor
from reidlib.plugins import label

SIZE = (256, 128)  # the usual input of networks for re-identification


@dataclass(frozen=True)
class Function(Descriptor):
    """Wraps a function. `Experiment` and `module:Name` do so themselves.

    Parameters
    ----------
    function : callable
        From 8-bit RGB pictures, (pictures, height, width, 3), to an array or tensor with a row for each.
    width : int
        The length of a row. It is found by calling the function once.

    Examples
    --------
    >>> def colour(pictures):
    ...     return pictures.mean(axis=(1, 2))
    >>> Function(colour).blocks
    (3,)
    """

    function: Callable[[np.ndarray], Any]
    width: int = 0

    def __post_init__(self) -> None:
        if not self.width:
            grey = np.full((2, *self.size, 3), 128, np.uint8)
            object.__setattr__(self, "width", self(grey).shape[1])

    @property
    def size(self) -> tuple[int, int]:  # type: ignore[override]
        """The function's own attribute `size`, or 256 by 128."""
        height, width = getattr(self.function, "size", SIZE)
        return height, width

    @property
    def blocks(self) -> tuple[int, ...]:
        return (self.width,)

    @property
    def cache_key(self) -> object:
        return self.function, self.size

    def _describe(self, images: np.ndarray) -> np.ndarray:
        found = self.function(images)
        rows = np.asarray(found.detach().float().cpu() if hasattr(found, "detach") else found)
        if (
            rows.dtype.kind not in "biuf"
            or rows.ndim < 2
            or len(rows) != len(images)
            or self.width not in (0, rows[0].size)
        ):
            raise ReidError(
                f"{label(self.function)} gave {rows.dtype} {rows.shape} for pictures of shape "
                f"{images.shape}; "
                "it must take a batch of pictures, and return a row of numbers of one length for each"
            )
        return rows.reshape(len(rows), -1).astype(np.float32)
