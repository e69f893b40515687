"""The hidden work folder of an encoded video. It keeps the finished chunks, so that an interrupted job can resume.

.hdrtv-NAME-HASH/lock
.hdrtv-NAME-HASH/FINGERPRINT/plan.json
.hdrtv-NAME-HASH/FINGERPRINT/000007.chunk           The record, whose arrival makes the chunk done.
.hdrtv-NAME-HASH/FINGERPRINT/000007-RANDOM.video    Never rewritten, so even two writers cannot spoil it.
"""

import json
import os
import secrets
import shutil
import zlib
from array import array
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from filelock import BaseFileLock

from hdrtv.conversion.chunks import Chunk
from hdrtv.conversion.plan import Plan
from hdrtv.errors import InputError, OutputError
from hdrtv.files.archive import reading_archive, write_archive
from hdrtv.files.locks import take_lock
from hdrtv.files.staging import unlimited, work_folder, writing
from hdrtv.media.write.encode import Segment
from hdrtv.notices import Notice, notices_from_json, notices_to_json
from hdrtv.quality.light import LightMeter

FORMAT = "hdrtv-chunk"
FORMAT_VERSION = 1
_MAX_RECORD_BYTES = 1 << 30


class Stored(NamedTuple):
    chunk: Chunk
    segment: Segment | None  # None if it has no frames.
    notices: tuple[Notice, ...]


class WorkFolder:
    """The work folder of one output, and the lock that lets only one run at a time write that output."""

    def __init__(self, destination: Path) -> None:
        self._destination, self.path = destination, work_path(destination)
        self._lock: BaseFileLock | None = None

    def acquire(self) -> None:
        with writing(self._destination):
            self.path.mkdir(exist_ok=True)
            try:
                self._lock = take_lock(self.path / "lock", wait=False)
            except TimeoutError:
                raise OutputError(f"another run is writing {self._destination}") from None
            if self._lock is None:  # The storage has no locks. Two runs would waste work, but spoil no output.
                return
            for leftover in [*self.path.glob(".hdrtv-*"), *self.path.glob("*/.hdrtv-*")]:
                shutil.rmtree(leftover, ignore_errors=True)
            for leftover in self.path.glob("progress-*"):
                leftover.unlink()

    def release(self, keep: bool) -> None:
        if not keep:
            shutil.rmtree(self.path, ignore_errors=True)
        if self._lock:
            self._lock.release()
        if not keep and self.path.exists():  # Windows and NFS keep a file for as long as it is open.
            shutil.rmtree(self.path, ignore_errors=True)

    @property
    def holds_work(self) -> bool:
        return any(self.path.glob("*/*.chunk"))

    @property
    def advice(self) -> str:
        return f"the work so far is in {self.path}, and the same command goes on from it"

    @contextmanager
    def held(self, resumable: bool) -> Iterator[None]:
        """Hold the lock. After an interruption, or a failure that left chunks, keep the folder and say so."""
        self.acquire()
        keep = False
        try:
            yield
        except BaseException as error:
            if keep := resumable and (not isinstance(error, Exception) or self.holds_work):
                error.add_note(self.advice)
            raise
        finally:
            self.release(keep)


def work_path(destination: Path) -> Path:
    name = os.fsencode(destination.name)
    return unlimited(destination.parent) / f".hdrtv-{destination.name[:40]}-{zlib.crc32(name):08x}"


class ChunkStore:
    def __init__(self, plan: Plan) -> None:
        self._plan, self.path = plan, work_path(plan.destination) / plan.fingerprint

    def create(self) -> None:
        self.path.mkdir(exist_ok=True)
        about = {"format": "hdrtv-plan", "version": FORMAT_VERSION}
        (self.path / "plan.json").write_text(json.dumps(about | self._plan.description, indent=2, default=str))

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
        if segment:
            name = f"{chunk.index:06}-{secrets.token_hex(4)}.video"
            about |= {"video": name, "checksum": _checksum(segment.path)}
            about |= {"captions": {number: data.hex() for number, data in segment.captions.items()}}
            arrays["times"] = np.asarray(segment.times)
            segment.path.replace(self.path / name)
        with work_folder(self.path) as work:
            with (work / "record").open("wb") as file:
                write_archive(file, FORMAT, FORMAT_VERSION, about, arrays)
            (work / "record").replace(self._record(chunk.index))

    def load(self, index: int) -> Stored | None:
        """Load a chunk, or give None if it is missing, damaged or from another plan."""
        with (
            suppress(InputError),
            reading_archive(self._record(index), "a chunk", FORMAT, FORMAT_VERSION, _MAX_RECORD_BYTES) as found,
        ):
            about, arrays = found
            if (about["plan"], about["index"]) != (self._plan.fingerprint, index):
                return None
            chunk, segment = Chunk(index, *about["seams"]), None
            chunk.tally.meter = LightMeter(**about["light"])
            for name in (name for name in arrays if name.startswith("column/")):
                chunk.tally.columns[name.removeprefix("column/")].extend(arrays[name])
            if "video" in about:
                path = self.path / Path(about["video"]).name
                if _checksum(path) != about["checksum"]:
                    return None
                captions = {int(number): bytes.fromhex(data) for number, data in about["captions"].items()}
                segment = Segment(path, array("q", arrays["times"].tolist()), captions)
                chunk.tally.times = segment.times[:-1]
            return Stored(chunk, segment, notices_from_json(about))
        return None

    def _record(self, index: int) -> Path:
        return self.path / f"{index:06}.chunk"


def _checksum(path: Path) -> str:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
        return f"{file.tell()}:{checksum:08x}"
