"""Data in, axes out. The theme applies only inside these functions, and leaves no global state.

Tables are tidy, as `summarise` gives them: a row for each point, with its `mean`, and `low` and `high` if it
has an interval. Further keywords go to `Axes.set`: `title`, `xlabel`, `ylim`, `xscale` and so on.
"""

import io
import re
from collections.abc import Callable, Mapping, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator
from matplotlib.transforms import ScaledTranslation

from reidlib.files import SOFTWARE
from reidlib.typeset import proper_name

PALETTE = sns.color_palette("colorblind").as_hex()
BLUE, ORANGE, GREEN, RED, PURPLE, BROWN, PINK, GREY, _, SKY = PALETTE
THEME: dict[Any, Any] = {
    **sns.axes_style("whitegrid", {"grid.color": ".92", "font.sans-serif": ["DejaVu Sans"]}),
    **sns.plotting_context("paper"),
    "axes.prop_cycle": mpl.rcsetup.cycler(color=PALETTE),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.dpi": 120,
    "legend.fontsize": 8,
    "legend.edgecolor": "none",
    "lines.markersize": 4,
    "pdf.fonttype": 42,
}
STYLES = {  # colour, marker, line: no two methods differ by colour alone
    "euclidean": (GREY, "x", ":"),
    "phdl": (BLUE, "o", "-"),
    "phdl-w": (SKY, "8", "--"),
    "phdl repaired": ("#14213D", "s", "-"),
    "phdl published": (RED, "D", "-."),
    "phdl published+mean": ("#CC6677", "H", "--"),
    "phdl published+equal": ("#E69F00", ".", "-"),
    "kvasl published-linear": ("#EE7733", "|", "--"),
    "kvasl": (GREEN, "^", "-"),
    "kvasl repaired": ("#004488", "+", "-"),
    "kvasl published": ("#BB5566", "1", "-"),
    "kvasl linear": ("#44AA99", "2", "-."),
    "kvasl chi2": ("#AA4499", "3", "--"),
    "kvasl rbf-chi2": ("#997700", "4", ":"),
    "kissme": (ORANGE, "v", "--"),
    "rdc": (BROWN, "<", ":"),
    "isr": (PINK, ">", "-."),
    "xqda": (PURPLE, "P", "-"),
    "psdml": ("#999933", "p", "--"),
    "lerm": ("#882255", "h", ":"),
    "svmml": ("#332288", "X", "-."),
    "klfda": ("#117733", "d", "--"),
    "fusion": ("#000000", "*", "-"),
}
VARIANTS = {"stfv3d": ("^", ":"), "whos+stfv3d": ("v", "--"), "shared": ("o", ":"), "blind": ("x", "--")}
VERDICT_LOOKS = {"holds": (GREEN, "^"), "not settled": (GREY, "o"), "fails": (RED, "v")}
SPARE_COLOURS = ("#E6194B", "#00A5B5", "#6F2DBD", "#7A9A01", "#8C510A", "#F032E6")  # for users' methods
MARKERS, LINES = "osD^v<>PXp", ("-", "--", "-.", ":")


def theme() -> Any:
    """The theme, as a `with` block or a decorator, for drawing by hand."""
    return mpl.rc_context(THEME)


def style(label: object, position: int = 0) -> dict[str, Any]:
    """A method's fixed look.

    Parameters
    ----------
    label : object
        A method's name. A variant such as "kvasl rbf" has its colour.
    position : int
        Decides the look of any other label.
    """
    name = str(label).lower()
    families = _families(label)
    colour = STYLES[max(families, key=len)][0] if families else PALETTE[position % len(PALETTE)]
    marks = MARKERS[position % len(MARKERS)], LINES[position % len(LINES)]
    look = STYLES.get(name, (colour, *VARIANTS.get(name.rpartition(" ")[2], marks)))
    return dict(zip(("color", "marker", "linestyle"), look, strict=True))


def _families(label: object) -> list[str]:
    """The built-in methods whose name starts a label."""
    return [known for known in STYLES if re.match(rf"{re.escape(known)}\b(?!:)", str(label).lower())]


