"""A fitted method together with its descriptors: all that a search needs."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import joblib
import numpy as np
from sklearn.base import clone

from reidlib.cache import cached
from reidlib.cache.store import reading_only
from reidlib.data import Dataset
from reidlib.errors import ReidError, choose
from reidlib.evaluation import Experiment, Tuned
from reidlib.features import DESCRIPTORS, STFV3D, Descriptor, Footage
from reidlib.features.stfv3d import WIDTH
from reidlib.methods import ISR, METHODS, Fusion, Matcher, Samples, make_method
from reidlib.methods.linalg import normalise_rows
from reidlib.methods.scaling import scaled
from reidlib.parallel import parallel_map, progress
from reidlib.search.gallery import unlabelled
from reidlib.search.model_file import damaged, read_model, write_model

CHUNK = 128  # the tracklets that are in memory at a time
# How far the check's numbers may move, as a share of their length, since machines round differently.
DRIFT, METHOD_DRIFT = 0.01, 1e-4
LOOSER = {"dinov2": 0.05}  # some processors run it in bfloat16
UNSTATED: dict[str, dict[str, Any]] = {"isr": {"shortlist": None}}  # what a file means by leaving one out


@dataclass(frozen=True, eq=False)
class Model:
    """`Model.fit(dataset).save(path)`, then `search(image, gallery, path)`.

    `video_rows` is what a row of a video was in training, and `step_frames` the range of a walking step.
    `notes` count what `fit` left out. They name files and people, so they are not saved.
    """

    method: Matcher
    image_descriptors: Sequence[Descriptor]
    video_descriptors: Sequence[Descriptor]
    stfv3d: STFV3D | None
    video_rows: str
    step_frames: tuple[float, float]
    trained_on: dict[str, Any]
    notes: tuple[str, ...] = ()

    @classmethod
    def fit(
        cls,
        dataset: Dataset | str,
        method: Matcher | Tuned | str = "fusion",
        features: str | Sequence[Descriptor] | None = None,
        *,
        cameras: str | Sequence[str] | None = None,
        seed: int = 0,
    ) -> Self:
        """Train a copy of `method` on everyone whom both cameras saw, by default on its own descriptors."""
        method = make_method(method) if isinstance(method, str) else method
        if features is None:
            features = (method.method if isinstance(method, Tuned) else method).default_features
        experiment = Experiment(dataset, features, cameras=cameras, splits=None, seed=seed)
        fitted = clone(method).fit(*experiment.training(0, method.video_rows))
        settings = experiment.settings()
        facts = {name: settings[name] for name in ("dataset", "data_digest", "features", "cameras", "seed")}
        return cls(
            fitted.best_ if isinstance(fitted, Tuned) else fitted,
            experiment.descriptors,
            experiment.video_descriptors,
            experiment.stfv3d_models[0] if experiment.uses_stfv3d else None,
            experiment.row_kind(method.video_rows),
            experiment.dataset.step_frames,
            facts | {"people": len(experiment.splits[0].train)},
            experiment.notes,
        )

    def distances(self, probe: Footage, gallery: Sequence[Footage]) -> np.ndarray:
        """The distance from the first frame of `probe` to each tracklet."""
        image = Samples(np.hstack([probe.describe(each, [range(1)]) for each in self.image_descriptors]))
        if isinstance(self.method, Fusion):
            return self._fused_distances(image, gallery)
        size = len(gallery) if isinstance(self.method, ISR) else CHUNK  # ISR weighs videos against each other
        found = []
        for first in progress(range(0, len(gallery), size), "searching"):
            rows = parallel_map(self._rows, gallery[first : first + size], "describing the gallery")
            items = np.repeat(np.arange(len(rows)), [len(video) for video in rows])
            found.append(self.method.distances(image, Samples(np.vstack(rows), items=items))[0])
        return np.concatenate(found)

    def _fused_distances(self, image: Samples, gallery: Sequence[Footage]) -> np.ndarray:
        """Fusion sees only the mean of a video's scaled rows. Caching only that stores one row, not eight."""
        method, found = self.method, []
        code = [self, method, Samples, scaled, normalise_rows, *self.video_descriptors]
        scaling = method.gallery_mean_, method.gallery_blocks_, method.scaling
        key = joblib.hash((scaling, self.stfv3d, self.step_frames), "sha1")
        settings = [descriptor.cache_key for descriptor in self.video_descriptors]

        def mean(video: Footage) -> np.ndarray:
            def compute() -> np.ndarray:
                with reading_only():
                    rows = Samples(self._rows(video))
                return method.scale(image, rows)[1].features.mean(axis=0).astype("f4")

            spans = repr(self._paced(video).spans(self.video_rows))
            return cached(compute, code, key, settings, video.digest, spans)

        probe = method.scale(image, Samples([method.gallery_mean_]))[0]
        for first in progress(range(0, len(gallery), 4 * CHUNK), "searching"):
            means = parallel_map(mean, gallery[first : first + 4 * CHUNK], "describing the gallery")
            found.append(method._distances(probe, Samples(np.array(means, float)))[0])
        return np.concatenate(found)

    def _paced(self, video: Footage) -> Footage:
        video = copy(video)
        video.step_frames = self.step_frames
        return video

    def _rows(self, video: Footage) -> np.ndarray:
        video = self._paced(video)
        spans = video.spans(self.video_rows)
        parts = [video.describe(descriptor, spans) for descriptor in self.video_descriptors]
        if self.stfv3d:
            cycles = self.stfv3d.encode(video)
            parts.append(cycles if self.video_rows == "cycles" else cycles.mean(axis=0, keepdims=True))
        return np.hstack(parts)

    def save(self, path: str | Path) -> None:
        """Write the model. It may replace an earlier model, and no other file."""
        settings = self.method.get_params(deep=False)
        header = {
            "method": {"name": _name(self.method, METHODS), "settings": settings},
            "image_descriptors": [*map(_entry, self.image_descriptors)],
            "video_descriptors": [*map(_entry, self.video_descriptors)],
            "video_rows": self.video_rows,
            "step_frames": self.step_frames,
            "trained_on": self.trained_on,
        }
        frames = np.random.default_rng(0).integers(0, 256, (2, 18, 7, 3), np.uint8).repeat(4, 1).repeat(4, 2)
        image, video = self._describe_check(frames)
        groups = {
            "method": {name: value for name, value in vars(self.method).items() if name not in settings},
            "stfv3d": self.stfv3d._asdict() if self.stfv3d else {},
            "check": {"frames": frames, "image": image, "video": video, "distance": self._gap(image, video)},
        }
        arrays = {f"{group}/{name}": np.asarray(v) for group in groups for name, v in groups[group].items()}
        write_model(Path(path), header, arrays)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a model, and check that its descriptors and method still give the numbers that they gave."""
        header, arrays = read_model(Path(path))
        try:
            model = cls._build(header, arrays)
            model._verify(**_group(arrays, "check"))
        except ReidError as error:
            raise ReidError(f"cannot use the model {path}: {error}") from error
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise damaged(Path(path), repr(error)) from error
        return model

    @classmethod
    def _build(cls, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        name = header["method"]["name"]
        method = make_method(name, **UNSTATED.get(name, {}) | _tuples(header["method"]["settings"]))
        method.__dict__.update({k: v if v.ndim else v.item() for k, v in _group(arrays, "method").items()})
        stfv3d = _group(arrays, "stfv3d")
        return cls(
            method,
            [*map(_descriptor, header["image_descriptors"])],
            [*map(_descriptor, header["video_descriptors"])],
            STFV3D(**stfv3d) if stfv3d else None,
            header["video_rows"],
            tuple(header["step_frames"]),
            header["trained_on"],
        )

    def _describe_check(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The row of the first frame as an image, and that of all the frames as a video."""
        rows = {each: each(frames) for each in {*self.image_descriptors, *self.video_descriptors}}
        video = [rows[descriptor].mean(axis=0) for descriptor in self.video_descriptors]
        if self.stfv3d:
            video.append(self.stfv3d.encode(unlabelled(Pictures(frames)))[0])
        return np.hstack([rows[descriptor][0] for descriptor in self.image_descriptors]), np.hstack(video)

    def _gap(self, image: np.ndarray, video: np.ndarray) -> np.ndarray:
        return self.method.distances(Samples([image]), Samples([video]))

    def _verify(self, frames: np.ndarray, image: np.ndarray, video: np.ndarray, distance: np.ndarray) -> None:
        sides = _parts(self.image_descriptors), _parts(self.video_descriptors)
        if self.stfv3d:
            sides[1].append((WIDTH, DRIFT))
        if not all(map(_agree, self._describe_check(frames), (image, video), sides)):
            raise ReidError("its descriptors now give other numbers than when it was saved; fit it again")
        if not _agree(self._gap(image, video)[0], distance[0], [(1, METHOD_DRIFT)]):
            raise ReidError("its method now gives other distances than when it was saved; fit it again")


