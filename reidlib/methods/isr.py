"""ISR: iterative re-weighted sparse ranking (Lisanti et al., TPAMI 2015)."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from reidlib.methods.base import Matcher, require
from reidlib.methods.lasso import nonnegative_minimum
from reidlib.methods.limits import require_room
from reidlib.methods.linalg import normalise_rows
from reidlib.methods.samples import Samples


class ISR(Matcher):
    """Rebuilds the probe from a few gallery rows, ranks their owners, penalises those rows, and repeats.

    lam: the weight of the lasso's penalty.

    Nothing is learned but each camera's mean. A "distance" is the round in which an item was ranked, plus
    half of its squared residual there. It orders one probe's gallery, and depends on all of that gallery.
    """

    grid: ClassVar[Mapping[str, Sequence[Any]]] = {"lam": (0.05, 0.1, 0.2), "scaling": ("view", "pooled")}

    def __init__(self, *, lam: float = 0.2, scaling: str = "view") -> None:
        self.lam = lam
        self.scaling = scaling

    def _fit(self, probe: Samples, gallery: Samples) -> None:
        require(0 < self.lam < 1, f"lam must lie between 0 and 1, not {self.lam}")

    def _distances(self, probe: Samples, gallery: Samples) -> np.ndarray:
        require_room(len(gallery.features), len(gallery.features), "keep fewer gallery samples, or use xqda")
        Y, D = (normalise_rows(side.features.copy()) for side in (probe, gallery))
        ranker = Ranker(D @ D.T, gallery, self.lam)
        distances = np.full((len(probe), len(gallery)), np.inf)
        np.minimum.at(distances, probe.items, [ranker.rank(cosines) for cosines in Y @ D.T])
        return distances


class Ranker:
    """One gallery, as the Gram matrix of its unit rows. Equal rows are one atom, so that their owners tie."""

    def __init__(self, gram: np.ndarray, gallery: Samples, lam: float) -> None:
        first_equal = np.argmax(gram >= gram.diagonal()[:, None] - 1e-12, axis=1)
        self.rows, atoms = np.unique(first_equal, return_inverse=True)
        self.G = np.ascontiguousarray(gram[np.ix_(self.rows, self.rows)])
        self.items, self.atoms = np.unique([gallery.items, atoms], axis=1)
        self.sizes, self.lam = np.bincount(self.items), lam
        self.i, self.j = np.nonzero(self.items[:, None] == self.items)  # pairs of atoms within an item
        self.products = self.G[self.atoms[self.i], self.atoms[self.j]]

    def rank(self, cosines: np.ndarray) -> np.ndarray:
        """The "distance" to each item of a probe that has these cosines with the gallery's rows."""
        c = cosines[self.rows]
        places, votes, done = np.full(len(self.sizes), np.inf), np.zeros(len(self.sizes)), 0
        for done, a in enumerate(self.codes(c), start=1):
            residuals = self.residuals(a, c)
            found = residuals < 1
            places[found] = np.minimum(places, done + residuals / 2)[found]
            votes += found
            if votes.all() or (votes > self.sizes).any():
                break
        nearest = np.full(len(places), -1.0)
        np.maximum.at(nearest, self.items, c[self.atoms])
        return np.minimum(places, done + 2 - nearest)  # the items that were never used follow, by cosine

    def codes(self, c: np.ndarray) -> Iterator[np.ndarray]:
        """Each round's code. Soft weights sharpen it; hard weights then make the atoms it used dearer."""
        hard = np.zeros(len(c))
        a = nonnegative_minimum(self.G, c - self.lam, hard)
        while a.any():
            smallest = a[a > 0].min()
            a = nonnegative_minimum(self.G, c - self.lam * (a.min() + smallest) / (a + smallest), a)
            yield a
            hard += np.where(a > 0, 1, 1 / len(c))
            a = nonnegative_minimum(self.G, c - self.lam * hard, np.zeros(len(c)))

    def residuals(self, a: np.ndarray, c: np.ndarray) -> np.ndarray:
        """|y - D_k a_k|^2 for each item k, which rebuilds the probe from its own coefficients alone."""
        own = a[self.atoms]
        lengths = np.bincount(self.items[self.i], own[self.i] * own[self.j] * self.products)
        return 1 - 2 * np.bincount(self.items, own * c[self.atoms]) + lengths
