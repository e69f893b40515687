"""What PyAV cannot read from, or write to, the headers of MP4 and MOV files."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from hdrtv.color.hdr10 import Hdr10Metadata

_SAMPLE_ENTRY_FIXED_BYTES = 86


def _length(file: BinaryIO, at: int) -> int:
    file.seek(at)
    header = file.read(16)
    length = int.from_bytes(header[:4])
    return int.from_bytes(header[8:]) if length == 1 else length


def _children(file: BinaryIO, parent: int | None, kind: bytes, first: int = 8) -> Iterator[int]:
    """Where each box of a kind starts, inside the box at `parent` or at the top."""
    at, end = (0, file.seek(0, 2)) if parent is None else (parent + first, parent + _length(file, parent))
    while at < end and (length := _length(file, at)):
        file.seek(at + 4)
        if file.read(4) == kind:
            yield at
        at += length


def _descend(file: BinaryIO, parent: int | None, *kinds: bytes) -> list[int]:
    starts = []
    for kind in kinds:
        starts.append(parent := next(_children(file, parent, kind)))
    return starts


def video_description(path: Path, track: int) -> dict[bytes, bytes]:
    """The payloads of the `colr`, `mdcv` and `clli` boxes that a track has."""
    found = {}
    with path.open("rb") as file, suppress(StopIteration, IndexError):
        tracks = list(_children(file, _descend(file, None, b"moov")[0], b"trak"))
        entry = _descend(file, tracks[track], b"mdia", b"minf", b"stbl", b"stsd")[-1] + 16
        for kind in (b"colr", b"mdcv", b"clli"):
            for start in _children(file, entry, kind, _SAMPLE_ENTRY_FIXED_BYTES):
                file.seek(start + 8)
                found[kind] = file.read(24)
    return found


def _box(kind: bytes, payload: bytes) -> bytes:
    return (8 + len(payload)).to_bytes(4) + kind + payload


def add_hdr10_boxes(path: Path, metadata: Hdr10Metadata) -> None:
    """Add `mdcv` and `clli` to a one-track file. Its `moov` box must come last, so that no sample moves.

    PyAV cannot set a stream's side data. But it copies what it reads, and every muxer then writes it in its own form.
    """
    added = _box(b"mdcv", metadata.display.payload()) + _box(b"clli", metadata.light_payload())
    with path.open("r+b") as file:
        parents = _descend(file, None, b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd")
        entry = parents[-1] + 16
        # QuickTime's entries may end in a terminator, so these go first and not last.
        file.seek(entry + _SAMPLE_ENTRY_FIXED_BYTES)
        rest = file.read()
        file.seek(entry + _SAMPLE_ENTRY_FIXED_BYTES)
        file.write(added + rest)
        for start in (*parents, entry):
            length = _length(file, start)
            file.seek(start)
            file.write((length + len(added)).to_bytes(4))


def set_languages(path: Path, languages: Sequence[str | None]) -> None:
    """Give a MOV's tracks, in order, ISO 639-2 codes. FFmpeg writes only the old Macintosh ones, and drops the rest."""
    with path.open("r+b") as file:
        tracks = list(_children(file, _descend(file, None, b"moov")[0], b"trak"))
        for track, language in zip(tracks, languages, strict=False):
            if language and re.fullmatch("[a-z]{3}", language):
                header = _descend(file, track, b"mdia", b"mdhd")[-1]
                file.seek(header + _length(file, header) - 4)
                file.write(
                    sum(ord(letter) - 0x60 << 10 - 5 * index for index, letter in enumerate(language)).to_bytes(2)
                )
