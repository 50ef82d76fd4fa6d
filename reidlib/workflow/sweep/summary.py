"""The points' results as one table, and its plot."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from reidlib import plots
from reidlib.files import SOFTWARE, writing
from reidlib.workflow.tables import Rows

MAX_PANELS, MAX_CURVES = 15, 10


def cell(value: Any) -> Any:
    """A parameter's value as `-p` would take it."""
    return value if type(value) in (str, int, float) else json.dumps(value, ensure_ascii=False)


def join(grid: Mapping[str, Mapping[str, Any]], rows: Mapping[str, Rows]) -> pd.DataFrame:
    """Each point's rows between its grid values and its key. A name that the rows use gains `sweep_`."""
    own = list(dict.fromkeys(name for table in rows.values() for row in table for name in row))
    added: list[str] = []
    for name in [*next(iter(grid.values())), "point"]:
        while name in own or name in added:
            name = f"sweep_{name}"
        added.append(name)
    records = [
        [*map(cell, values.values()), *(row.get(name, "") for name in own), key]
        for key, values in grid.items()
        for row in rows.get(key, [])
    ]
    return pd.DataFrame(records, columns=[*added[:-1], *own, added[-1]], dtype=object)


def numeric(column: pd.Series) -> bool:
    return {type(value) for value in column if value != ""} in ({int}, {float}, {int, float})


def label(table: pd.DataFrame, columns: Sequence[str]) -> list[str]:
    """For each row, text such as "phdl, seed=1"."""
    prefix = {name: "" if name == "method" else f"{name}=" for name in columns}
    return [
        ", ".join(f"{prefix[n]}{v}" for n, v in row.items()) for _, row in table[list(columns)].iterrows()
    ]


def to_draw(table: pd.DataFrame, swept: Sequence[str]) -> tuple[pd.DataFrame, str]:
    """A row for each marker, with its `panel` and `curve`, and a note on how rows were reduced to one."""
    own = [name for name in table.columns[len(swept) : -1] if f"sweep_{name}" not in swept]
    numbers = [name for name in own if numeric(table[name])]
    groups = [name for name in own if name not in (*numbers, "metric") and table[name].nunique() > 1]
    others = [name for name in swept[1:] if table[name].nunique() > 1]
    panel, curve = (groups, others) if others else ([], groups)
    marks = pd.DataFrame({"x": table[swept[0]], "panel": label(table, panel), "curve": label(table, curve)})
    values, keys = table[numbers].replace("", np.nan).astype(float), ["metric", "panel", "curve", "x"]
    if "mean" in numbers:
        scores = ["mean", "low", "high"] if {"low", "high"} <= set(numbers) else ["mean"]
        steps = [name for name in numbers if name not in scores]
        long = marks.assign(metric=table.get("metric", "mean")).join(values[scores])
        long = long.loc[values.sort_values(steps, kind="stable").index]
        note = f"at the largest {', '.join(steps) or 'row'}"
        drawn = long.drop_duplicates(keys, keep="last").sort_index()
    else:
        prefix = table["metric"].astype(str) + " " if "metric" in own and "metric" not in numbers else ""
        parts = [marks.assign(metric=prefix + name, mean=values[name]) for name in numbers]
        long = pd.concat(parts or [marks[:0].assign(metric="", mean=0.0)])
        note, drawn = "mean of each point's rows", long.groupby(keys, sort=False).mean().reset_index()
    return drawn, note if len(drawn) < len(long) else ""


def plot(table: pd.DataFrame, n_swept: int, title: str, path: Path) -> None:
    """Draw each metric against the first parameter that varies, if the table has any number to draw."""
    swept = sorted(table.columns[:n_swept], key=lambda name: table[name].nunique() < 2)
    drawn, note = to_draw(table, swept)
    if drawn.empty:
        return
    x, curves = drawn["x"].unique(), drawn["curve"].unique()
    panels = list(drawn.groupby(["metric", "panel"], sort=False))
    notes = [note, *[f"first {MAX_PANELS} panels"] * (len(panels) > MAX_PANELS)]
    notes += [f"first {MAX_CURVES} curves"] * (len(curves) > MAX_CURVES)
    panels, by_value = panels[:MAX_PANELS], "" not in x and numeric(drawn["x"])
    columns = min(len(panels), 3)
    figure, axes = plots.panels(columns, -(-len(panels) // columns), squeeze=False)
    for ax, ((metric, panel), rows) in zip(axes.flat, panels, strict=False):
        rows = rows[rows["curve"].isin(curves[:MAX_CURVES])]
        rows = rows.assign(x=pd.to_numeric(rows["x"]) if by_value else rows["x"].map(list(x).index))
        ax.set_xscale("log" if by_value and 0 < 50 * min(x) <= max(x) else "linear")
        labels = {"xlabel": swept[0], "ylabel": plots.plain(metric), "title": plots.plain(panel)}
        plots.lines(rows, "x", by="curve" if any(rows["curve"]) else None, ax=ax, **labels)
        if not by_value:
            ax.set_xticks(range(len(x)), [plots.plain(value) for value in x])
    for ax in axes.flat[len(panels) :]:
        ax.remove()
    with plots.theme(), writing(path):
        figure.suptitle(plots.plain("\n".join(filter(None, [title, "; ".join(filter(None, notes))]))))
        figure.savefig(path, dpi=200, bbox_inches="tight", metadata={"Software": SOFTWARE})
    plt.close(figure)
