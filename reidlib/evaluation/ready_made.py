"""Ready-made features in the place of a descriptor and of footage, so that one protocol serves both."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from reidlib.data.arrays import Rows
from reidlib.errors import ReidError
from reidlib.features import Descriptor, Footage


@dataclass(frozen=True)
class Given(Descriptor):
    """Whatever made a file's features."""

    width: int

    @property
    def blocks(self) -> tuple[int, ...]:
        return (self.width,)

    def __call__(self, images: np.ndarray) -> np.ndarray:
        return self._describe(images)

    def _describe(self, images: np.ndarray) -> np.ndarray:
        raise ReidError("ready-made features cannot describe a new picture; use a data set of pictures")


class GivenFootage(Footage):
    """A track of ready-made rows. They are not pooled into cycles: each is taken as it is."""

    def spans(self, rows: str) -> list[range]:
        return super().spans("frames" if rows == "cycles" else rows)

    def describe(self, descriptor: Descriptor, spans: Sequence[range]) -> np.ndarray:
        features = cast(Rows, self.tracklet.frames).features
        return np.stack([features[span].mean(axis=0) for span in spans])
