"""Reading and rewriting the header of a Matroska file (RFC 9559), for what PyAV has no access to."""

import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from hdrtv.errors import InputError

SEGMENT = 0x18538067
CLUSTER = 0x1F43B675
SEEK_HEAD = 0x114D9B74
TRACKS = 0x1654AE6B
CHAPTERS = 0x1043A770
TAGS = 0x1254C367
TRACK = 0xAE
TRACK_TYPE = 0x83
CODEC = 0x86
CODEC_PRIVATE = 0x63A2
BCP_47 = 0x22B59D
VIDEO = 0xE0
COLOUR = 0x55B0
MASTERING = 0x55D0
EDITION = 0x45B9
CHAPTER = 0xB6
CHAPTER_DISPLAY = 0x80
PROJECTION = 0x7670
PROJECTION_TYPE = 0x7671
VOID = 0xEC
CHECKSUM = 0xBF
_SEEK = 0x4DBB
_SEEK_ID = 0x53AB
_SEEK_POSITION = 0x53AC
_TAG = 0x7373
_SIMPLE_TAG = 0x67C8
_TAG_NAME = 0x45A3
# The elements that are opened. All others stay as bytes.
_OPENED = {SEEK_HEAD, _SEEK, TRACKS, TRACK, VIDEO, COLOUR, MASTERING, CHAPTERS, EDITION, CHAPTER, CHAPTER_DISPLAY}
_OPENED |= {PROJECTION, TAGS, _TAG, _SIMPLE_TAG}
_EBML = 0x1A45DFA3
_STREAM_TYPES = (1, 2, 17, 33)  # The kinds of track that FFmpeg makes streams of.
MAX_DEPTH = 32
MAX_ELEMENT_BYTES = 64 << 20
ROOM_TAG = "HDRTV_ROOM"


