"""Fusion: one matcher on several descriptors, for images and videos alike.

It has two closed-form learners: `subspace` for few training pictures, and `regression` for many. Either
embeds a sample, and samples are compared by cosine. A gallery item that resembles the training probes
resembles everyone, and loses `hubness` times its likeness to the nearest of them.
"""

from contextlib import AbstractContextManager
from itertools import chain
from typing import ClassVar

import numpy as np
import pandas as pd

from reidlib.errors import choose
from reidlib.methods import kernels
from reidlib.methods.base import Embedder, require
from reidlib.methods.cameras import content_marks, evenly_few, several_cameras, thinned
from reidlib.methods.folds import held_out_people
from reidlib.methods.fusion import regression, subspace
from reidlib.methods.limits import budget, require_room
from reidlib.methods.linalg import normalise_rows
from reidlib.methods.samples import Samples

COUPLINGS, RESIDUALS = (1.0, 0.75, 0.5), (1.0, 0.5, 0.2)  # the first of each serves when people are too few
FOLDS, FEWEST = 4, 12  # of the validation, and the people that it needs
MANY = 80  # people; with fewer, the regression is not worth trying
NEIGHBOURS = 5  # the training probes that measure a hub
BATCH = 256  # training rows that are widened to float64 at a time
SUBSPACE_ROWS, REGRESSION_ROWS = 4096, 16_384  # beyond these, each person's pictures are thinned


