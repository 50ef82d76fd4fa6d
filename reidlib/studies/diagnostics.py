"""What PHDL's paper says of training, measured on one fit. Every measure is in percent."""

import numpy as np

from reidlib import published
from reidlib.methods import PHDL, Samples
from reidlib.methods.phdl_start import deviations


def diagnose(model: PHDL, train: tuple[Samples, Samples], test: tuple[Samples, Samples]) -> dict[str, float]:
    """For a model that was fitted on `train` for 20 iterations or more.

    late: how much of Eq. 1's range over those 20 is covered after the 15th, where Fig. 6 levels off.
    change: how far the 20th moves the function that the updates descend.
    within: the change that W makes to the share of the test cycles' variance that lies within videos.
    quick: the runs of ADMM that took fewer than 10 passes.
    burden: the share of an iteration that goes to W, by the paper's counts of operations.
    """
    history = model.history_.iloc[: published.PHDL_ITERATIONS + 1]
    descended, energy = history["total"].to_numpy(), eq1(model, len(train[0]))[: len(history)]
    videos = model.scale(*test)[1]
    projected = videos.with_features(videos.features @ model.projection_left_)
    found = {
        "late": np.ptp(energy[published.PHDL_LEVELS_OFF :]) / np.ptp(energy),
        "change": (descended[-1] - descended[-2]) / abs(descended[-2]),
        "within": _within(projected) - _within(videos),
    }
    if model.admm_passes_.size:
        found["quick"] = np.mean(model.admm_passes_ < published.ADMM_PASSES)
        found["burden"] = _burden(model, *train)
    return {name: 100 * float(value) for name, value in found.items()}


def eq1(model: PHDL, images: int) -> np.ndarray:
    """Eq. 1 as printed, at each iteration of a fit to so many images."""
    return (model.history_["total"] - (1 - 1 / images) * model.history_["discriminant"]).to_numpy()


def _within(videos: Samples) -> float:
    rows = videos.features
    return float(np.sum(deviations(videos, rows.T) ** 2) / np.sum((rows - rows.mean(axis=0)) ** 2))


def _burden(model: PHDL, images: Samples, videos: Samples) -> float:
    m, q1, k = model.n_atoms, model.n_components, model.admm_passes_.mean()
    n, p, q = len(images), len(model.image_dictionary_), len(model.projection_left_)
    N = len(videos) * model.cycles if model.cycles else len(videos.items)
    codes = m * m * (p + q1) + 2 * m**3 + m * p * p + m * q * q1 + n * m * (m + p) + N * m * (m + q)
    atoms = k * (p * n * (p + m) + q1 * N * (q + m) + m * m * (n + N + p + q1) + 2 * m**3)
    projection = q * q * N + q**3 + N * m * q + q * q1 * m
    return float(projection / (codes + atoms + projection))
