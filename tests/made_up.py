"""Made-up people for the tests of readers and protocols."""

import numpy as np
from PIL import Image

from reidlib.evaluation import Experiment
from reidlib.evaluation.record import record_evaluation
from reidlib.methods import Euclidean


def figure(person, shot=0):
    """A coat and trousers whose colours go by the person, under noise that goes by the shot."""
    pixels = np.full((64, 32, 3), 110.0)
    pixels[8:36, 5:27], pixels[36:63, 8:24] = np.random.default_rng(person).uniform(25, 230, (2, 3))
    return (
        (pixels + np.random.default_rng([person, shot]).normal(0, 6, pixels.shape)).clip(0, 255).astype("u1")
    )


def write(root, people):
    """Save a picture under each name, of the person that it maps to."""
    for shot, (name, person) in enumerate(people.items()):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(figure(person, shot)).save(root / name)
    return root


def looks(people, seed=0, noise=0.05, width=24):
    """Features that go by the person. Ids below 1 are all different strangers."""
    rng, people = np.random.default_rng(seed), np.asarray(people)
    rows = np.random.default_rng(99).normal(size=(max(people) + 1, width))[people]
    rows[people < 1] = rng.normal(size=((people < 1).sum(), width))
    return (rows + noise * rng.normal(size=rows.shape)).astype("f4")


def score(data, method=None, **options):
    return record_evaluation(Experiment(data, **{"splits": 1} | options), "a", method or Euclidean())
