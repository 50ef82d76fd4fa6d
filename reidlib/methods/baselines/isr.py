"""ISR: iterative re-weighted sparse ranking (Lisanti et al., TPAMI 2015)."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from reidlib.methods.base import Matcher, require
from reidlib.methods.baselines.lasso import nonnegative_minimum
from reidlib.methods.limits import require_room
from reidlib.methods.linalg import normalise_rows
from reidlib.methods.samples import Samples


class ISR(Matcher):
    """Rebuilds the probe from a few gallery rows, ranks their owners, penalises those rows, and repeats.

    Nothing is learned but each camera's mean. A "distance" is the round in which an item was ranked, plus
    half of its squared residual there. It orders one probe's gallery, and depends on all of that gallery.

    Parameters
    ----------
    lam : float
        The weight of the lasso's penalty.
    shortlist : int or None
        A probe is rebuilt from at most this many rows, its nearest. None takes all, as the paper does.
    scaling : {"view", "pooled", "none"}
        See `Matcher`.
    """

    needs_training = False
    grid: ClassVar[Mapping[str, Sequence[Any]]] = {"lam": (0.05, 0.1, 0.2), "scaling": ("view", "pooled")}

    def __init__(self, *, lam: float = 0.2, shortlist: int | None = 1000, scaling: str = "view") -> None:
        self.lam = lam
        self.shortlist = shortlist
        self.scaling = scaling

    def _fit(self, probe: Samples, gallery: Samples) -> None:
        require(0 < self.lam < 1, f"lam must lie between 0 and 1, not {self.lam}")
        require(self.shortlist is None or self.shortlist >= 1, "shortlist must be at least 1, or none")

    def _distances(self, probe: Samples, gallery: Samples) -> np.ndarray:
        require_room(len(probe.items), len(gallery.items), "pass fewer probes at a time", copies=5)
        Y, D = (normalise_rows(side.features.copy()) for side in (probe, gallery))
        cosines, count = Y @ D.T, min(self.shortlist or len(D), len(D))
        listed = cosines >= np.partition(cosines, -count, axis=1)[:, [-count]] - 1e-12
        used = listed.any(axis=0)
        require_room(used.sum(), used.sum(), "keep fewer gallery samples, or use xqda", copies=2)
        D = D[used]
        gram = D @ D.T
        whole = Ranker(gram, gallery.items[used], self.lam) if listed[:, used].all() else None
        distances = np.full((len(probe), len(gallery)), np.inf)
        for item, c, rows in zip(probe.items, cosines, listed, strict=True):
            ranker = whole or Ranker(gram[np.ix_(rows[used], rows[used])], gallery.items[rows], self.lam)
            found = np.full(len(gallery), np.inf)
            found[ranker.owners], rounds = ranker.rank(c[rows])
            np.minimum.at(found, gallery.items, rounds + 2 - c)  # unused items follow, by cosine
            np.minimum(distances[item], found, out=distances[item])
        return distances


class Ranker:
    """One gallery, as the Gram matrix of its unit rows. Equal rows are one atom, so that their owners tie."""

    def __init__(self, gram: np.ndarray, items: np.ndarray, lam: float) -> None:
        first_equal = np.argmax(gram >= gram.diagonal()[:, None] - 1e-12, axis=1)
        self.rows, atoms = np.unique(first_equal, return_inverse=True)
        self.G = (
            gram if len(self.rows) == len(gram) else np.ascontiguousarray(gram[np.ix_(self.rows, self.rows)])
        )
        self.owners, items = np.unique(items, return_inverse=True)
        self.items, self.atoms = np.divmod(np.unique(items * len(gram) + atoms), len(gram))
        self.sizes, self.lam = np.bincount(self.items), lam
        self.i, self.j = np.nonzero(self.items[:, None] == self.items)  # pairs of atoms within an item
        self.products = self.G[self.atoms[self.i], self.atoms[self.j]]

    def rank(self, cosines: np.ndarray) -> tuple[np.ndarray, int]:
        """The "distance" to each of `owners` of a probe with these cosines, and the number of rounds."""
        c = cosines[self.rows]
        places, votes, done = np.full(len(self.sizes), np.inf), np.zeros(len(self.sizes)), 0
        for done, a in enumerate(self.codes(c), start=1):
            residuals = self.residuals(a, c)
            found = residuals < 1
            places[found] = np.minimum(places, done + residuals / 2)[found]
            votes += found
            if votes.all() or (votes > self.sizes).any():
                break
        return places, done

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
