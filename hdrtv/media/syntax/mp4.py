"""Reading and rewriting the header of an MP4 or MOV file (ISO/IEC 14496-12), for what PyAV has no access to."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import BinaryIO

import numpy as np

_VISUAL_ENTRY_BYTES = 78
_AUDIO_ENTRY_BYTES = 28
_BLOCK_BYTES = 8 << 20
_OFFSETS = {b"stco": ">u4", b"co64": ">u8"}
# The boxes that are opened, inside each of their parents. All others stay as bytes.
_OPENED = {b"moov": b"trak", b"trak": b"mdia", b"mdia": b"minf", b"minf": b"stbl"}


@dataclass
class Box:
    kind: bytes
    data: bytes = b""
    children: list["Box"] = field(default_factory=list)

    def __bytes__(self) -> bytes:
        body = self.data + b"".join(map(bytes, self.children))
        return (8 + len(body)).to_bytes(4) + self.kind + body

    def all(self, kind: bytes) -> list["Box"]:
        return [child for child in self.children if child.kind == kind]

    def at(self, *kinds: bytes) -> "Box":
        """The first box along a path, or an empty one that belongs to nothing."""
        box = self
        for kind in kinds:
            box = next(iter(box.all(kind)), Box(kind))
        return box


def boxes_in(data: bytes, parent: bytes = b"") -> list[Box]:
    boxes = []
    at = 0
    while (length := int.from_bytes(data[at : at + 4])) >= 8:
        kind = data[at + 4 : at + 8]
        body = data[at + 8 : at + length]
        at = at + length
        boxes.append(Box(kind, b"", boxes_in(body, kind)) if kind == _OPENED.get(parent) else Box(kind, body))
    return boxes


def _find_movie(file: BinaryIO) -> tuple[Box, int]:
    at = 0
    while True:
        file.seek(at)
        header = file.read(16)
        length = int.from_bytes(header[8:] if header[:4] == b"\0\0\0\1" else header[:4])
        if length < 8:
            return Box(b"moov"), at
        if header[4:8] == b"moov":
            file.seek(at + 8)
            return Box(b"moov", b"", boxes_in(file.read(length - 8), b"moov")), at
        at += length


def read_track(path: Path, identifier: int) -> Box:
    """The track with this ID, which is PyAV's `Stream.id`."""
    with path.open("rb") as file:
        for track in _find_movie(file)[0].all(b"trak"):
            header = track.at(b"tkhd").data
            if int.from_bytes(header[20:24] if header[:1] == b"\1" else header[12:16]) == identifier:
                return track
    return Box(b"trak")


@contextmanager
def editing_movie(path: Path, brands: bytes = b"") -> Iterator[Box]:
    """Give the `moov` box, which must be last in the file. It is then put first, so that playing can start at once.

    `brands` are added to those that the file is compatible with.
    """
    with path.open("r+b") as file:
        movie, end = _find_movie(file)
        yield movie
        tables = [box for track in movie.all(b"trak") for box in sample_table(track).children if box.kind in _OFFSETS]
        offsets = [np.frombuffer(box.data, _OFFSETS[box.kind], offset=8).astype(np.int64) for box in tables]
        kind = b"co64" if end + 2 * len(bytes(movie)) >= 1 << 32 else b"stco"

        def shift(by: int) -> bytes:
            for box, own in zip(tables, offsets, strict=True):
                box.kind = kind
                box.data = box.data[:8] + (own + by).astype(_OFFSETS[kind]).tobytes()
            return bytes(movie)

        header = brands + shift(len(brands + shift(0)))
        file.seek(0)
        start = int.from_bytes(file.read(4))  # After `ftyp`.
        file.seek(0)
        file.write((start + len(brands)).to_bytes(4))
        for stop in range(end, start, -_BLOCK_BYTES):
            file.seek(first := max(start, stop - _BLOCK_BYTES))
            block = file.read(stop - first)
            file.seek(first + len(header))
            file.write(block)
        file.seek(start)
        file.write(header)
        file.truncate(end + len(header))


def sample_table(track: Box) -> Box:
    return track.at(b"mdia", b"minf", b"stbl")


def video_description(track: Box) -> dict[bytes, bytes]:
    """The payloads of the boxes in a video track's sample entry, such as `colr`."""
    return {box.kind: box.data for box in boxes_in(sample_table(track).at(b"stsd").data[16 + _VISUAL_ENTRY_BYTES :])}


def describe_video(track: Box, added: list[Box]) -> None:
    """Add boxes to a video track's sample entry. They go first, since QuickTime's entries may end in a terminator."""
    table = sample_table(track).at(b"stsd")
    [entry] = boxes_in(table.data[8:])
    entry.data = entry.data[:_VISUAL_ENTRY_BYTES] + b"".join(map(bytes, added)) + entry.data[_VISUAL_ENTRY_BYTES:]
    table.data = table.data[:8] + bytes(entry)


def set_shown_width(track: Box, width: Fraction) -> None:
    header = track.at(b"tkhd")
    header.data = header.data[:-8] + min(round(width * 0x10000), 0xFFFFFFFF).to_bytes(4) + header.data[-4:]


def remove_channel_labels(track: Box) -> None:
    table = sample_table(track).at(b"stsd")
    [entry] = boxes_in(table.data[8:])
    kept = [box for box in boxes_in(entry.data[_AUDIO_ENTRY_BYTES:]) if box.kind != b"chnl"]
    table.data = table.data[:8] + bytes(Box(entry.kind, entry.data[:_AUDIO_ENTRY_BYTES], kept))


def set_language(track: Box, code: str) -> None:
    """Set an ISO 639-2 code. In MOV, FFmpeg writes only the old Macintosh ones, and drops the rest."""
    header = track.at(b"mdia", b"mdhd")
    packed = sum(ord(letter) - 0x60 << 10 - 5 * index for index, letter in enumerate(code))
    header.data = header.data[:-4] + packed.to_bytes(2) + header.data[-2:]


def extended_language(track: Box) -> str:
    return track.at(b"mdia", b"elng").data[4:].rstrip(b"\0").decode(errors="replace")


def set_extended_language(track: Box, tag: str) -> None:
    track.at(b"mdia").children.insert(2, Box(b"elng", bytes(4) + tag.encode() + b"\0"))


def clear_alternate_group(track: Box) -> None:
    """Make a track one that plays together with the others, and not in place of them."""
    header = track.at(b"tkhd")
    header.data = header.data[:-50] + bytes(2) + header.data[-48:]


def keyed_metadata(tags: dict[str, str]) -> Box:
    """QuickTime's `meta` box for texts with reverse-DNS names, where phones put their date and place."""
    keys = Box(b"keys", struct.pack(">2I", 0, len(tags)), [Box(b"mdta", name.encode()) for name in tags])
    values = [
        Box(number.to_bytes(4), b"", [Box(b"data", struct.pack(">2I", 1, 0) + text.encode())])
        for number, text in enumerate(tags.values(), 1)
    ]
    return Box(b"meta", b"", [Box(b"hdlr", bytes(8) + b"mdta" + bytes(14)), keys, Box(b"ilst", b"", values)])
