"""KVASL at the size of VIPeR: 316 pairs, 10^4 steps."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from harness import Row, cpu_time

from reidlib.methods import KVASL, Samples
from reidlib.methods.kernels import training_kernel
from reidlib.reference import kvasl as literal

STEPS, TIMED = 10_000, 50  # every literal step costs the same, so only a few are timed


def time_kvasl() -> Iterator[Row]:
    rng, people = np.random.default_rng(0), np.arange(316)
    looks = rng.normal(size=(316, 40)) @ rng.normal(size=(40, 2960))
    probe, gallery = (Samples(looks + 6 * rng.normal(size=looks.shape), people) for _ in range(2))
    model = KVASL.preset("published", steps=STEPS)
    ours = cpu_time(lambda: model.fit(probe, gallery))
    A, B = (training_kernel("rbf", side.features)[0] for side in model.scale(probe, gallery))
    K = literal.centred(A, A), literal.centred(B, B)
    peer = STEPS / TIMED * cpu_time(lambda: next(islice(literal.eq3(K, model.lam, 0.0), TIMED, None)))
    against = f"Eq. 3 stepped literally, from {TIMED} steps"
    yield Row("KVASL fit, 316 pairs, 10^4 steps", ours, peer, against, 50)
    model = KVASL.preset("published", max_steps=STEPS)
    yield Row("The same, with early stopping", cpu_time(lambda: model.fit(probe, gallery)), peer, against, 50)
