"""Protocols, ranking metrics and tables of results."""

from reidlib.evaluation.protocol import Experiment, Trial
from reidlib.evaluation.ranking import Ranking, score_ranking
from reidlib.evaluation.results import curves, display_table, evaluate, paired, summarise

__all__ = [
    "Experiment",
    "Ranking",
    "Trial",
    "curves",
    "display_table",
    "evaluate",
    "paired",
    "score_ranking",
    "summarise",
]
