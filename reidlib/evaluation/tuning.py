"""Choose a method's settings by cross-validation over the training people."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import ParameterGrid

from reidlib.errors import ReidError
from reidlib.evaluation.ranking import score_ranking
from reidlib.methods import METHODS
from reidlib.methods.base import Grid, Matcher, require
from reidlib.methods.folds import ENOUGH, Sides, person_folds
from reidlib.methods.limits import NoRoom
from reidlib.methods.samples import Samples
from reidlib.methods.sharing import sharing
from reidlib.methods.transformer import as_method


class Tuned(BaseEstimator):
    """A method that tries each candidate on held-out training people, and refits the best on all of them.

    The best has the highest mAP, which is steadier than rank 1 on a small fold; a tie goes to the settings as
    given. A candidate that the method refuses, such as an unbounded PHDL, is left out. If it refuses all that
    the grid offers, so does `fit`.

    Parameters
    ----------
    method : Matcher or transformer
        With the settings as given.
    grid : mapping or sequence of mappings, optional
        As for scikit-learn's `ParameterGrid`. The default is the method's own, less any setting that was
        changed from its default.
    folds : int
        Of the training people.
    random_state : int
        Of the folds.
    enough : int or None
        The folds end once so many people have been held out. None runs them all.

    Examples
    --------
    >>> from reidlib.methods import XQDA
    >>> Tuned(XQDA(), {"ridge": [0.001, 0.01]}).candidates()
    [{}, {'ridge': 0.01}]
    """

    def __init__(
        self,
        method: Matcher,
        grid: Grid | None = None,
        folds: int = 5,
        random_state: int = 0,
        enough: int | None = ENOUGH,
    ) -> None:
        self.method = method
        self.grid = grid
        self.folds = folds
        self.random_state = random_state
        self.enough = enough

    @property
    def video_rows(self) -> str:
        return as_method(self.method).video_rows

    @property
    def default_features(self) -> str:
        return as_method(self.method).default_features

    @property
    def bounded_(self) -> bool:
        return getattr(self.best_, "bounded_", True)

    def candidates(self) -> list[dict[str, Any]]:
        """The changes to try, starting with none."""
        found: list[dict[str, Any]] = [{}]
        for changes in self._changes():
            if changes not in found:
                found.append(changes)
        return found

    def _changes(self) -> Iterator[dict[str, Any]]:
        """How each point of the grid differs from the settings as given."""
        grid = getattr(self.method, "grid", {}) if self.grid is None else self.grid
        given = self.method.get_params()
        defaults = type(self.method)().get_params() if grid and self.grid is None else {}
        for point in ParameterGrid(grid):
            require(point.keys() <= given.keys(), f"the grid names a setting outside {', '.join(given)}")
            free = [name for name in point if self.grid is not None or given[name] == defaults[name]]
            yield {name: point[name] for name in free if point[name] != given[name]}

    def fit(self, probe: Samples, gallery: Samples) -> Self:
        """Leaves each candidate's held-out mAP in `trials_`, the best in `chosen_`, its model in `best_`."""
        candidates = self.candidates()
        scores = np.full(len(candidates), np.nan)
        if len(candidates) > 1:
            folds = person_folds(probe, gallery, self.folds, self.random_state, self.enough)
            refusals: dict[int, ReidError] = {}
            scores = np.mean([self._scores(candidates, refusals, *fold) for fold in folds], axis=0)
            offered = {candidates.index(changes) for changes in self._changes()}
            if offered <= refusals.keys():
                name, first = type(self.method).__name__, refusals[min(offered)]
                raise ReidError(f"{name} refused every candidate in the grid: {first}") from first
        self.trials_ = pd.DataFrame({"changes": candidates, "map": scores})
        self.chosen_ = candidates[np.nan_to_num(scores).round(9).argmax()]
        self.best_ = self._with(self.chosen_).fit(probe, gallery)
        return self

    def distances(self, probe: Samples, gallery: Samples) -> np.ndarray:
        require(hasattr(self, "best_"), "this Tuned has not been fitted; call fit(probe, gallery) first")
        return self.best_.distances(probe, gallery)

    def _with(self, changes: dict[str, Any]) -> Matcher:
        return as_method(
            clone(self.method).set_params(
                **{name: clone(value, safe=False) for name, value in changes.items()}
            )
        )

    def _scores(
        self, candidates: list[dict[str, Any]], refusals: dict[int, ReidError], fitting: Sides, held: Sides
    ) -> np.ndarray:
        """Each candidate's mAP on one fold. Those that are alike are fitted in a row, to share their work."""
        settings = [self.method.get_params() | changes for changes in candidates]
        scores = np.full(len(candidates), np.nan)
        with sharing(shares_work(self.method)):
            for i in sorted(
                range(len(scores)), key=lambda i: repr((settings[i].get("scaling"), settings[i]))
            ):
                try:
                    distances = self._with(candidates[i]).fit(*fitting).distances(*held)
                    scores[i] = 100 * score_ranking(distances, held[0].item_people, held[1].item_people).map
                except NoRoom:
                    raise
                except ReidError as error:
                    refusals[i] = error.with_traceback(None)
        return scores


def shares_work(method: Matcher | Tuned) -> bool:
    """Whether a method is known to leave its samples unchanged, so that other fits may use them too."""
    return type(method) in METHODS.values()