@dataclass(frozen=True)
class Pictures:
    """Frames that are already in memory."""

    frames: np.ndarray

    def __len__(self) -> int:
        return len(self.frames)

    def images(self, indices: Sequence[int]) -> Iterator[np.ndarray]:
        return (self.frames[i] for i in indices)

    def digest(self) -> str:
        return hashlib.sha256(repr(self.frames.shape).encode() + self.frames.tobytes()).hexdigest()


def _parts(descriptors: Sequence[Descriptor]) -> list[tuple[int, float]]:
    """The width and the allowed drift of each block."""
    return [(width, LOOSER.get(_name(d, DESCRIPTORS), DRIFT)) for d in descriptors for width in d.blocks]


def _agree(now: np.ndarray, then: np.ndarray, parts: list[tuple[int, float]]) -> bool:
    """Whether each part of a row is near what it was."""
    if now.shape != then.shape:
        return False
    widths, drifts = zip(*parts, strict=True)
    starts = np.cumsum(widths) - widths
    moved, length = (np.add.reduceat(np.square(row, dtype=float), starts) for row in (now - then, then))
    return bool((moved <= np.square(drifts) * length + 1e-18).all())


def _name(part: object, table: Mapping[str, type]) -> str:
    for name, kind in table.items():
        if type(part) is kind:
            return name
    raise ReidError(f"cannot save a {type(part).__name__}; add it to METHODS or DESCRIPTORS first")


def _entry(descriptor: Any) -> dict[str, Any]:
    return {"name": _name(descriptor, DESCRIPTORS), "settings": asdict(descriptor)}


def _descriptor(entry: dict[str, Any]) -> Descriptor:
    return choose("descriptor", entry["name"], DESCRIPTORS)(**_tuples(entry["settings"]))


def _tuples(settings: dict[str, Any]) -> dict[str, Any]:
    """JSON has only lists."""
    return {name: tuple(value) if isinstance(value, list) else value for name, value in settings.items()}


def _group(arrays: dict[str, np.ndarray], group: str) -> dict[str, np.ndarray]:
    return {name.removeprefix(f"{group}/"): a for name, a in arrays.items() if name.startswith(f"{group}/")}
