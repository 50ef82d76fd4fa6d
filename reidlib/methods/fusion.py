"""Fusion: two closed-form learners on one kernel, the mean of a kernel for each descriptor block.

Whitening shrinks the directions in which one person's samples differ and keeps every other, also those that
no training sample reaches, so it needs few people. Regression describes a sample by how much it resembles
each training person, which pays with many. Each compares by cosine, and `mix` weighs the two.
"""

from typing import ClassVar

import numpy as np
from scipy import sparse

from reidlib.methods.base import Matcher, require
from reidlib.methods.linalg import normalise_rows
from reidlib.methods.samples import Samples


class Fusion(Matcher):
    """ridge: added to both learners' kernel matrices. mix: regression's share, from 0 to 1."""

    video_rows: ClassVar[str] = "sample"
    default_features: ClassVar[str] = "whos+lomo+gog"

    def __init__(self, ridge: float = 0.3, mix: float = 0.5, scaling: str = "view") -> None:
        self.ridge, self.mix, self.scaling = ridge, mix, scaling

    def _fit(self, probe: Samples, gallery: Samples) -> None:
        require(self.ridge > 0, f"ridge must be above 0, not {self.ridge}")
        require(0 <= self.mix <= 1, f"mix must lie between 0 and 1, not {self.mix}")
        X = self.rows_ = np.vstack([probe.features, gallery.features])
        people = Samples(X, items=np.r_[probe.row_people, gallery.row_people])
        K, eye = X @ X.T, np.eye(len(X))
        Y = sparse.csr_array(people.averager > 0).T.toarray().astype(float)
        C = eye - Y @ people.averager
        self.whiten_ = C @ np.linalg.solve(C @ K @ C + self.ridge * eye, C)
        self.regress_ = np.linalg.solve(K + self.ridge * eye, Y)

    def _distances(self, probe: Samples, gallery: Samples) -> np.ndarray:
        X, Y = (normalise_rows(side.means()) for side in (probe, gallery))
        a, b = X @ self.rows_.T, Y @ self.rows_.T
        lengths = [np.sqrt(1 - (k @ self.whiten_ * k).sum(axis=1)) for k in (a, b)]
        whitened = (X @ Y.T - a @ self.whiten_ @ b.T) / np.outer(*lengths)
        regressed = normalise_rows(a @ self.regress_) @ normalise_rows(b @ self.regress_).T
        return 1 - (1 - self.mix) * whitened - self.mix * regressed
