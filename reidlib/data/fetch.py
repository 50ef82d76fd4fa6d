"""Install a benchmark: download, unpack and verify it aside, then move it into place in one step."""

import re
import shutil
import sys
import tarfile
import zipfile
import zlib
from pathlib import Path

import pooch

from reidlib.data.benchmarks import (
    BENCHMARKS,
    Benchmark,
    benchmark_folder,
    load_benchmark,
    manual_steps,
    vacant,
)
from reidlib.data.dataset import Dataset, Tracklet
from reidlib.errors import ReidError, choose
from reidlib.files import scratch_folder
from reidlib.memory import size_text
from reidlib.parallel import parallel_map

TIMEOUT = 30.0  # seconds of silence from a server


def fetch(name: str, archive: Path | None = None) -> Path:
    """Install a benchmark from its address, or from a local zip or tar `archive`, and return its folder.

    A copy that is already there is verified, and never replaced.
    """
    benchmark, folder = choose("benchmark", name, BENCHMARKS), benchmark_folder(name)
    if archive is not None and not archive.is_file():
        raise ReidError(f"there is no file {archive}; give the zip or tar archive of {name}")
    if vacant(folder):
        try:
            _install(name, archive, folder.resolve())
        except OSError as error:
            raise ReidError(f"cannot install in {folder} ({error}); set REIDLIB_DATA elsewhere") from error
    elif archive is not None:
        raise ReidError(f"{folder} already exists; move it aside to install {archive.name} there")
    elif fault := _fault(benchmark, load_benchmark(name)):
        raise ReidError(f"cannot use {folder}: {fault}; move that folder aside and fetch {name} again")
    return folder


def _install(name: str, archive: Path | None, folder: Path) -> None:
    benchmark = BENCHMARKS[name]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder(folder.parent) as scratch:
        content = Path(scratch, "content")
        try:
            source = archive or _download(benchmark.url, Path(scratch, "archive"))
            _check_sum(source, benchmark.checksum)
            _unpack(source, content, benchmark)
            if fault := _fault(benchmark, benchmark.loader(content)):
                raise ReidError(fault)
        except ReidError as error:
            origin = archive or benchmark.url or name
            raise ReidError(f"cannot install {origin}: {error}; {manual_steps(name)}") from error
        if folder.exists():
            folder.rmdir()  # fails, and so loses nothing, if it has been filled meanwhile
        content.rename(folder)


def _download(url: str | None, path: Path) -> Path:
    if url is None:
        raise ReidError("it has no direct link")
    try:
        pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=TIMEOUT)(url, path, None)
    except OSError as error:
        raise ReidError(f"the download failed ({error})") from error
    return path


def _check_sum(archive: Path, checksum: str | None) -> None:
    if checksum:
        algorithm, expected = checksum.split(":")
        if pooch.file_hash(str(archive), algorithm) != expected:
            raise ReidError(f"its checksum is not {checksum}")


def _unpack(archive: Path, folder: Path, benchmark: Benchmark) -> None:
    try:
        if tarfile.is_tarfile(archive):
            _untar(archive, folder, benchmark)
        else:
            with zipfile.ZipFile(archive) as zipped:
                _check_listing({e.filename: e.file_size for e in zipped.infolist()}, folder, benchmark)
                zipped.extractall(folder)  # drops the ".." and the root from names, and makes no links
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise ReidError("it is not a whole zip or tar archive (perhaps a web page, or cut short)") from error


def _check_listing(sizes: dict[str, int], folder: Path, benchmark: Benchmark) -> None:
    """Refuse the wrong archive, or one too large for the disk, before a byte is unpacked."""
    if not any(re.search(f"(^|/){benchmark.picture}$", name.replace("\\", "/")) for name in sizes):
        raise ReidError("it has no frames named as this benchmark's are")
    if (size := sum(sizes.values())) > (free := shutil.disk_usage(folder.parent).free):
        raise OSError(f"the archive unpacks to {size_text(size)}, and {size_text(free)} is free")


def _untar(archive: Path, folder: Path, benchmark: Benchmark) -> None:
    """Copy out plain files only. Python has no safe `extractall` before 3.11.4."""
    with tarfile.open(archive) as tar:
        paths = {member: (folder / member.name).resolve() for member in tar}
        tar.fileobj.seek(tar.offset)  # tarfile takes a cut between two files for the end
        if tar.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError("no end mark")
        for member, path in paths.items():
            if not (path.is_relative_to(folder) and (member.isfile() or member.isdir())):
                raise ReidError(f"its entry {member.name!r} is a link or lies outside its folder")
        _check_listing({member.name: member.size for member in paths}, folder, benchmark)
        for member, path in paths.items():
            if source := tar.extractfile(member):
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("wb") as copy:
                    shutil.copyfileobj(source, copy)


def _fault(benchmark: Benchmark, dataset: Dataset) -> str | None:
    """What is wrong with the pictures, judged by their digest if it is known, and by decoding them if not."""
    if benchmark.digest:
        return None if dataset.digest() == benchmark.digest else "its pictures differ from the known copy"
    bad = sum(parallel_map(_undecodable, dataset.tracklets, "checking"))
    return f"{bad} of its pictures cannot be decoded" if bad else None


def _undecodable(tracklet: Tracklet) -> int:
    count = 0
    for i in range(len(tracklet)):
        try:
            next(tracklet.frames.images([i]))
        except ReidError:
            count += 1
    return count
