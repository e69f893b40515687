"""Rewriting the header metadata of an MXF file that FFmpeg wrote (SMPTE ST 377-1), for what FFmpeg cannot put there."""

import struct
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import BinaryIO

ROOM_TAG = "comment_room"  # FFmpeg writes a tag with this prefix as a comment, at two bytes a character.
IDENTIFIER = 0x3C0A
TRACK_ID = 0x4801
TRACK_NAME = 0x4802
LINKED_TRACK_ID = 0x3006
TRACK = 0x3B
SOUND_DESCRIPTORS = (0x47, 0x48)
_COMMENT = 0x3F
_COMMENTS = 0x4406
_ASPECT_RATIO = 0x320E
_SET_KEY = bytes.fromhex("060e2b34025301010d0101010101")
_FILL_KEY = bytes.fromhex("060e2b34010101020301021001000000")
_PRIMER_KEY = bytes.fromhex("060e2b34020501010d01020101050100")
_KEY_AND_LENGTH_BYTES = 20
_HEADER_LENGTH_AT = 32  # In the partition pack.
_PRIMER_ENTRY = struct.Struct(">H16s")


@dataclass
class Set:
    kind: int
    items: dict[int, bytes]  # By local tag.

    def __bytes__(self) -> bytes:
        body = b"".join(struct.pack(">2H", tag, len(value)) + value for tag, value in self.items.items())
        return _klv(_SET_KEY + bytes([self.kind, 0]), body)


@dataclass
class Header:
    labels: dict[int, bytes]  # The primer, which has the universal label of each local tag.
    sets: list[Set]

    def all(self, *kinds: int) -> list[Set]:
        return [each for each in self.sets if each.kind in kinds]

    def tag(self, label: bytes) -> int:
        """The local tag of a property that has no fixed one."""
        known = {own: tag for tag, own in self.labels.items()}
        tag = known.get(label) or next(tag for tag in range(0xFFFF, 0x8000, -1) if tag not in self.labels)
        self.labels[tag] = label
        return tag

    def add(self, kind: int, properties: dict[bytes, bytes]) -> bytes:
        """Add a set, and give the identifier by which others refer to it."""
        identifier = uuid.uuid4().bytes
        items = {self.tag(label): value for label, value in properties.items()}
        self.sets.append(Set(kind, {IDENTIFIER: identifier} | items))
        return identifier


def set_display_aspect(header: Header, shape: Fraction) -> None:
    """Set the display aspect ratio of each picture descriptor, since FFmpeg takes the pixels of DNxHR for square."""
    for descriptor in (each for each in header.sets if _ASPECT_RATIO in each.items):
        descriptor.items[_ASPECT_RATIO] = struct.pack(">2i", *shape.limit_denominator(1 << 16).as_integer_ratio())


def batch(items: list[bytes]) -> bytes:
    return struct.pack(">2I", len(items), len(items[0])) + b"".join(items)


def text(words: str) -> bytes:
    return words.encode("utf-16-be") + bytes(2)


def _klv(key: bytes, value: bytes) -> bytes:
    return key + b"\x83" + len(value).to_bytes(3) + value


def _read_klv(file: BinaryIO) -> tuple[bytes, bytes]:
    key = file.read(16)
    length = file.read(1)[0]
    return key, file.read(int.from_bytes(file.read(length & 0x7F)) if length & 0x80 else length)


def _items(value: bytes) -> Iterator[tuple[int, bytes]]:
    while value:
        tag, size = struct.unpack_from(">2H", value)
        yield tag, value[4 : 4 + size]
        value = value[4 + size :]


@contextmanager
def editing_header(path: Path) -> Iterator[Header]:
    """Give the header, and then write it back in place. The file's comments make the room, and are deleted."""
    with path.open("r+b") as file:
        length = int.from_bytes(_read_klv(file)[1][_HEADER_LENGTH_AT:][:8])
        key = b""
        start = 0
        while key != _PRIMER_KEY:
            start = file.tell()
            key, primer = _read_klv(file)
        header = Header(dict(_PRIMER_ENTRY.iter_unpack(primer[8:])), [])
        while file.tell() < start + length:
            key, value = _read_klv(file)
            if key.startswith(_SET_KEY) and key[14] != _COMMENT:
                header.sets.append(Set(key[14], {tag: item for tag, item in _items(value) if tag != _COMMENTS}))
        yield header
        written = _klv(_PRIMER_KEY, batch([_PRIMER_ENTRY.pack(*entry) for entry in header.labels.items()]))
        written += b"".join(map(bytes, header.sets))
        spare = length - len(written) - _KEY_AND_LENGTH_BYTES
        assert spare >= 0
        file.seek(start)
        file.write(written + _klv(_FILL_KEY, bytes(spare)))
