"""What an experiment leaves out of a data set, with a line that counts each kind."""

from dataclasses import replace

from reidlib.data.clips import Clip
from reidlib.data.copies import Subset, fingerprints
from reidlib.data.dataset import DRAWN, Dataset, Tracklet
from reidlib.data.labels import counted
from reidlib.errors import ReidError
from reidlib.evaluation.views import distractors
from reidlib.parallel import parallel_map


def screen(dataset: Dataset, cameras: tuple[str, str]) -> Dataset:
    """The data set without the copies that would match themselves, and with `notes` on all that is unused."""
    if cameras == DRAWN:
        if not dataset.stills:
            one = len({t.camera for t in dataset.tracklets}) == 1
            cure = "add a second, as camera/person/frames" if one else "name two, such as 1,2"
            raise ReidError(f"{dataset.name} has videos, which need two different cameras, not one; {cure}")
        dataset = _without_copies(dataset)
    elif dataset.own:
        dataset = _without_shared(dataset, cameras)
    used = {*dataset.people(cameras), *distractors(dataset, cameras)}
    why = "with one picture only" if cameras == DRAWN else "not seen by both cameras"
    notes = counted(f"left out, people {why}", sorted({t.person for t in dataset.tracklets} - used))
    if dataset.own:
        notes += _unused(dataset, cameras)
    return replace(dataset, notes=dataset.notes + notes)


def _without_copies(dataset: Dataset) -> Dataset:
    """Keep one of a person's identical pictures, so that a draw cannot match a picture with its own copy."""
    stills = sorted(dataset.tracklets, key=lambda t: t.name)
    marks = parallel_map(
        lambda t: fingerprints(t.frames)[0] if dataset.own else t.frames.digest(), stills, "reading"
    )
    kept = {t.name for t in {(t.person, mark): t for t, mark in zip(stills, marks, strict=True)}.values()}
    notes = counted("left out, copies of another picture", [t.name for t in stills if t.name not in kept])
    tracklets = tuple(t for t in dataset.tracklets if t.name in kept)
    return replace(dataset, tracklets=tracklets, notes=dataset.notes + notes)


def _without_shared(dataset: Dataset, cameras: tuple[str, str]) -> Dataset:
    """Take from the probes each picture that the gallery also holds.

    Equal features need not come from one picture, so they are only counted.
    """
    probes, gallery = dataset.sides(cameras)
    marks = parallel_map(lambda t: fingerprints(t.frames), probes + gallery, "comparing pictures")
    seen = {mark for own in marks[len(probes) :] for mark in own}
    changed: dict[str, Tracklet] = {}
    shared: list[str] = []
    for probe, own in zip(probes, marks, strict=False):
        if len(kept := tuple(i for i, mark in enumerate(own) if mark not in seen)) < len(own):
            changed[probe.name] = replace(probe, frames=Subset(probe.frames, kept))
            shared += [f"{probe.name}, frame {i + 1}" for i, mark in enumerate(own) if mark in seen]
    if dataset.ready_made:
        notes = counted("kept, probe samples equal to a gallery sample, which may inflate the scores", shared)
        return replace(dataset, notes=dataset.notes + notes)
    if len(changed) == len(probes) and not any(map(len, changed.values())):
        raise ReidError(
            f"every picture of camera {cameras[0]} is also in camera {cameras[1]}; remove the copies"
        )
    after = (changed.get(t.name, t) for t in dataset.tracklets)
    notes = counted("left out, probe pictures that are also in the gallery", shared)
    tracklets = tuple(t for t in after if t.name not in changed or len(t))
    return replace(dataset, tracklets=tracklets, notes=dataset.notes + notes)


def _unused(dataset: Dataset, cameras: tuple[str, str]) -> tuple[str, ...]:
    if cameras == DRAWN:
        return ()
    probes, gallery = dataset.sides(cameras)
    used, count = {t.name for t in probes + gallery}, len({t.camera for t in dataset.tracklets})
    others = [t.name for t in dataset.tracklets if t.name not in used]
    short = [t.name for t in probes + gallery if isinstance(t.frames, Clip) and t.frames.cut_short]
    return (
        *counted(
            "left out, tracklets outside the pair {} to {} of {} cameras".format(*cameras, count), others
        ),
        *counted("kept, clips that are cut short or damaged", short),
    )