@dataclass
class Element:
    kind: int
    data: bytes = b""
    children: list["Element"] = field(default_factory=list)

    def __bytes__(self) -> bytes:
        body = self.data + b"".join(map(bytes, self.children))
        if self.children and self.kind >> 24:  # Those at the top level have a checksum.
            body = bytes(Element(CHECKSUM, zlib.crc32(body).to_bytes(4, "little"))) + body
        width = -(-(len(body) + 1).bit_length() // 7)
        return _identifier(self.kind) + (len(body) | 1 << 7 * width).to_bytes(width) + body

    def __int__(self) -> int:
        return int.from_bytes(self.data)

    @property
    def text(self) -> str:
        return self.data.rstrip(b"\0").decode(errors="replace")

    def all(self, kind: int) -> list["Element"]:
        return [child for child in self.children if child.kind == kind]

    def at(self, *kinds: int) -> "Element":
        """The first element along a path, or an empty one that belongs to nothing."""
        element = self
        for kind in kinds:
            element = next(iter(element.all(kind)), Element(kind))
        return element

    def put(self, *added: "Element") -> None:
        """Add children, in place of any of their kinds."""
        kinds = {each.kind for each in added}
        self.children = [*(child for child in self.children if child.kind not in kinds), *added]


def number(kind: int, value: int) -> Element:
    return Element(kind, value.to_bytes(max(1, -(-value.bit_length() // 8))))


def _identifier(kind: int) -> bytes:
    return kind.to_bytes(-(-kind.bit_length() // 8))


def element_at(file: BinaryIO, at: int) -> tuple[int, int, int | None]:
    """The ID of the element at an offset, where its content starts, and its length if it states one."""
    file.seek(at)
    header = file.read(12).ljust(18, b"\0")
    id_width = 9 - header[0].bit_length()
    width = 9 - header[id_width].bit_length()
    if id_width > 4 or width > 8:
        return 0, at, None
    unknown = (1 << 7 * width) - 1
    length = int.from_bytes(header[id_width : id_width + width]) & unknown
    return int.from_bytes(header[:id_width]), at + id_width + width, None if length == unknown else length


def find_segment(file: BinaryIO) -> tuple[int, int]:
    """Where the segment's content starts, and where the file says that it ends. A streamed file says 0."""
    _, start, length = element_at(file, 0)
    kind, start, length = element_at(file, start + (length or 0))
    return start, start + length if kind == SEGMENT and length else 0


def unfinished_header_bytes(file: BinaryIO) -> int:
    """How long the header is that a recorder will rewrite when it stops. It is 0 for any other file."""
    if element_at(file, 0)[0] != _EBML:
        return 0
    start, end = find_segment(file)
    return 0 if end else next((at for kind, at in _element_offsets(file, start) if kind == CLUSTER), 0)


def _read(file: BinaryIO, at: int, depth: int = 0) -> Element:
    kind, start, length = element_at(file, at)
    if depth > MAX_DEPTH:
        raise RecursionError
    file.seek(start)
    data = file.read(length or 0)
    if kind not in _OPENED:
        return Element(kind, data)
    inside = io.BytesIO(data)
    places = [place for own, place in _element_offsets(inside, 0) if own not in (VOID, CHECKSUM)]
    return Element(kind, b"", [_read(inside, place, depth + 1) for place in places])


def _element_offsets(file: BinaryIO, at: int) -> Iterator[tuple[int, int]]:
    """The ID and the offset of each element from an offset on. The last is the first cluster, if there is one."""
    while (found := element_at(file, at))[0]:
        yield found[0], at
        if found[0] == CLUSTER or found[2] is None:
            return
        at = found[1] + found[2]


def read_header(path: Path) -> Element:
    """Read a file's tracks and chapters. An editor may have moved them to the end, where only an index points."""
    header = Element(SEGMENT)
    seen = set()
    with path.open("rb") as file:
        start = find_segment(file)[0]
        size = file.seek(0, 2)
        places = [place for _, place in _element_offsets(file, start)]
        for place in places:
            kind, _, length = element_at(file, min(place, size))
            if kind in (SEEK_HEAD, TRACKS, CHAPTERS) and place not in seen and (length or 0) <= MAX_ELEMENT_BYTES:
                seen.add(place)
                try:
                    element = _read(file, place)
                except RecursionError:
                    raise InputError(f"{path} nests its chapters more than {MAX_DEPTH} deep") from None
                header.children.append(element)
                places += [start + int(seek.at(_SEEK_POSITION)) for seek in element.all(_SEEK)]
    return header


def track_entries(header: Element) -> list[Element]:
    """List a header's track entries in the order of FFmpeg's streams."""
    return [
        each for each in header.at(TRACKS).all(TRACK) if int(each.at(TRACK_TYPE)) in _STREAM_TYPES and each.all(CODEC)
    ]


@contextmanager
def editing_header(path: Path) -> Iterator[Element]:
    """Give all that comes before the first cluster of a file that FFmpeg wrote, and then write it back.

    The clusters stay where they are. So the file must have a tag ROOM_TAG, as long as all that will be added.
    """
    with path.open("r+b") as file:
        start = find_segment(file)[0]
        *places, (_, end) = _element_offsets(file, start)
        header = Element(SEGMENT, b"", [_read(file, place) for kind, place in places if kind != VOID])
        index = header.at(SEEK_HEAD)
        header.children.remove(index)
        for tag in header.at(TAGS).children:
            tag.children = [each for each in tag.children if each.at(_TAG_NAME).text != ROOM_TAG]
        yield header
        later = [seek for seek in index.children if start + int(seek.at(_SEEK_POSITION)) >= end]
        parts = list(map(bytes, header.children))

        def indexed(at: int) -> bytes:
            index.children = later.copy()
            for element, part in zip(header.children, parts, strict=True):
                entry = [Element(_SEEK_ID, _identifier(element.kind)), Element(_SEEK_POSITION, at.to_bytes(8))]
                index.children.append(Element(_SEEK, b"", entry))
                at += len(part)
            return bytes(index)

        written = indexed(len(indexed(0))) + b"".join(parts)
        spare = end - start - len(written) - 9
        assert spare >= 0
        file.seek(start)
        file.write(written + _identifier(VOID) + (spare | 1 << 56).to_bytes(8) + bytes(spare))
