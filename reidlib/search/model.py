"""A fitted method together with its descriptors: all that a search needs."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from copy import copy
from dataclasses import asdict, dataclass
from inspect import isfunction, signature
from pathlib import Path
from typing import Any, Self

import joblib
import numpy as np
from sklearn.base import clone

from reidlib.cache import cached_each
from reidlib.cache.store import reading_only
from reidlib.data import Dataset, load
from reidlib.errors import ReidError, choose
from reidlib.evaluation import Experiment, Tuned
from reidlib.evaluation.chance import HeldOut, validate
from reidlib.features import DESCRIPTORS, STFV3D, Descriptor, Footage, Function
from reidlib.features.footage import unlabelled
from reidlib.features.rows import describe
from reidlib.features.stfv3d import WIDTH
from reidlib.methods import METHODS, Embedder, Matcher, Samples, make_method
from reidlib.methods.base import require
from reidlib.methods.transformer import as_method
from reidlib.parallel import parallel_map, progress
from reidlib.plugins import label, load_named
from reidlib.search.estimator_state import decode, encode, find, known_from
from reidlib.search.model_file import damaged, read_model, write_model

CHUNK = 128  # the tracklets that are in memory at a time
# How far the check's numbers may move, as a share of their length, since machines round differently.
DRIFT, METHOD_DRIFT = 0.01, 1e-4
LOOSER = {"dinov2": 0.05, "": 0.05}  # some processors run a network in bfloat16, and a user's may be one
UNSTATED: dict[str, dict[str, Any]] = {"isr": {"shortlist": None}}  # what a file means by leaving one out


@dataclass(frozen=True, eq=False)
class Model:
    """`Model.fit(dataset).save(path)`, then `search(image, gallery, path)`.

    Parameters
    ----------
    method : Matcher
        Already fitted.
    image_descriptors, video_descriptors : sequence of Descriptor
        What describes the query, and a tracklet.
    stfv3d : STFV3D or None
        A fitted descriptor of videos, if it is used.
    video_rows : str
        What a row of a video was in training.
    step_frames : tuple of float
        The range of a walking step.
    trained_on : dict
        Facts about the training data.
    notes : tuple of str
        What `fit` left out. They name files and people, so they are not saved.
    held_out : HeldOut or None
        The method's scores on folds of the training people, if there were at least 8. They are not saved.
    """

    method: Matcher
    image_descriptors: Sequence[Descriptor]
    video_descriptors: Sequence[Descriptor]
    stfv3d: STFV3D | None
    video_rows: str
    step_frames: tuple[float, float]
    trained_on: dict[str, Any]
    notes: tuple[str, ...] = ()
    held_out: HeldOut | None = None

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
        """Train a copy of a method on a data set's training part, or on everyone if it has none.

        Parameters
        ----------
        dataset : Dataset or str
            Labelled pictures. Labels that match no better than chance are refused.
        method : Matcher, Tuned, transformer or str
            Of a `Tuned`, the best model is kept.
        features : str or sequence of Descriptor, optional
            The default is the method's own.
        cameras : str or pair of str, optional
            As for `Experiment`.
        seed : int
            Of the frames that stand for stills.

        Returns
        -------
        Model
        """
        method = make_method(method) if isinstance(method, str) else as_method(method)
        require(
            not getattr(method, "reads_test_set", False),
            "a search has one query, so it cannot re-rank; fit the method itself",
        )
        if (dataset := dataset if isinstance(dataset, Dataset) else load(dataset)).precomputed:
            raise ReidError(
                f"a model must describe new pictures, and {dataset.name} has only features; fit on pictures"
            )
        if features is None:
            features = method.default_features
        experiment = Experiment(dataset, features, cameras=cameras, query="image", splits=None, seed=seed)
        sides = experiment.training(0, method.video_rows)
        held_out = validate(method, *sides)
        fitted = clone(method).fit(*sides)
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
            held_out,
        )

    def distances(self, probe: Footage, gallery: Sequence[Footage]) -> np.ndarray:
        """The distance from the first frame of `probe` to each tracklet of the `gallery`."""
        image = Samples(np.hstack([probe.describe(each, [range(1)]) for each in self.image_descriptors]))
        size = CHUNK if self.method.pairwise else len(gallery)
        parts = progress(
            [gallery[first : first + size] for first in range(0, len(gallery), size)], "searching"
        )
        if isinstance(method := self.method, Embedder) and label(method).startswith(
            "reidlib."
        ):  # the cache watches our code
            point, key = method.transform(image, "probe")[0], self._digest()
            return np.concatenate([1 - self._embeddings(method, key, part) @ point for part in parts])
        return np.concatenate([self.method.distances(image, self._samples(part))[0] for part in parts])

    def _digest(self) -> str:
        settings = [descriptor.cache_key for descriptor in self.video_descriptors]
        return joblib.hash(
            (vars(self.method), self.stfv3d, self.video_rows, self.step_frames, settings), "sha1"
        )

    def _embeddings(self, method: Embedder, key: str, videos: Sequence[Footage]) -> np.ndarray:
        """Only a tracklet's embedding is cached, which is one row in place of one for each frame."""

        def compute(missing: list[int]) -> np.ndarray:
            return method.transform(
                self._samples([videos[i] for i in missing], reading_only), "gallery"
            ).astype("f4")

        code = [self, method, *self.video_descriptors]
        return np.array(cached_each(compute, code, [(key, video.digest) for video in videos]))

    def _samples(self, videos: Sequence[Footage], caching: Callable[[], Any] = nullcontext) -> Samples:
        def rows(video: Footage) -> np.ndarray:
            video = copy(video)
            video.step_frames = self.step_frames
            with caching():
                return describe(video, self.video_rows, self.video_descriptors, self.stfv3d)

        found = parallel_map(rows, videos, "describing the gallery")
        return Samples(np.vstack(found), items=np.repeat(np.arange(len(found)), [*map(len, found)]))

    def save(self, path: str | Path) -> None:
        """Write the model to `path`. It may replace an earlier model, and no other file."""
        settings, name = self.method.get_params(deep=False), _name(self.method, METHODS)
        arrays: dict[str, np.ndarray] = {}
        header = {
            "method": {"name": name, "settings": settings} if name else {"own": encode(self.method, arrays)},
            "image_descriptors": [*map(_entry, self.image_descriptors)],
            "video_descriptors": [*map(_entry, self.video_descriptors)],
            "video_rows": self.video_rows,
            "step_frames": self.step_frames,
            "trained_on": self.trained_on,
        }
        frames = np.random.default_rng(0).integers(0, 256, (2, 18, 7, 3), np.uint8).repeat(4, 1).repeat(4, 2)
        image, video = self._describe_check(frames)
        groups = {
            "method": {
                key: value for key, value in vars(self.method).items() if name and key not in settings
            },
            "stfv3d": self.stfv3d._asdict() if self.stfv3d else {},
            "check": {"frames": frames, "image": image, "video": video, "distance": self._gap(image, video)},
        }
        arrays |= {f"{group}/{key}": np.asarray(v) for group in groups for key, v in groups[group].items()}
        write_model(Path(path), header, arrays)

    @classmethod
    def load(cls, path: str | Path, own: Sequence[Any] = ()) -> Self:
        """Read a model, and check that its descriptors and method still give the same numbers.

        Parameters
        ----------
        path : str or Path
            A file from `save`.
        own : sequence
            Your own method and descriptors, if the model has any: as `module:Name`, or themselves. A file
            never causes an import.
        """
        header, arrays = read_model(Path(path))
        known = known_from(map(_vouched, [own] if isinstance(own, str) else own))
        try:
            model = cls._build(header, arrays, known)
            model._verify(**_group(arrays, "check"))
        except ReidError as error:
            raise ReidError(f"cannot use the model {path}: {error}") from error
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise damaged(Path(path), repr(error)) from error
        return model

    @classmethod
    def _build(cls, header: dict[str, Any], arrays: dict[str, np.ndarray], known: dict[str, Any]) -> Self:
        if "own" in header["method"]:
            method = decode(header["method"]["own"], arrays, known)
        else:
            choose(
                "method", name := header["method"]["name"], METHODS
            )  # and never module:Name, which would import
            method = make_method(name, **UNSTATED.get(name, {}) | _tuples(header["method"]["settings"]))
        method.__dict__.update({k: v if v.ndim else v.item() for k, v in _group(arrays, "method").items()})
        stfv3d = _group(arrays, "stfv3d")
        return cls(
            method,
            [_descriptor(entry, known) for entry in header["image_descriptors"]],
            [_descriptor(entry, known) for entry in header["video_descriptors"]],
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
    """The built-in name, or "" for a user's own."""
    return next((name for name, kind in table.items() if type(part) is kind), "")


def _vouched(given: Any) -> Any:
    """What a user has named. For a function that makes a method, that is the method."""
    thing = load_named(given) if isinstance(given, str) else given
    thing = thing.function if isinstance(thing, Function) else thing
    return thing() if isfunction(thing) and not signature(thing).parameters else thing


def _entry(descriptor: Any) -> dict[str, Any]:
    if isinstance(descriptor, Function):
        return {"function": label(descriptor.function)}
    name = _name(descriptor, DESCRIPTORS)
    return ({"name": name} if name else {"own": label(descriptor)}) | {"settings": asdict(descriptor)}


def _descriptor(entry: dict[str, Any], known: dict[str, Any]) -> Descriptor:
    if "function" in entry:
        function = find(entry["function"], known)
        require(
            not isinstance(function, type),
            f"{entry['function']} is a class; name the function or the instance",
        )
        return Function(function)
    kind = find(entry["own"], known) if "own" in entry else choose("descriptor", entry["name"], DESCRIPTORS)
    kind = kind if isinstance(kind, type) else type(kind)
    require(issubclass(kind, Descriptor), f"{label(kind)} is not a descriptor")
    return kind(**_tuples(entry["settings"]))


def _tuples(settings: dict[str, Any]) -> dict[str, Any]:
    """JSON has only lists."""
    return {name: tuple(value) if isinstance(value, list) else value for name, value in settings.items()}


def _group(arrays: dict[str, np.ndarray], group: str) -> dict[str, np.ndarray]:
    return {name.removeprefix(f"{group}/"): a for name, a in arrays.items() if name.startswith(f"{group}/")}
