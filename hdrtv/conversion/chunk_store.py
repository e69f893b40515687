"""The hidden work folder of an encoded video. It keeps the finished chunks, so that an interrupted job can resume.

.hdrtv-NAME-HASH/lock
.hdrtv-NAME-HASH/FINGERPRINT/plan.json
.hdrtv-NAME-HASH/FINGERPRINT/source.json            When the source's status last changed, and its SHA-256.
.hdrtv-NAME-HASH/FINGERPRINT/000007.chunk           The record, whose arrival makes the chunk done.
.hdrtv-NAME-HASH/FINGERPRINT/000007-RANDOM.video    Never rewritten, so even two writers cannot spoil it.
.hdrtv-NAME-HASH/FINGERPRINT/000007-RANDOM.levels   What a batch's check measured of that video.
"""

import hashlib
import json
import math
import secrets
import shutil
import zlib
from array import array
from collections import deque
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hdrtv.conversion.chunks import Chunk
from hdrtv.conversion.plan import Plan, source_files
from hdrtv.errors import InputError
from hdrtv.files.archive import reading_archive, write_archive
from hdrtv.files.staging import work_folder, work_path, write_whole
from hdrtv.files.stamps import stamp
from hdrtv.media.write.encode import Segment
from hdrtv.metrics.light import LightMeter
from hdrtv.notices import Notice, NoticeKind, Notify, notices_from_json, notices_to_json

FORMAT = "hdrtv-chunk"
FORMAT_VERSION = 1
_MAX_RECORD_BYTES = 1 << 30


class Stored(NamedTuple):
    """A finished chunk as loaded from the store, with its encoded video and the notices of its conversion."""

    chunk: Chunk
    segment: Segment | None  # None if it has no frames.
    notices: tuple[Notice, ...]


class DamagedChunk(Exception):
    """A chunk's video is not what was stored."""


