"""The papers' settings, and their matching rates in percent. Nothing here was measured with this library."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from reidlib.errors import choose
from reidlib.methods import KVASL, PHDL
from reidlib.methods.kernels import KERNELS
from reidlib.methods.kvasl import BLIND

RANKS = {
    "ilids-vid": (1, 5, 10, 20, 50),
    "prid2011": (1, 5, 10, 15, 20),
    "ethz": (1, 5, 10, 15),
    "viper": (1, 5, 10, 20),
}
# Zhu et al., AAAI 2017: Tables 1 and 3 (iLIDS-VID), and Table 2 (PRID 2011). "phdl" has WHOS on both sides.
RATES = {
    "ilids-vid": {
        "rdc": (12.91, 29.02, 39.55, 51.94, 74.40),
        "kissme": (17.56, 41.73, 55.28, 68.74, 86.36),
        "isr": (10.15, 25.86, 35.39, 47.24, 71.05),
        "xqda": (16.77, 38.58, 52.31, 63.55, 84.30),
        "psdml": (13.49, 33.75, 45.56, 56.33, 80.46),
        "lerm": (15.26, 37.12, 49.68, 61.95, 90.92),
        "phdl-w": (20.08, 44.37, 58.94, 71.46, 92.53),
        "phdl": (22.32, 46.75, 61.29, 73.65, 93.37),
        "phdl stfv3d": (24.83, 46.31, 60.06, 73.13, 93.29),
        "phdl whos+stfv3d": (28.15, 50.37, 65.88, 80.35, 95.42),
    },
    "prid2011": {
        "rdc": (15.47, 38.75, 53.82, 62.65, 69.02),
        "kissme": (23.08, 51.22, 66.15, 73.91, 79.81),
        "isr": (15.69, 37.37, 51.53, 60.47, 67.95),
        "xqda": (24.65, 49.29, 62.83, 70.64, 76.28),
        "psdml": (19.54, 47.81, 60.42, 67.65, 74.83),
        "lerm": (22.31, 50.66, 63.95, 71.09, 78.47),
        "phdl": (38.30, 64.12, 77.26, 85.73, 90.18),
        "phdl stfv3d": (33.58, 64.04, 84.27, 88.76, 91.01),
        "phdl whos+stfv3d": (41.92, 67.25, 85.47, 90.04, 92.44),
    },
}
BASELINES = ("rdc", "kissme", "isr", "xqda", "psdml", "lerm")
# The ranges called stable in the discussion of Fig. 5. That of lam, 0.006 to 0.016, is relative to its 0.012.
STABLE = {"n_components": (400, 600), "alpha": (6, 16), "lam": (1 / 2, 4 / 3)}
PHDL_ITERATIONS = 20  # within which PHDL is said to converge, in the discussion of Fig. 6
PHDL_LEVELS_OFF = 15  # the iteration after which its energy "begins to stabilize"
ADMM_PASSES = 10  # it "usually" takes fewer, says the section on complexity
VIDEO_FEATURES = ("stfv3d", "whos+stfv3d")  # the other two rows of PHDL in Tables 1 and 2

STILL_RATES = {
    "ethz": {  # Zhou et al., BMVC 2015, Table 1. "kvasl" has the RBF kernel. The features are not stated.
        "kissme": (65.51, 83.67, 87.34, 89.59),
        "kvasl linear": (78.77, 88.63, 90.41, 92.60),
        "kvasl": (70.55, 85.75, 89.45, 91.23),
    },
    "viper": {
        "klfda histlbp": (32.3, 65.8, 79.7, 90.9),  # Xiong et al., ECCV 2014, from Shi et al., CVPR 2015
        "xqda lomo": (40.00, 68.13, 80.51, 91.08),  # Liao et al., CVPR 2015
        "xqda gog": (49.72, 79.72, 88.67, 94.53),  # Matsukawa et al., CVPR 2016, with their release
    },
}
MARKET = {  # rank 1 and mAP on Market-1501, single query, as its leaderboards list them
    "euclidean lomo": (26.07, 7.75),
    "xqda lomo": (43.79, 22.22),
}
KVASL_BASELINES = ("kissme", "svmml", "klfda")
Rates = Mapping[str, Mapping[str, Sequence[float]]]


def reported(tables: Rates = RATES) -> pd.DataFrame:
    """A row for each `dataset`, `method` and `metric`, with the paper's figure as `mean`."""
    rows = [
        (dataset, method, f"rank{rank}", rate)
        for dataset, methods in tables.items()
        for method, rates in methods.items()
        for rank, rate in zip(RANKS[dataset], rates, strict=True)
    ]
    return pd.DataFrame(rows, columns=["dataset", "method", "metric", "mean"])