class Fusion(Embedder):
    """Our own matcher, and the strongest here.

    Parameters
    ----------
    coupling : float, optional
        For the subspace: multiplies the kernel between the two cameras. 1 switches that off, and is the rule
        with more cameras. By default it is chosen on folds of the training people.
    residual : float, optional
        For the subspace: the weight of what lies outside it. By default it is chosen likewise.
    ridge : float
        For the subspace: of the whitening, which a huge value switches off.
    hubness : float
        The weight of the penalty on gallery items that resemble everyone.
    scaling : {"view", "pooled", "none"}
        See `Matcher`.
    learner : {"auto", "subspace", "regression"}
        "auto" takes the subspace up to 2,000 training rows, under 80 people, or if `coupling` or `residual`
        is given. Otherwise it takes whichever ranks held-out training people better.

    Attributes
    ----------
    learner_ : str
        The learner in use.
    coupling_, residual_ : float
        The subspace's values in use.
    """

    video_rows: ClassVar[str] = "sample"
    default_features: ClassVar[str] = "whos+lomo+gog"
    row_copies: ClassVar[int] = 2
    learner_ = "subspace"

    def __init__(
        self,
        coupling: float | None = None,
        residual: float | None = None,
        ridge: float = 0.02,
        hubness: float = 0.3,
        scaling: str = "view",
        learner: str = "auto",
    ) -> None:
        self.coupling = coupling
        self.residual = residual
        self.ridge = ridge
        self.hubness = hubness
        self.scaling = scaling
        self.learner = learner

    def _budget(self, *sides: Samples) -> AbstractContextManager[None]:
        """Many rows are sketched as they are read, and each learner then asks for its own room."""
        return (
            budget() if sum(len(side.items) for side in sides) > kernels.MAX_ROWS else super()._budget(*sides)
        )

    def _fit(self, probe: Samples, gallery: Samples) -> None:
        choose("learner", self.learner, dict.fromkeys(("auto", "subspace", "regression")))
        require(self.coupling is None or 0 < self.coupling <= 1, "coupling must be above 0 and at most 1")
        require(self.residual is None or 0 <= self.residual <= 1, "residual must lie between 0 and 1")
        require(self.ridge >= 1e-6, f"ridge must be at least 1e-6, not {self.ridge}")
        require(0 <= self.hubness <= 1, f"hubness must lie between 0 and 1, not {self.hubness}")
        many = len(probe.items) + len(gallery.items) > kernels.MAX_ROWS and _people(probe, gallery) >= MANY
        undecided = self.learner == "auto" and many and self.coupling is self.residual is None
        if not ((undecided or self.learner == "regression") and self._fit_regression(probe, gallery)):
            sides = thinned(probe, gallery, SUBSPACE_ROWS)
            with budget(self.row_copies * sum(side.rows_held * side.width for side in sides)):
                self._fit_subspace(*kernels.few_rows(*sides))

    def _fit_regression(self, probe: Samples, gallery: Samples) -> bool:
        """Fit it and return True, unless the subspace may be chosen and does better."""
        probe, gallery = _at_most(probe, gallery, REGRESSION_ROWS)
        plan, first, count = (
            regression.sketch_plan(probe.width),
            len(probe.items),
            len(probe.items) + len(gallery.items),
        )
        require_room(count, 2 * count + abs(plan).max(), copies=0.6)
        rows = np.empty((count, abs(plan).max()), np.float32)
        sides = (probe, rows[:first]), (gallery, rows[first:])
        probe, gallery = (side.with_features(regression.sketch(side, plan, out)) for side, out in sides)
        gram = regression.gram_matrix(rows)
        if self.learner == "auto" and not self._regression_wins(gram, probe, gallery):
            return False
        fitted = regression.regress(gram, np.r_[probe.row_people, gallery.row_people])
        self.learner_, self.sketch_, self.rows_ = "regression", plan, rows
        self.coefficients_, self.axes_, self.cohort_ = (
            fitted.coefficients,
            fitted.axes,
            fitted.strangers[:first],
        )
        return True

    def _regression_wins(self, gram: np.ndarray, probe: Samples, gallery: Samples) -> bool:
        """On one fold. To be quick, the subspace learns from the mean of each person in each camera."""
        people, in_gallery = (
            np.r_[probe.row_people, gallery.row_people],
            np.arange(len(gram)) >= len(probe.items),
        )
        out = np.isin(people, held_out_people(probe, gallery, FOLDS)[0][:300])
        p, g, fitting = out & ~in_gallery, out & in_gallery, np.ix_(~out, ~out)

        def loss(cosines: np.ndarray) -> float:
            return subspace.log_ranks(cosines, people[p], people[g], sharpness=1000).sum()

        groups = Samples(in_gallery[~out, None], items=_groups(probe, gallery)[~out])
        sums, second = groups.averager.astype(np.float32), groups.means()[:, 0] > 0.5
        among = (sums @ (sums @ gram[fitting]).T).astype(float)
        lengths, owners = (
            np.sqrt(among.diagonal()) + 1e-12,
            people[~out][np.unique(groups.items, return_index=True)[1]],
        )
        a, b = ((sums @ gram[np.ix_(~out, side)]).T / lengths for side in (p, g))
        among, losses = among / np.outer(lengths, lengths), []
        for coupling in self._couplings(probe, gallery):
            metrics = subspace.metrics(
                subspace.couple(among, second, coupling), owners, self.ridge, RESIDUALS
            )
            coupled = (
                coupling * gram[np.ix_(p, g)],
                np.where(second, coupling * a, a),
                np.where(second, b, coupling * b),
            )
            losses += [
                loss(subspace.cosines(*coupled, M, r)) for M, r in zip(metrics, RESIDUALS, strict=True)
            ]
        coefficients, axes, _ = regression.regress(gram[fitting], people[~out])
        a, b = (regression.embed(gram[np.ix_(side, ~out)], coefficients, axes) for side in (p, g))
        return loss(a @ b.T) < min(losses)

    def _fit_subspace(self, probe: Samples, gallery: Samples) -> None:
        X, Y, people = probe.features, gallery.features, np.r_[probe.row_people, gallery.row_people]
        require_room(len(people), len(people), copies=6)
        gram = np.block([[X @ X.T, cross := X @ Y.T], [cross.T, Y @ Y.T]])
        lengths = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
        gram /= np.outer(lengths, lengths)
        self.learner_, self.in_gallery_ = "subspace", np.arange(len(gram)) >= len(X)
        self.rows_ = np.empty((len(gram), probe.width), np.float32)
        for row, given, length in zip(self.rows_, chain(X, Y), lengths, strict=True):
            np.divide(given, length, out=row)
        self.coupling_, self.residual_ = self._choose(gram, people, probe, gallery)
        K = subspace.couple(gram, self.in_gallery_, self.coupling_)
        (self.metric_,) = subspace.metrics(K, people, self.ridge, [self.residual_])
        self.cohort_ = K[~self.in_gallery_]

    def _couplings(self, probe: Samples, gallery: Samples) -> tuple[float, ...]:
        if self.coupling is not None:
            return (self.coupling,)
        return COUPLINGS[:1] if several_cameras(probe, gallery) else COUPLINGS

    def _choose(
        self, gram: np.ndarray, people: np.ndarray, probe: Samples, gallery: Samples
    ) -> tuple[float, float]:
        """The coupling and residual under which held-out people rank best."""
        couplings, residuals = (
            self._couplings(probe, gallery),
            RESIDUALS if self.residual is None else (self.residual,),
        )
        losses = np.zeros((len(couplings), len(residuals)))
        if losses.size > 1 and _people(probe, gallery) >= FEWEST:
            for held in held_out_people(probe, gallery, FOLDS):
                out = np.isin(people, held)
                p, g = out & ~self.in_gallery_, out & self.in_gallery_
                for i, coupling in enumerate(couplings):
                    K = subspace.couple(gram, self.in_gallery_, coupling)
                    for j, M in enumerate(
                        subspace.metrics(K[~out][:, ~out], people[~out], self.ridge, residuals)
                    ):
                        cosines = subspace.cosines(K[p][:, g], K[p][:, ~out], K[g][:, ~out], M, residuals[j])
                        losses[i, j] += subspace.log_ranks(cosines, people[p], people[g]).sum()
        row, column = divmod(int(losses.argmin()), len(residuals))
        return couplings[row], residuals[column]

    def _transform(self, side: Samples, is_gallery: bool) -> np.ndarray:
        """The embedding, and one more number, which carries a gallery item's penalty."""
        embed = self._embed_by_regression if self.learner_ == "regression" else self._embed_in_subspace
        parts, likeness = embed(side, is_gallery)
        if not is_gallery:
            return np.hstack([*parts, np.ones((len(side), 1))])
        nearest = np.sort(likeness, axis=1)[:, -NEIGHBOURS:]
        return np.hstack([*parts, -self.hubness * nearest.mean(axis=1, keepdims=True)])

    def _common_space(self, probe: Samples, gallery: Samples) -> tuple[Samples, ...] | None:
        """Re-ranking deals with hubs itself, so the regression's embeddings go without their penalty."""
        if self.learner_ != "regression":
            return None
        parts = (side.parts(1 + len(side.items) // 4096) for side in (probe, gallery))
        return tuple(
            Samples(np.vstack([self._embed_by_regression(part, False)[0][0] for part in own]))
            for own in parts
        )

    def _embed_by_regression(self, side: Samples, is_gallery: bool) -> tuple[list[np.ndarray], np.ndarray]:
        """The embedding of each item, and its cosines with the training probes."""
        rows = regression.sketch(side, self.sketch_)
        parts = regression.in_blocks(
            lambda block: regression.embed(rows[block] @ self.rows_.T, self.coefficients_, self.axes_),
            len(rows),
            "embedding",
        )
        points = normalise_rows(side.averager @ np.vstack(parts))
        return [points], points @ self.cohort_.T

    def _embed_in_subspace(self, side: Samples, is_gallery: bool) -> tuple[list[np.ndarray], np.ndarray]:
        """Likewise. The inner product of a probe's parts and a gallery item's is `subspace.cosines`."""
        require_room(len(self.rows_), len(side), "pass fewer samples at a time", copies=6)
        X, M, residual = normalise_rows(side.means()), self.metric_, self.residual_
        k = np.hstack([X @ rows.T for rows in np.split(self.rows_, range(BATCH, len(self.rows_), BATCH))])
        k[:, self.in_gallery_ != is_gallery] *= self.coupling_
        kM = k @ M
        lengths = subspace.lengths(k, kM, residual)[:, None]
        if not is_gallery:
            X *= residual * self.coupling_ / lengths
            return [X, kM / lengths], k
        cohort = subspace.lengths(self.cohort_, self.cohort_ @ M, residual)
        X /= lengths
        return [X, k / lengths], (residual * k[:, ~self.in_gallery_] + kM @ self.cohort_.T) / lengths / cohort


def _people(probe: Samples, gallery: Samples) -> int:
    return len(np.intersect1d(probe.item_people, gallery.item_people))


def _groups(probe: Samples, gallery: Samples) -> np.ndarray:
    """A number for each row, which the rows of one person, side and camera share."""
    labels = [
        (i, person, camera)
        for i, side in enumerate((probe, gallery))
        for person, camera in zip(
            side.row_people, side.row_people if side.cameras is None else side.cameras, strict=True
        )
    ]
    return pd.factorize(pd.Series(labels))[0]


def _at_most(probe: Samples, gallery: Samples, limit: int) -> tuple[Samples, Samples]:
    if len(groups := _groups(probe, gallery)) <= limit:
        return probe, gallery
    keep = evenly_few(
        groups, np.r_[content_marks(probe), content_marks(gallery)], np.ones(len(groups)), limit
    )
    return probe.take(keep[: len(probe.items)]), gallery.take(keep[len(probe.items) :])
