"""Whether a video file is as long as its container says. A count of frames in a header is an estimate."""

import io
from pathlib import Path
from typing import BinaryIO

MATROSKA, ASF = b"\x1a\x45\xdf\xa3", b"\x30\x26\xb2\x75"
ASF_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")  # the object that holds the file's size
FIRST_BOXES = (b"ftyp", b"moov", b"mdat", b"wide", b"free")  # of MP4 and QuickTime


def is_truncated(path: Path) -> bool:
    """Whether an AVI, MP4, QuickTime, Matroska, WebM, WMV, FLV or GIF file ends early, or ends unwritten."""
    with path.open("rb") as file:
        head, size = file.read(4096), file.seek(0, io.SEEK_END)
        file.seek(max(0, size - 4096))
        if not any(tail := file.read()):  # space that a download reserved, and never filled
            return True
        if head.startswith(b"RIFF"):
            return 8 + int.from_bytes(head[4:8], "little") > size
        if head.startswith(MATROSKA):
            return _element_end(head, _element_end(head, 0)) > size  # the header, then the segment
        if head.startswith(ASF) and (place := head.find(ASF_PROPERTIES)) > 0:
            return int.from_bytes(head[place + 40 : place + 48], "little") > size
        if head.startswith(b"FLV"):  # each tag is followed by its length
            file.seek(max(0, size - 4 - (length := int.from_bytes(tail[-4:]))))
            return int.from_bytes(file.read(4)[1:]) != length - 11
        if head.startswith(b"GIF"):
            return not tail.endswith(b"\0;")
        return head[4:8] in FIRST_BOXES and _last_box_end(file, size) > size


def _element_end(data: bytes, start: int) -> int:
    """The end of a Matroska element with a 4-byte id, or 0 if it was streamed and states no size."""
    width = 9 - int.from_bytes(data[start + 4 : start + 5]).bit_length()
    unknown = 2 ** (7 * width) - 1
    size = int.from_bytes(data[start + 4 : start + 4 + width]) & unknown
    return 0 if size == unknown else start + 4 + width + size


def _last_box_end(file: BinaryIO, size: int) -> int:
    end = 0
    while end + 8 <= size:
        file.seek(end)
        header = file.read(16)
        length = int.from_bytes(header[8:] if header[:4] == b"\0\0\0\1" else header[:4])
        if length < 8 or not header[4:8].isalnum():  # it runs to the end, or is a camera's own trailer
            break
        end += length
    return end
