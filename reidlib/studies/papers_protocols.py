"""Cut a data set of many cameras down to the form that each paper assumes."""

from collections import defaultdict
from dataclasses import replace
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, clone

from reidlib.data.dataset import ANY, TRAIN, Dataset, Tracklet
from reidlib.data.frames import FeatureRows
from reidlib.evaluation import Tuned
from reidlib.features import WHOS, Footage
from reidlib.features.rows import describe
from reidlib.methods import Matcher, Samples
from reidlib.parallel import parallel_map


def one_for_each_camera(dataset: Dataset) -> Dataset:
    """KVASL's form: a stated training part keeps only the first tracklet of each person in each camera."""
    firsts = {(t.person, t.camera): t.name for t in reversed(dataset.tracklets) if t.role == TRAIN}
    kept = (t for t in dataset.tracklets if t.role != TRAIN or firsts[t.person, t.camera] == t.name)
    return replace(dataset, tracklets=tuple(kept))


class OtherCameras(BaseEstimator):
    """A method whose gallery is the other cameras only, as KVASL's is.

    The query's own camera is ranked last.
    """

    def __init__(self, method: Matcher | Tuned) -> None:
        self.method = method

    @property
    def video_rows(self) -> str:
        return self.method.video_rows

    def fit(self, probe: Samples, gallery: Samples) -> Self:
        self.fitted_ = clone(self.method).fit(probe, gallery)
        return self

    def distances(self, probe: Samples, gallery: Samples) -> np.ndarray:
        own = (probe.item_cameras[:, None] == gallery.item_cameras) & (gallery.item_cameras != ANY)
        return np.where(own, np.inf, self.fitted_.distances(probe, gallery))


def stills_as_videos(dataset: Dataset, people: int, seed: int = 0) -> Dataset:
    """PHDL's form: so many people in the busiest pair of cameras, whose pictures in one camera make a video.

    The pictures are in no order, so each one's WHOS stands for a walking cycle. If the data has a training
    part, the people come from that.
    """
    trained = tuple(replace(t, role="") for t in dataset.tracklets if t.role == TRAIN)
    pool = replace(dataset, tracklets=trained or dataset.tracklets)
    cameras = pool.usual_pair()
    chosen = set(np.random.default_rng(seed).permutation(pool.people(cameras))[:people])
    used = [t for t in pool.tracklets if t.person in chosen and t.camera in cameras]
    kind = "frames" if dataset.stills else "sample"
    rows = parallel_map(lambda t: describe(Footage(t), kind, [WHOS()]), used, "describing")
    videos = defaultdict(list)
    for tracklet, own in zip(used, rows, strict=True):
        videos[tracklet.camera, tracklet.person].append(own)
    tracklets = (Tracklet(f"{c}/{p}", p, c, FeatureRows(np.vstack(own))) for (c, p), own in videos.items())
    return Dataset(dataset.name, tuple(tracklets), cameras, synthetic=dataset.synthetic)
