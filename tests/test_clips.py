import os
import shutil
import subprocess

import cv2
import numpy as np
import pytest
from PIL import Image

from reidlib.data.clips import Clip
from reidlib.data.folders import find_tracklets
from reidlib.data.labels import natural_key
from reidlib.errors import ReidError


def write_clip(path, frames, codec="MJPG"):
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), 25, frames[0].shape[1::-1])
    for frame in frames:
        writer.write(np.ascontiguousarray(frame[..., ::-1]))
    writer.release()
    return path


def reds(count):
    """Frame i is red at level 10 i."""
    return [np.full((64, 32, 3), (10 * i, 0, 0), np.uint8) for i in range(count)]


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


@pytest.mark.parametrize(("name", "codec"), [("a.avi", "MJPG"), ("a.mp4", "mp4v"), ("a.mkv", "FFV1")])
def test_a_clip_gives_the_frames_asked_for_in_rgb(tmp_path, name, codec):
    path = write_clip(tmp_path / name, reds(21), codec).rename(tmp_path / f"été 歩行 %02d {name}")
    clip = Clip(path)
    assert len(clip) == 21
    colours = [frame.mean(axis=(0, 1)) for frame in clip.images([0, 7, 7, 20])]
    np.testing.assert_allclose(colours, [(0, 0, 0), (70, 0, 0), (70, 0, 0), (200, 0, 0)], atol=4.5)
    with pytest.raises(ReidError, match="frame 21 does not decode"):
        list(clip.images([21]))


def test_a_cut_clip_is_counted_and_not_believed(tmp_path):
    path = write_clip(
        tmp_path / "a.avi", list(np.random.default_rng(0).integers(0, 256, (20, 64, 32, 3), "u1"))
    )
    whole = Clip(path)
    digest, length = whole.digest(), len(whole)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    cut = Clip(path)
    assert 0 < len(cut) < length == 20 and cut.cut_short and cut.digest() != digest
    assert len(list(cut.images(range(len(cut))))) == len(cut)


FORMATS = {"a.avi": "MJPG", "a.mkv": "FFV1", "a.wmv": "WMV2", "a.flv": "FLV1"}


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("filler", [b"", b"\0"])
def test_a_file_that_ends_early_is_damaged(tmp_path, name, filler):
    frames = list(np.random.default_rng(0).integers(0, 256, (60, 64, 32, 3), "u1"))
    content = (path := write_clip(tmp_path / name, frames, FORMATS[name])).read_bytes()
    assert not Clip(path).cut_short
    path.write_bytes(content[: len(content) // 2] + filler * (len(content) // 2))
    assert Clip(path).cut_short


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the ffmpeg program")
@pytest.mark.parametrize(
    "options",
    [
        "-ss 1.5 -t 2 -i whole.mp4 -c copy -movflags faststart a.mp4",
        "-i whole.mp4 -vf select=lt(n\\,20)+not(mod(n\\,5)) -vsync vfr a.mkv",
        "-i whole.mp4 -f lavfi -i sine=duration=12 a.mkv",
        "-i whole.mp4 -f lavfi -i sine=duration=12 -ar 22050 a.flv",
    ],
)
def test_a_whole_clip_with_a_misleading_header_is_healthy(tmp_path, options):
    for words in ("-f lavfi -i testsrc=duration=6:size=64x128 -c:v mpeg4 -g 200 whole.mp4", options):
        subprocess.run(["ffmpeg", "-loglevel", "error", *words.split()], cwd=tmp_path, check=True)
    clip = Clip(path := tmp_path / options.split()[-1])
    assert len(clip) < 0.9 * cv2.VideoCapture(str(path)).get(cv2.CAP_PROP_FRAME_COUNT) and not clip.cut_short
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 9 // 10])
    assert Clip(path).cut_short


@pytest.mark.parametrize("content", [b"", b"not a video" * 99])
def test_an_unreadable_clip_is_named_in_one_line(tmp_path, capfd, content):
    (path := tmp_path / "bad.mp4").write_bytes(content)
    with pytest.raises(ReidError, match=r"cannot read the video .*bad\.mp4"):
        len(Clip(path))
    assert capfd.readouterr() == ("", "")


def test_an_animated_gif_keeps_its_frames(tmp_path):
    first, *rest = map(Image.fromarray, reds(5))
    first.save(tmp_path / "a.gif", save_all=True, append_images=rest)
    assert len(find_tracklets(tmp_path).tracklets["a.gif"]) == 5


def test_natural_order():
    names = ["1", "02", "10", "a", "frame2", "Frame10", "frame10b", "x²"]
    assert sorted(names[3:] + names[2::-1], key=natural_key) == names


def test_every_file_is_in_a_tracklet_or_skipped_or_litter(tmp_path):
    touch(
        tmp_path,
        "é/f10.PNG",
        "é/f2.jpg",
        "é/Thumbs.db",
        "é/._f2.jpg",
        "é/notes.txt",
        "é/in/1.bmp",
        "a/b/c.MP4",
    )
    touch(tmp_path, "one.JPG", "two.png", ".DS_Store", ".git/x.png", "__MACOSX/._one.JPG")
    (tmp_path / "empty").mkdir()
    tracklets, skipped = find_tracklets(tmp_path)
    assert list(tracklets) == ["a/b/c.MP4", "one.JPG", "two.png", "é/in", "é"]
    assert [path.name for path in tracklets["é"].paths] == ["f2.jpg", "f10.PNG"]
    assert tracklets["a/b/c.MP4"] == Clip(tmp_path / "a/b/c.MP4")
    assert skipped == [".git", "empty/", "é/notes.txt"]
    assert list(find_tracklets(tmp_path / "one.JPG").tracklets) == ["one.JPG"]


@pytest.mark.skipif(os.name == "nt", reason="links need privileges")
def test_links_are_followed_but_not_in_circles(tmp_path):
    touch(tmp_path, "elsewhere/1.png", "gallery/a/1.png")
    gallery = tmp_path / "gallery"
    for name, target in (("b", tmp_path / "elsewhere"), ("a/loop", gallery), ("up", tmp_path)):
        (gallery / name).symlink_to(target)
    tracklets, skipped = find_tracklets(gallery)
    assert (list(tracklets), skipped) == (["a", "b"], ["a/loop/", "up/"])
    (gallery / "a/2.png").symlink_to(tmp_path / "gone.png")
    with pytest.raises(ReidError, match="leads nowhere"):
        find_tracklets(gallery)


def test_a_folder_without_footage_is_refused(tmp_path):
    touch(tmp_path, "a/notes.txt")
    for path, message in ((tmp_path, "no picture or video"), (tmp_path / "absent", "does not exist")):
        with pytest.raises(ReidError, match=message):
            find_tracklets(path)
