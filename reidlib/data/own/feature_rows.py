"""From labelled rows of precomputed features to entries, whatever the order of the rows."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from reidlib.data.frames import FeatureRows
from reidlib.data.labels import natural_key
from reidlib.data.own.assembly import JUNK
from reidlib.data.own.entries import Entry, Reading, role_of


def group_rows(
    features: np.ndarray, labels: Mapping[str, Sequence[str]], places: Sequence[str], how: str
) -> Reading:
    """Rows that share a camera, a person, a role and a track form a video. With no tracks, each is a still.

    Rows are ordered by their `frame` or `path` if they have one, and by their content if not. `places` say
    where each row is in its file.
    """
    blank = [""] * len(features)
    cameras, people, tracks, roles = (
        labels.get(kind, blank) for kind in ("camera", "person", "track", "role")
    )
    known = {text: role_of(text) for text in set(roles)}
    finite = np.isfinite(features).all(axis=1)
    faults = [
        f"{places[i]} holds NaN or infinity; fix or drop it"
        for i in np.flatnonzero(~finite).tolist()
        if not JUNK.fullmatch(people[i])
    ]
    faults += [
        f"{place} has the role {role!r}; write train, query, gallery or test"
        for place, role in zip(places, roles, strict=True)
        if "role" in labels and not known[role]
    ]
    with np.errstate(invalid="ignore", over="ignore"):
        direction = np.cos(np.arange(features.shape[1]) ** 2.0).astype(features.dtype)
        order = np.argsort(features @ direction).tolist()
    if names := labels.get("frame") or labels.get("path"):
        order.sort(key=lambda i: natural_key(names[i]))
    groups = defaultdict(list)
    for i in order:
        groups[cameras[i], people[i], tracks[i], known[roles[i]]].append(i)
    entries = []
    for (camera, person, track, role), rows in groups.items():
        if "track" in labels:
            entries.append(Entry(camera, person, track, FeatureRows(features[rows]), role))
        else:
            entries += (
                Entry(camera, person, str(n), FeatureRows(features[i : i + 1]), role)
                for n, i in enumerate(rows)
            )
    return Reading(entries, how, faults=tuple(faults))