class ChunkStore:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.path = work_path(plan.destination) / plan.fingerprint
        self._checksums: dict[Path, str] = {}  # The stored checksum of each loaded chunk's video.

    def create(self, notify: Notify) -> None:
        """Make the store. Its chunks stay unless the source was edited, which can keep its size and its date."""
        known = self._read_source_record()
        status = stamp(source_files(self._plan.info))
        if (
            known.get("status") != status
            and self.indices()
            and known.get("digest") != deque(self._running_digests(), 1)[0]
        ):
            notify(Notice(NoticeKind.INFO, "started again, since the source may have changed after the last run"))
            self.discard()
            known = {}
        self.path.mkdir(exist_ok=True)
        self.drop_damaged()
        self._write_source_record({"status": status, "digest": known.get("digest") if self.indices() else None})
        about = {"format": "hdrtv-plan", "version": FORMAT_VERSION}
        (self.path / "plan.json").write_text(json.dumps(about | self._plan.description, indent=2, default=str))

    def remembering_source(self) -> Generator[None, None, None]:
        """Hash the source, a block at each step, and store its SHA-256.

        A later run can then tell a change of the file's owner or mode from a change of its content.
        """
        known = self._read_source_record()
        plan = self._plan
        digest = ""
        if (
            plan.period
            and (plan.info.frames_expected or math.inf) > plan.period * plan.info.frame_rate
            and not known.get("digest")
        ):
            for digest in self._running_digests():  # noqa: B007
                yield
            self._write_source_record(known | {"digest": digest})

    def source_identity(self) -> list[str] | None:
        """Give the source's stamp and SHA-256, or None if it has not been hashed since it last changed."""
        known = self._read_source_record()
        status = stamp(source_files(self._plan.info))
        return [status, known["digest"]] if known.get("status") == status and known.get("digest") else None

    def _running_digests(self) -> Iterator[str]:
        """Yield "", and then the running SHA-256 after each block of the source. The last covers all of it."""
        digest = hashlib.sha256()
        yield ""
        for path in source_files(self._plan.info):
            with path.open("rb") as file:
                while block := file.read(1 << 22):
                    digest.update(block)
                    yield digest.hexdigest()

    def _read_source_record(self) -> dict[str, Any]:
        with suppress(OSError, ValueError, TypeError, RecursionError):
            return dict(json.loads((self.path / "source.json").read_bytes()))
        return {}

    def _write_source_record(self, known: Mapping[str, object]) -> None:
        write_whole(self.path / "source.json", json.dumps(known).encode(), overwrite=True)

    def keep_only(self, chunks: Sequence[Stored]) -> None:
        """Delete what earlier runs left, so that chunks that are kept take no more disk with each run."""
        used = {each.segment.path.stem for each in chunks if each.segment}
        for path in (*self.path.glob("*.video"), *self.path.glob("*.levels")):
            if path.stem not in used:
                path.unlink()
        for other in self.path.parent.iterdir():
            if other.is_dir() and other != self.path:
                shutil.rmtree(other, ignore_errors=True)

    def discard(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)

    def indices(self) -> list[int]:
        """List the numbers of the chunks that have a record, whether or not they are intact."""
        return sorted(int(path.stem) for path in self.path.glob("*.chunk") if path.stem.isdecimal())

    def save(self, chunk: Chunk, segment: Segment | None, notices: Sequence[Notice]) -> None:
        """Store a finished chunk. The segment's file is moved into the store."""
        about = {"plan": self._plan.fingerprint, "index": chunk.index, "seams": [chunk.first_seam, chunk.next_seam]}
        about |= notices_to_json(notices) | {"light": vars(chunk.tally.meter)}
        arrays = {f"column/{name}": np.asarray(column) for name, column in chunk.tally.columns.items()}
        arrays["outlines"] = np.frombuffer(bytes(chunk.tally.outlines), np.uint8)
        if segment:
            name = f"{chunk.index:06}-{secrets.token_hex(4)}.video"
            about |= {"video": name, "checksum": _checksum(segment.path)}
            about |= {"captions": {number: data.hex() for number, data in segment.captions.items()}}
            about |= {"trims": self._plan.timeline.digest(chunk.tally.times)}
            arrays["times"] = np.asarray(segment.times)
            arrays["packets"] = np.asarray(segment.packets, np.int64)
            segment.path.replace(self.path / name)
        with work_folder(self.path) as work:
            with (work / "record").open("wb") as file:
                write_archive(file, FORMAT, FORMAT_VERSION, about, arrays)
            (work / "record").replace(self._record(chunk.index))

    def load(self, index: int) -> Stored | None:
        """Load a chunk, or give None if it is missing, damaged, from another plan or trimmed in another way.

        Only the size of its video is checked here; `verify` checks the content.
        """
        with (
            suppress(InputError),
            reading_archive(self._record(index), "a chunk", FORMAT, FORMAT_VERSION, _MAX_RECORD_BYTES) as found,
        ):
            about, arrays = found
            if (about["plan"], about["index"]) != (self._plan.fingerprint, index):
                return None
            chunk = Chunk(index, *about["seams"])
            segment = None
            chunk.tally.meter = LightMeter(**about["light"])
            chunk.tally.outlines = bytearray(arrays.get("outlines", b""))
            for name in (name for name in arrays if name.startswith("column/")):
                chunk.tally.columns[name.removeprefix("column/")].extend(arrays[name])
            if "video" in about:
                path = self.path / Path(about["video"]).name
                if about.get("trims", "") != self._plan.timeline.digest(arrays["times"][:-1].tolist()) or not about[
                    "checksum"
                ].startswith(f"{path.stat().st_size}:"):
                    return None
                captions = {int(number): bytes.fromhex(data) for number, data in about["captions"].items()}
                segment = Segment(
                    path, array("q", arrays["times"].tolist()), captions, arrays.get("packets", np.zeros(0)).tolist()
                )
                self._checksums[path] = about["checksum"]
                chunk.tally.times = segment.times[:-1]
            return Stored(chunk, segment, notices_from_json(about))
        return None

    def verify(self, segment: Segment) -> None:
        """Raise DamagedChunk, and delete the video, unless it is as it was stored."""
        if _checksum(segment.path) != self._checksums[segment.path]:
            segment.path.unlink()
            raise DamagedChunk

    def drop_damaged(self) -> None:
        for stored in filter(None, map(self.load, self.indices())):
            with suppress(DamagedChunk):
                if stored.segment:
                    self.verify(stored.segment)

    def _record(self, index: int) -> Path:
        return self.path / f"{index:06}.chunk"


def _checksum(path: Path) -> str:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
        return f"{file.tell()}:{checksum:08x}"
