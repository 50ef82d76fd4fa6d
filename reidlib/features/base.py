"""The contract that every image descriptor keeps."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from reidlib.cache.own_code import recording
from reidlib.data.images import resize
from reidlib.errors import ReidError


class Descriptor(ABC):
    """Turns pictures into rows. A subclass is a frozen dataclass of its settings, and writes `_describe`."""

    size: ClassVar[tuple[int, int]]  # the (height, width) that pictures are resized to

    @property
    @abstractmethod
    def blocks(self) -> tuple[int, ...]:
        """The widths of the parts of a row that a method should normalise separately."""

    @property
    def cache_key(self) -> object:
        """The class and its settings, in full."""
        return type(self).__module__, type(self).__qualname__, self.__getstate__()

    def __call__(self, images: np.ndarray) -> np.ndarray:
        """Describe 8-bit RGB images, (images, height, width, 3), as float32 rows."""
        images = np.asarray(images)
        if images.dtype != np.uint8 or images.ndim != 4 or images.shape[3] != 3 or not images.size:
            raise ReidError(f"images must be uint8 (n, height, width, 3), not {images.dtype} {images.shape}")
        if images.shape[1:3] != self.size:
            images = np.stack([resize(image, self.size) for image in images])
        with recording(self):
            return self._describe(np.require(images, requirements=["C", "W"]))

    @abstractmethod
    def _describe(self, images: np.ndarray) -> np.ndarray: ...
