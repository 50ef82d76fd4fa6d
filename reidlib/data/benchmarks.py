"""The public benchmarks. Each is one loader in `layouts` and one row of `BENCHMARKS`."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from reidlib.data import layouts
from reidlib.data.dataset import Dataset
from reidlib.errors import ReidError
from reidlib.files import data_root


@dataclass(frozen=True)
class Benchmark:
    """How to read a benchmark, cite it and get it.

    `url` is None where the archive has to be downloaded by hand from `page`. `checksum` is the archive's, as
    pooch writes it ("md5:..."), and `digest` is `Dataset.digest()` of a whole copy; each is None if unknown.
    `picture` is a regular expression that ends the path of some picture in the right archive.
    """

    loader: Callable[[Path], Dataset]
    content: str
    citation: str
    page: str
    picture: str
    url: str | None = None
    checksum: str | None = None
    digest: str | None = None


BENCHMARKS = {
    "ward": Benchmark(
        layouts.load_ward,
        "70 people, 3 cameras",
        "Martinel and Micheloni, CVPR Workshops 2012",
        page="https://github.com/iN1k1/CVPR2012",
        picture=r"\d{12}\.png",
        url="https://github.com/iN1k1/CVPR2012/archive/8f8995701312cbfc6095fead10d5e0735537d5c5.zip",
        digest="e66c73d53ae014da80878fc90635e889e30892026fcd57836d4e28b0a1cb8879",
    ),
    "ilids-vid": Benchmark(
        layouts.load_ilids_vid,
        "300 people, 2 cameras",
        "Wang, Gong, Zhu and Wang, ECCV 2014",
        page="https://xiatian-zhu.github.io/downloads_qmul_iLIDS-VID_ReID_dataset.html",
        picture=r"cam1_person\d+(_\d+)?\.png",
        url="http://www.eecs.qmul.ac.uk/~xiatian/iLIDS-VID/iLIDS-VID.tar",
    ),
    "prid2011": Benchmark(
        layouts.load_prid2011,
        "178 people, 2 cameras",
        "Hirzer et al., SCIA 2011",
        page="https://www.tugraz.at/institute/icg/research/team-bischof/lrs/downloads/PRID11/",
        picture=r"cam_a/person_\d+(/\d+)?\.png",
    ),
    "viper": Benchmark(
        layouts.load_viper,
        "632 people, 2 cameras, stills",
        "Gray, Brennan and Tao, PETS 2007",
        page="https://vision.soe.ucsc.edu/node/178",
        picture=r"cam_a/\d+_\d+\.bmp",
        url="http://users.soe.ucsc.edu/~manduchi/VIPeR.v1.0.zip",
        checksum="md5:1c2d9fc1cc800332567a0da25a1ce68c",
    ),
    "caviar4reid": Benchmark(
        layouts.load_caviar4reid,
        "72 people, 50 in 2 cameras, stills",
        "Cheng et al., BMVC 2011",
        page="http://lorisbaz.github.io",
        picture=r"\d{7}\.jpg",
        url="http://lorisbaz.github.io/datasets/CAVIAR4REID.zip",
    ),
    "ilids": Benchmark(
        layouts.load_ilids,
        "119 people, no camera labels, stills",
        "Zheng, Gong and Xiang, BMVC 2009",
        page="http://www.eecs.qmul.ac.uk/~jason/data/i-LIDS_Pedestrian.tgz",
        picture=r"\d{7}\.jpg",
        url="http://www.eecs.qmul.ac.uk/~jason/data/i-LIDS_Pedestrian.tgz",
    ),
    "ethz": Benchmark(
        layouts.load_ethz,
        "146 people, 1 camera, stills",
        "Schwartz and Davis, SIBGRAPI 2009; Ess, Leibe and Van Gool, ICCV 2007",
        page="http://homepages.dcc.ufmg.br/~william/datasets.html",
        picture=r"seq1/p\d+/[^/]+\.png",
    ),
    "market1501": Benchmark(
        layouts.load_market1501,
        "1,501 people, 6 cameras, stills",
        "Zheng et al., ICCV 2015",
        page="https://zheng-lab.cecs.anu.edu.au/Project/project_reid.html",
        picture=r"bounding_box_train/\d{4}_c\ds\d_\d+_\d+\.jpg",
    ),
}
# These come in the videos' archives, and share their folders.
BENCHMARKS["ilids-vid-stills"] = replace(
    BENCHMARKS["ilids-vid"], loader=layouts.load_ilids_vid_stills, content="300 people, 2 cameras, stills"
)
BENCHMARKS["prid2011-stills"] = replace(
    BENCHMARKS["prid2011"],
    loader=layouts.load_prid2011_stills,
    content="934 people, 200 in 2 cameras, stills",
)


def benchmark_folder(name: str) -> Path:
    """Where a benchmark is kept."""
    return data_root() / name.removesuffix("-stills")


def load_benchmark(name: str) -> Dataset:
    """Load a benchmark from its folder, or say what is wrong and how to get a whole copy."""
    folder = benchmark_folder(name)
    if vacant(folder):
        fetch = f"run `reidlib data fetch {name}`, or " if BENCHMARKS[name].url else ""
        raise ReidError(f"{name} is not in {folder}; set REIDLIB_DATA, or {fetch}{manual_steps(name)}")
    try:
        return BENCHMARKS[name].loader(folder)
    except (ReidError, OSError) as error:
        cure = f"move that folder aside, then {manual_steps(name)}"
        raise ReidError(f"cannot use {folder}: {error}; {cure}") from error


def manual_steps(name: str) -> str:
    """How to install a benchmark without an automatic download."""
    return f"download it from {BENCHMARKS[name].page} and run `reidlib data fetch {name} --archive FILE`"


def vacant(folder: Path) -> bool:
    """Whether nothing is at `folder`, or only an empty folder."""
    return not os.path.lexists(folder) or (folder.is_dir() and not any(folder.iterdir()))


def listing() -> str:
    """A table of the named data sets, and whether each is ready."""
    rows = [("name", "state", "content", "cite"), ("synthetic", "built in", "simulated walkers", "")]
    rows += [(name, _state(name), row.content, row.citation) for name, row in BENCHMARKS.items()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n".join([*table, "", f"Benchmarks are kept in {data_root()} (REIDLIB_DATA)."])


def _state(name: str) -> str:
    try:
        load_benchmark(name)
    except ReidError:
        return "missing" if vacant(benchmark_folder(name)) else "incomplete"
    return "ready"