def phdl_preset(dataset: str) -> str:
    """The PHDL preset that the paper used on a data set. Other data gets that of iLIDS-VID."""
    return "published-prid2011" if dataset == "prid2011" else "published"


def phdl_form(name: str, dataset: str, **settings: Any) -> PHDL:
    """The PHDL that the notebooks call `name`, such as "phdl repaired" or "phdl-w", at the paper's sizes.

    `settings` change the default and the repaired form. The published one stays as printed.
    """
    paper = PHDL.presets[phdl_preset(dataset)]
    ours = {size: paper[size] for size in ("n_atoms", "n_components")} | settings
    forms = {
        "": ours,
        " repaired": {**PHDL.presets["repaired"], **ours},
        " published": paper,
        " published+mean": {**paper, "distance": "mean"},
        " published+equal": {**paper, "cycles": 4, "scaling": "none"},
    }
    named = {
        model + form: {**values, "project": model == "phdl"}
        for model in ("phdl", "phdl-w")
        for form, values in forms.items()
    }
    return PHDL(**choose("form of PHDL", name, named))


def kvasl_form(name: str, **settings: Any) -> KVASL:
    """The KVASL that the notebooks call `name`: "kvasl", then a preset, a kernel, "shared" or "blind"."""
    words = {
        **KVASL.presets,
        **{kernel: {"kernel": kernel} for kernel in KERNELS},
        "shared": {"shared": True},
        "blind": BLIND,
    }
    for word in name.removeprefix("kvasl").split():
        settings |= choose("form of KVASL", word, words)
    return KVASL(**settings)


def best(dataset: str) -> tuple[float, str]:
    """A paper's highest rank 1 on one of its data sets, and the variant that reached it."""
    rate, name = max((rates[0], name) for name, rates in (RATES | STILL_RATES)[dataset].items())
    return rate, {"phdl whos+stfv3d": "WHOS and STFV3D", "kvasl linear": "the linear kernel"}[name]


def stable(parameter: str, value: float, centre: float) -> bool:
    """Whether a value lies in a range that the paper calls stable, in a scan around `centre`."""
    if parameter not in STABLE:
        return False
    low, high = STABLE[parameter]
    return low - 1e-3 <= (value / centre if parameter == "lam" else value) <= high + 1e-3


def beside(summary: pd.DataFrame, dataset: str, kind: str, tables: Rates = RATES) -> pd.DataFrame:
    """A summary whose `source` is `kind`, with the paper's row, if any, under the forms of each method."""
    rows = summary["method"].str.replace(r" (repaired|published(\+\w+)?|strongest)", "", regex=True)
    paper = reported(tables).loc[lambda table: table["dataset"] == dataset].assign(source="reported")
    parts = [
        part
        for row in rows.unique()
        for part in (summary[rows == row].assign(source=kind), paper[paper["method"] == row])
    ]
    return pd.concat(parts, ignore_index=True)[["method", "source", "metric", "mean", "low", "high"]]


def beside_market(summary: pd.DataFrame) -> pd.DataFrame:
    """A measured summary of Market-1501, with the reported row under each method that has one."""
    rows = [
        (name, *cell) for name, rates in MARKET.items() for cell in zip(("rank1", "map"), rates, strict=True)
    ]
    reported = pd.DataFrame(rows, columns=["method", "metric", "mean"]).assign(source="reported")
    both = pd.concat([summary.assign(source="measured"), reported]).set_index("method")
    return both.loc[summary["method"].unique(), ["source", "metric", "mean", "low", "high"]].reset_index()


def reported_on(settings: Mapping[str, Any]) -> dict[str, dict[str, float]]:
    """Other authors' figures for an experiment's data set, if it follows their protocol."""
    name, usual = settings["dataset"], settings["cameras"] == ["1", "2"] and settings["query"] == "image"
    if name == "market1501" and settings["cameras"] == ["all", "all"] and settings["query"] == "image":
        return {method: dict(zip(("rank1", "map"), rates, strict=True)) for method, rates in MARKET.items()}
    tables = (RATES | STILL_RATES).get(name, {}) if usual or name == "ethz" else {}
    return {
        method: {f"rank{k}": rate for k, rate in zip(RANKS[name], rates, strict=True)}
        for method, rates in tables.items()
    }
