"""Write the files that guard one release's stored formats: `python tests/stored/write.py FOLDER`.

Run it with that release on the path, and only when a release brings a new format. Users hold files like
those in the existing folders, so these are never written again. Everything comes from the simulator.
"""

import json
import os
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from reidlib.data.simulator import simulate
from reidlib.methods import METHODS, PHDL, Euclidean, make_method
from reidlib.search import search
from reidlib.search.model import Model
from reidlib.workflow.runner import run_notebook

out = Path(sys.argv[1])
(out / "gallery").mkdir(parents=True)
os.chdir(out)
everyone = replace(simulate(n_people=7, n_frames=(8, 8)), step_frames=(3.0, 4.0))
known = everyone.people()[:3]
training = replace(everyone, tracklets=tuple(t for t in everyone.tracklets if t.person in known))

for tracklet in everyone.view("2")[3:]:
    Path("gallery", tracklet.person).mkdir()
    for number, frame in enumerate(tracklet.read((32, 16))):
        Image.fromarray(frame).save(f"gallery/{tracklet.person}/{number}.png")
Image.fromarray(everyone.view("1")[3].read((32, 16))[0]).save("query.png")

small = {"n_atoms": 2, "n_components": 3}
pipelines = {name: (make_method(name, **small if name == "phdl" else {}), "whos") for name in METHODS}
pipelines["phdl-published"] = PHDL.preset("published", **small), "whos"
pipelines["kvasl-published"] = make_method("kvasl", "published"), "whos"
pipelines["phdl-stfv3d"] = PHDL(**small), "stfv3d"
pipelines["every-descriptor"] = Euclidean(scaling="none"), "whos+histlbp+lomo+gog"
answers = {}
for name, (method, features) in pipelines.items():
    Model.fit(training, method, features).save(f"{name}.model")
    ranking = search("query.png", "gallery", f"{name}.model").ranking
    assert np.ptp([match.distance for match in ranking]) > 0
    answers[name] = {match.name: match.distance for match in ranking}
Path("answers.json").write_text(json.dumps(answers, indent=1) + "\n")

methods = ["euclidean", "phdl repaired", "phdl-w repaired"]
run_notebook("03_phdl_benchmark", {"methods": methods, "splits": 2, "n_atoms": 10}, Path("run"))
