"""The choices that each paper leaves open. A *reading* takes one option of each.

No option repairs a paper or adds to it: PHDL keeps its printed weights, updates and summed distance, and
KVASL its descent. A choice that is not varied keeps its first option.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import product
from types import MappingProxyType
from typing import Any, NamedTuple

from reidlib import published
from reidlib.methods import KVASL, PHDL, Matcher
from reidlib.methods.kvasl import BLIND, ON_L

Settings = Mapping[str, Any]  # a method's own, or "pca" and "atoms_per_person", which a `Study` applies
Reading = tuple[str, ...]


class Variant(NamedTuple):
    """What a claim compares a reading with.

    Parameters
    ----------
    changes : mapping
        Other settings.
    features : str
        Other descriptors for the videos.
    """

    changes: Settings = MappingProxyType({})
    features: str = ""


class Paper(NamedTuple):
    """A paper as a set of readings.

    Parameters
    ----------
    model : callable
        From settings to a method.
    choices : mapping
        For each choice that the text leaves open, each option's settings.
    variants : mapping
        The variants that its claims need, by name.
    """

    model: Callable[..., Matcher]
    choices: Mapping[str, Mapping[str, Settings]]
    variants: Mapping[str, Variant]

    def varying(self, names: Sequence[str]) -> "Paper":
        """The paper with each other choice held at its first option."""
        kept = {
            name: dict([*options.items()][: None if name in names else 1])
            for name, options in self.choices.items()
        }
        return self._replace(choices=kept)

    def readings(self) -> list[Reading]:
        return list(product(*self.choices.values()))

    def near(self, reading: Reading, free: Sequence[str]) -> list[Reading]:
        """The readings that differ from this one in the `free` choices alone."""
        options = zip(self.choices.items(), reading, strict=True)
        return list(product(*(each if name in free else [own] for (name, each), own in options)))

    def settings(self, reading: Reading, variant: str) -> dict[str, Any]:
        parts = [options[option] for options, option in zip(self.choices.values(), reading, strict=True)]
        return {
            name: value for part in (*parts, self.variants[variant].changes) for name, value in part.items()
        }


def phdl(dataset: str) -> Paper:
    """PHDL's readings. A variant named like "alpha=6" is a point of Fig. 5.

    Parameters
    ----------
    dataset : str
        Its name decides which of the paper's settings apply.
    """
    printed = PHDL.presets[published.phdl_preset(dataset)]
    atoms = printed["n_atoms"]
    choices: dict[str, dict[str, Settings]] = {
        "PCA": {"none": {"pca": None}, "100 axes": {"pca": 100}},
        "scale": {"as extracted": {"scaling": "none"}, "centred, length 1": {"scaling": "view"}},
        "cycles": {"4 a video": {"cycles": 4}, "all": {"cycles": None}},
        "atoms": {f"{atoms}": {"n_atoms": atoms}, "0.8 a person": {"atoms_per_person": 0.8}},
        "start": {"random": {"start": "random"}, "in the span": {"start": "span"}},
        "iterations": {"20": {"max_iter": 20}, "5": {"max_iter": 5}},
    }
    scanned = {
        "n_atoms": (atoms // 2, 2 * atoms),
        "n_components": published.STABLE["n_components"],
        "alpha": published.STABLE["alpha"],
        "lam": [round(share * printed["lam"], 6) for share in published.STABLE["lam"]],
        "beta": (0.4, 2.4),
        "eta": (0.0, 0.3),
    }
    variants = {
        "": Variant(),
        "without W": Variant({"project": False}),
        "20 iterations": Variant({"max_iter": published.PHDL_ITERATIONS}),
        **{features: Variant(features=features) for features in published.VIDEO_FEATURES},
        **{
            f"{name}={v}": Variant({name: v})
            for name, values in scanned.items()
            for v in (printed[name], *values)
        },
    }
    return Paper(lambda **settings: PHDL(**{**printed, **settings}), choices, variants)


def kvasl() -> Paper:
    """The variants are the two things that "the same projection" can mean."""
    choices: dict[str, dict[str, Settings]] = {
        "unknowns": {
            "Q, RBF": {"kernel": "rbf"},
            "Q, linear": {"kernel": "linear"},
            "L, linear": {"kernel": "linear", "solver": ON_L},
        },
        "centring": {"each view": {}, "none": {"scaling": "none", "centring": "none"}},
        "lambda": {f"{lam}": {"lam": lam} for lam in (0.001, 0.01, 0.1)},
        "stopping": {"held-out people": {}, "100 steps": {"steps": 100}},
    }
    variants = {"": Variant(), "shared": Variant({"shared": True}), "blind": Variant(BLIND)}
    return Paper(lambda **settings: KVASL.preset("published", **settings), choices, variants)
