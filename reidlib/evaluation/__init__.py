"""Protocols, ranking metrics and tables of results."""

from reidlib.evaluation.experiment import Experiment, Trial
from reidlib.evaluation.protocol import select
from reidlib.evaluation.queries import per_query
from reidlib.evaluation.ranking import Ranking, score_ranking
from reidlib.evaluation.reranking import Reranked, rerank
from reidlib.evaluation.results import curves, display_table, evaluate, paired, summarise
from reidlib.evaluation.splits import make_splits
from reidlib.evaluation.tuning import Tuned

__all__ = [
    "Experiment",
    "Ranking",
    "Reranked",
    "Trial",
    "Tuned",
    "curves",
    "display_table",
    "evaluate",
    "make_splits",
    "paired",
    "per_query",
    "rerank",
    "score_ranking",
    "select",
    "summarise",
]
