import hashlib
import io
import tarfile
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from test_benchmarks import ilids_names, png, ward_names, write
from test_stills import NAMES

from reidlib.data import load
from reidlib.data.benchmarks import BENCHMARKS
from reidlib.data.fetch import fetch
from reidlib.data.layouts import load_ward
from reidlib.errors import ReidError

WARD = {f"CVPR2012/toolbox/Datasets/WARD/{name}": png() for name in ward_names()}


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(files, mode="w"):
    """Bytes make a file, and text makes a link to that place."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            if isinstance(content, str):
                entry.type, entry.linkname, content = tarfile.SYMTYPE, content, b""
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def amend(monkeypatch, name, **fields):
    monkeypatch.setitem(BENCHMARKS, name, replace(BENCHMARKS[name], **fields))


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    """An empty data folder, and a table with no real address in it."""
    monkeypatch.setenv("REIDLIB_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name in BENCHMARKS:
        amend(monkeypatch, name, url=None, digest=None)
    (tmp_path / "data").mkdir()
    return tmp_path / "data"


@pytest.fixture
def local(tmp_path):
    def save(content):
        (tmp_path / "archive").write_bytes(content)
        return tmp_path / "archive"

    return save


@pytest.fixture
def serve(monkeypatch):
    """Point WARD at a server on loopback. With no body, the server says nothing."""
    reply, finished = {}, threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if reply["body"] is None:
                finished.wait()
                return
            self.send_response(reply["status"])
            self.send_header("Content-Length", len(reply["body"]) + reply["missing"])
            self.end_headers()
            self.wfile.write(reply["body"])

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        amend(monkeypatch, "ward", url=f"http://127.0.0.1:{server.server_port}/ward.zip")
        yield lambda body, status=200, missing=0: reply.update(body=body, status=status, missing=missing)
        finished.set()
        server.shutdown()


def assert_refused(root, message, archive=None):
    with pytest.raises(ReidError, match=f"{message}.*reidlib data fetch ward --archive FILE"):
        fetch("ward", archive)
    assert list(root.iterdir()) == []


def test_a_download_is_installed_once(root, serve):
    serve(zipped(WARD))
    assert fetch("ward") == root / "ward"
    assert list(root.iterdir()) == [root / "ward"]
    serve(b"", 404)
    assert fetch("ward") == root / "ward"
    assert len(load("ward").tracklets) == 210


@pytest.mark.parametrize("name", ["caviar4reid", "ilids-vid-stills"])
def test_stills_are_downloaded_into_their_benchmarks_folder(root, serve, monkeypatch, name):
    serve(zipped(dict.fromkeys(NAMES[name], png())))
    amend(monkeypatch, name, url=BENCHMARKS["ward"].url)
    assert fetch(name) == root / name.removesuffix("-stills")
    assert len(load(name).tracklets) == len(NAMES[name])


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ((b"gone", 404), "404"),
        ((b"<html>Sign in</html>",), "web page"),
        ((b"PK", 200, 99), "download failed"),
    ],
)
def test_a_dead_link_gives_the_manual_steps(root, serve, reply, message):
    serve(*reply)
    assert_refused(root, message)


def test_a_silent_server_times_out(root, serve, monkeypatch):
    monkeypatch.setattr("reidlib.data.fetch.TIMEOUT", 0.05)
    serve(None)
    assert_refused(root, "timed out")


def test_a_set_without_a_link_gives_the_manual_steps(root):
    assert_refused(root, "no direct link")


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_a_local_tar_fills_an_empty_folder(root, local, mode):
    (root / "ilids-vid").mkdir()
    splits = "train-test people splits/train_test_splits_ilidsvid.mat"
    archive = local(tarred(dict.fromkeys([*ilids_names(), splits], png()), mode))
    assert fetch("ilids-vid", archive) / splits == load("ilids-vid").splits_file
    assert archive.is_file()


def test_the_digest_catches_one_changed_picture(root, local, tmp_path, monkeypatch):
    amend(monkeypatch, "ward", digest=load_ward(write(tmp_path / "known", ward_names())).digest())
    assert_refused(root, "differ from the known copy", local(zipped(WARD | {min(WARD): png(1)})))
    (fetch("ward", local(zipped(WARD))) / min(WARD)).write_bytes(png(1))
    with pytest.raises(ReidError, match="differ from the known copy; move"):
        fetch("ward")


def test_a_known_checksum_is_checked(root, local, monkeypatch):
    content = zipped(WARD)
    amend(monkeypatch, "ward", checksum=f"md5:{hashlib.md5(content).hexdigest()}")
    assert_refused(root, "checksum", local(content + b" "))
    assert fetch("ward", local(content)).is_dir()


FAULTY = {
    "no frames": zipped({"notes.txt": b""}),
    "69 people": zipped(dict(list(WARD.items())[3:])),
    "1 of its pictures": zipped(WARD | {min(WARD): b"x"}),
    "not a whole": tarred(WARD | {"last.txt": b"x"})[: 1024 * len(WARD)],
    "cut short": tarred(WARD, "w:gz")[:-200],
    "outside its folder": tarred(WARD | {"../../stray.txt": b"x"}),
    "is a link": tarred({"up": "../..", "up/stray.txt": b"x"} | WARD),
}


@pytest.mark.parametrize("message", FAULTY)
def test_a_faulty_archive_leaves_nothing(root, local, message):
    assert_refused(root, message, local(FAULTY[message]))


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_the_wrong_archive_or_one_too_large_is_not_unpacked(root, local, monkeypatch, pack):
    amend(monkeypatch, "ward", loader=lambda _: pytest.fail("it was unpacked"))
    assert_refused(root, "no frames", local(pack({"cam_a/000_45.bmp": png()})))
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=10))
    with pytest.raises(ReidError, match="the archive unpacks to"):
        fetch("ward", local(pack(WARD)))


def test_a_zip_unpacks_only_inside_its_folder(root, local, tmp_path):
    fetch("ward", local(zipped(WARD | {"../../stray.txt": b"x"})))
    assert list(tmp_path.rglob("stray.txt")) == [root / "ward/stray.txt"]


def test_an_interrupt_leaves_nothing(root, local, monkeypatch):
    def interrupt(folder):
        raise KeyboardInterrupt

    amend(monkeypatch, "ward", loader=interrupt)
    with pytest.raises(KeyboardInterrupt):
        fetch("ward", local(zipped(WARD)))
    assert list(root.iterdir()) == []


def test_an_existing_folder_is_left_alone(root, local, serve):
    serve(zipped(WARD))
    write(root / "ward", ["mine.png"])
    for archive in (None, local(zipped(WARD))):
        with pytest.raises(ReidError, match=r"move .* aside"):
            fetch("ward", archive)
    assert sorted(root.rglob("*")) == [root / "ward", root / "ward/mine.png"]


def test_mistaken_arguments(tmp_path):
    with pytest.raises(ReidError, match="choose from ward"):
        fetch("wart")
    with pytest.raises(ReidError, match="there is no file"):
        fetch("ward", tmp_path / "absent.zip")