@theme()
def panels(
    columns: int = 1, rows: int = 1, size: tuple[float, float] = (3.5, 2.7), **options: Any
) -> tuple[Figure, Any]:
    """A figure and its axes, as `plt.subplots` gives them.

    Parameters
    ----------
    columns, rows : int
        Of panels.
    size : tuple of float
        One panel's, in inches. The default is a journal's column wide.
    **options
        For `plt.subplots`.
    """
    inches = (size[0] * columns, size[1] * rows)
    return plt.subplots(rows, columns, figsize=inches, layout="constrained", **options)


@theme()
def lines(
    table: pd.DataFrame,
    x: str,
    y: str = "mean",
    by: str | None = "method",
    ax: Axes | None = None,
    **labels: Any,
) -> Axes:
    """Curves, with a band from `low` to `high` where the table has them.

    Parameters
    ----------
    table : DataFrame
        A row for each point.
    x, y : str
        The columns to plot.
    by : str or None
        The column that has a curve for each value.
    ax : Axes, optional
        Where to draw. The default is a new figure.
    **labels
        For `Axes.set`, such as `title` and `ylim`.
    """
    ax = ax or panels()[1]
    for position, (label, rows) in enumerate(table.groupby(by, sort=False) if by else [("", table)]):
        look, rows = style(label, position), rows.sort_values(x)
        across = rows[x].map(lambda value: plain(value) if isinstance(value, str) else value)
        ax.plot(across, rows[y], label=_entry(label), markevery=max(1, len(rows) // 8), **look)
        if "low" in rows:
            ax.fill_between(across, rows["low"], rows["high"], color=look["color"], alpha=0.15, linewidth=0)
    if pd.api.types.is_integer_dtype(table[x]) and ax.get_xscale() == "linear":
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    if by:
        ax.legend()
    ax.set(**{"xlabel": x, "ylabel": y, **labels})
    return ax


@theme()
def cmc(table: pd.DataFrame, ax: Axes | None = None, top: int = 20, **labels: Any) -> Axes:
    """CMC curves as the field draws them: best first, with each rank 1 in the legend.

    Parameters
    ----------
    table : DataFrame
        From `curves`.
    ax : Axes, optional
        Where to draw. The default is a new figure.
    top : int
        The last rank to show.
    **labels
        For `Axes.set`, such as `title` and `ylim`.
    """
    table = table[table["rank"] <= top]
    ax = ax or panels(size=(3.5, 2.8 + 0.09 * table["method"].nunique()))[1]
    looks = _own_looks(table["method"].unique())
    first = table[table["rank"] == table["rank"].min()].sort_values("mean", ascending=False, kind="stable")
    for name, rate in zip(first["method"], first["mean"], strict=True):
        rows, label = (
            table[table["method"] == name].sort_values("rank"),
            f"{rate:.1f}% {plain(proper_name(name))}",
        )
        ax.plot(rows["rank"], rows["mean"], label=label, markevery=max(1, len(rows) // 8), **looks[name])
        if "low" in rows:
            ax.fill_between(
                rows["rank"], rows["low"], rows["high"], color=looks[name]["color"], alpha=0.15, linewidth=0
            )
    ax.set(
        **{"xlabel": "rank", "ylabel": "matching rate (%)", "xticks": [1, *range(5, top + 1, 5)], **labels}
    )
    return legend_below(ax, 1 if max(len(str(name)) for name in looks) > 20 else 2)


def _own_looks(names: Sequence[object]) -> dict[object, dict[str, Any]]:
    """A built-in method keeps its look.

    Any other gets a colour that none has, and no two share colour and marker.
    """
    looks: dict[object, dict[str, Any]] = {}
    spare = cycle(SPARE_COLOURS)
    for position, name in enumerate(names):
        look = style(name, position)
        if not _families(name):
            look["color"] = next(spare)
        taken = {other["marker"] for other in looks.values() if other["color"] == look["color"]}
        looks[name] = look | {"marker": next((m for m in (look["marker"], *MARKERS) if m not in taken), "*")}
    return looks


@theme()
def scan(
    table: pd.DataFrame, ax: Axes, mark: float, grid: np.ndarray, shaded: Sequence[bool], **labels: Any
) -> Axes:
    """Curves against a setting, with hatching where the objective has no minimum.

    Parameters
    ----------
    table : DataFrame
        With a `setting` column.
    ax : Axes
        Where to draw.
    mark : float
        The paper's choice.
    grid, shaded : sequence
        Values of the setting, and whether to hatch each.
    **labels
        For `Axes.set`, such as `title` and `ylim`.
    """
    ax.set_xscale(labels.pop("xscale", "linear"))
    lines(table, "setting", ax=ax, **labels).get_legend().remove()
    ax.axvline(mark, color=".2", linewidth=0.9, linestyle=":", label="the paper's choice")
    look: dict[str, Any] = {"facecolor": ".97", "edgecolor": ".82", "hatch": "///", "zorder": 0}
    ax.fill_between(grid, 0, 1, where=shaded, transform=ax.get_xaxis_transform(), label="no minimum", **look)
    if ax.get_xscale() == "log":
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        ax.xaxis.set_major_formatter("{x:g}")
        ax.xaxis.set_minor_formatter("")
    return ax


@theme()
def legend_below(ax: Axes, columns: int = 2) -> Axes:
    """Move the legend under the axes, where it hides no curve.

    Parameters
    ----------
    ax : Axes
        The axes.
    columns : int
        Of the legend.
    """
    under = ax.transAxes + ScaledTranslation(0, -0.45, ax.figure.dpi_scale_trans)
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, 0), bbox_transform=under, ncols=columns)
    return ax


@theme()
def intervals(
    table: pd.DataFrame,
    y: str = "method",
    by: str | None = None,
    ax: Axes | None = None,
    reference: float | None = None,
    **labels: Any,
) -> Axes:
    """Points with their intervals, one above another.

    Parameters
    ----------
    table : DataFrame
        With `mean`, `low` and `high`.
    y : str
        The column that has a line for each value.
    by : str, optional
        A column that has a point on that line for each value.
    ax : Axes, optional
        Where to draw. The default is a new figure.
    reference : float, optional
        Where to draw an upright line.
    **labels
        For `Axes.set`, such as `title` and `ylim`.
    """
    ax = ax or panels()[1]
    places = {name: place for place, name in enumerate(table[y].unique())}
    groups = table.groupby(by or y, sort=False)
    for position, (label, rows) in enumerate(groups):
        shift = 0.5 * ((position + 0.5) / len(groups) - 0.5) if by else 0
        look, heights = style(label, position), np.array([places[name] for name in rows[y]]) + shift
        ax.hlines(heights, rows["low"], rows["high"], color=look["color"])
        ax.plot(rows["mean"], heights, look["marker"], color=look["color"], markersize=5, label=_entry(label))
    if reference is not None:
        ax.axvline(reference, color=".3", linewidth=0.8)
    if by:
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
    ax.set_yticks(range(len(places)), [plain(name) for name in places])
    ax.set(**{"ylim": (len(places) - 0.5, -0.5), **labels})
    return ax


@theme()
def specification(curve: pd.DataFrame, choices: Sequence[str], title: str, reference: float = 0) -> Figure:
    """A specification curve: the readings' effects in rising order, above the options that each takes.

    Parameters
    ----------
    curve : DataFrame
        A row for each reading, with its effect and `verdict`.
    choices : sequence of str
        The columns that hold the options.
    title : str
        Above the figure.
    reference : float
        Where to draw a level line.
    """
    curve = curve.iloc[np.argsort(curve["mean"].round(6), kind="stable")].assign(place=range(len(curve)))
    options = [(name, option) for name in choices for option in sorted(set(curve[name]))]
    heights = (1.9, 0.16 * len(options) + 0.1)
    figure, (top, bottom) = panels(
        rows=2, size=(6.5, sum(heights) / 2 + 0.3), sharex=True, height_ratios=heights
    )
    for verdict, (colour, marker) in VERDICT_LOOKS.items():
        rows = curve[curve["verdict"] == verdict]
        top.vlines(rows["place"], rows["low"], rows["high"], color=colour, linewidth=0.8)
        top.plot(rows["place"], rows["mean"], marker, color=colour, label=f"{verdict} ({len(rows)})")
        for height, (name, option) in enumerate(options):
            places = rows.loc[rows[name] == option, "place"]
            bottom.plot(places, np.full(len(places), height), "s", color=colour, markersize=3.5)
    for height in range(1, len(options)):
        if options[height][0] != options[height - 1][0]:
            bottom.axhline(height - 0.5, color=".8", linewidth=0.6)
    top.axhline(reference, color=".3", linewidth=0.8)
    top.set(title=title, ylabel="worst comparison")
    top.legend(loc="upper left", bbox_to_anchor=(1, 1))
    bottom.set_yticks(range(len(options)), [plain(f"{name}: {option}") for name, option in options])
    bottom.set(ylim=(len(options) - 0.5, -0.5), xticks=[], xlabel="readings, in order of their effect")
    bottom.grid(False)
    return figure


@theme()
def strip(
    pictures: Sequence[np.ndarray] | np.ndarray,
    captions: Sequence[object] = (),
    ax: Axes | None = None,
    **labels: Any,
) -> Axes:
    """Pictures side by side.

    Parameters
    ----------
    pictures : sequence of ndarray
        8-bit RGB, of one size.
    captions : sequence
        One under each.
    ax : Axes, optional
        Where to draw. The default is a new figure.
    **labels
        For `Axes.set`, such as `title` and `ylim`.
    """
    ax = ax or panels(size=(min(7, 0.7 * len(pictures)), 1.7))[1]
    padded = np.pad(np.asarray(pictures), ((0, 0), (0, 0), (2, 2), (0, 0)), constant_values=255)
    ax.imshow(np.hstack(list(padded)))
    ax.set_xticks((np.arange(len(captions)) + 0.5) * padded.shape[2], [plain(text) for text in captions])
    ax.grid(False)
    ax.set(yticks=[], frame_on=False, **labels)
    return ax


def explore(draw: Callable[..., Figure], **sliders: Any) -> Any:
    """Sliders above the figure that `draw` returns for their values.

    Unlike `ipywidgets.interact` it has no output area, which can leave papermill waiting for ever.

    Parameters
    ----------
    draw : callable
        From the sliders' values to a figure.
    **sliders
        Widgets, by the names that `draw` takes.
    """
    import ipywidgets

    picture = ipywidgets.Image(layout={"align_self": "flex-start", "max_width": "100%"})

    @theme()
    def redraw(_: object = None) -> None:
        figure, png = draw(**{name: slider.value for name, slider in sliders.items()}), io.BytesIO()
        figure.savefig(png, format="png")
        plt.close(figure)
        picture.value = png.getvalue()

    for name, slider in sliders.items():
        slider.description, slider.continuous_update = slider.description or name, False
        slider.observe(redraw, "value")
    redraw()
    return ipywidgets.VBox([*sliders.values(), picture])


@theme()
def save(figure: Any, stem: Path) -> None:
    """Write a figure as PNG and as PDF, and close it.

    Parameters
    ----------
    figure : Figure
        What to write.
    stem : Path
        The files' path without a suffix.
    """
    with theme():  # which embeds the fonts as publishers ask
        for suffix, metadata in (("png", {"Software": SOFTWARE}), ("pdf", {"CreationDate": None})):
            figure.savefig(f"{stem}.{suffix}", dpi=200, bbox_inches="tight", metadata=metadata)
    plt.close(figure)


def source(settings: Mapping[str, Any]) -> str:
    """Where numbers came from, such as "ward (measured)".

    Parameters
    ----------
    settings : mapping
        From `Experiment.settings`.
    """
    name = "simulator" if settings["dataset"] == "synthetic" else plain(settings["dataset"])
    drawn = ", views are a seeded draw" if settings.get("views") == "seeded draw" else ""
    return f"{name} ({settings['kind']}{drawn})"


def plain(label: object) -> str:
    """Text that Matplotlib will not read as mathematics.

    Parameters
    ----------
    label : object
        A name from the data.
    """
    return re.sub(r"(?<!\\)\$", r"\\$", str(label))


def _entry(label: object) -> str:
    """A label for a legend, which would leave out one that starts with an underscore."""
    return re.sub("^_", "\N{ZERO WIDTH SPACE}_", plain(label))
