"""Compare ways to match without training: `python benchmarks/untrained.py`. It needs VIPeR and WARD.

Each figure is rank 1 on the training people of the first split, so no test person of it takes part.
"""

from itertools import combinations, permutations

import numpy as np
import pandas as pd

from reidlib.evaluation import Experiment
from reidlib.search.untrained import centred_cosine

NAMES = ("whos", "histlbp", "lomo", "gog")
CENTRES = {"gallery": 1.0, "none": np.inf}
VIEWS = [("viper", ("1", "2")), *(("ward", pair) for pair in permutations("123", 2))]


def rank1(dataset: str, cameras: tuple[str, ...]) -> list[dict[str, object]]:
    """A row for each centre and set of descriptors."""
    experiment = Experiment(dataset, "+".join(NAMES), cameras=cameras, splits=1)
    probe, gallery = experiment.training(0, "whole" if experiment.dataset.stills else "sample")
    cuts = np.cumsum([sum(descriptor.blocks) for descriptor in experiment.descriptors])[:-1]
    X, Y = (np.split(side.means(), cuts, axis=1) for side in (probe, gallery))
    rows: list[dict[str, object]] = []
    for centre, zeros in CENTRES.items():
        found = (centred_cosine(x, y, y.sum(axis=0) / (len(y) + zeros)) for x, y in zip(X, Y, strict=True))
        distances = dict(zip(NAMES, found, strict=True))
        for names in (names for count in range(1, 5) for names in combinations(NAMES, count)):
            best = gallery.item_people[np.sum([distances[name] for name in names], axis=0).argmin(axis=1)]
            score = 100 * np.mean(best == probe.item_people)
            rows.append({"dataset": dataset, "features": "+".join(names), "centre": centre, "rank1": score})
    return rows


if __name__ == "__main__":
    scores = pd.DataFrame(row for view in VIEWS for row in rank1(*view))
    table = scores.pivot_table("rank1", ["features", "centre"], "dataset")
    print(table.assign(mean=table.mean(axis=1)).sort_values("mean", ascending=False).round(1).to_string())
