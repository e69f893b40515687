"""Y4M or a transport stream from standard input, which can be read only once."""

import re
import sys
import threading
from contextlib import suppress
from functools import cached_property
from itertools import chain
from pathlib import Path
from queue import Empty, Full, Queue
from typing import BinaryIO

import av
from av.container import InputContainer

from hdrtv.errors import InputError, SettingError
from hdrtv.media.container import DECODER_OPTIONS, TAG_OPTIONS

_BLOCK_BYTES = 1 << 20
_BLOCKS_AHEAD = 32
_POLL_SECONDS = 0.1
_OPENING_BYTES = 5 * 188
_SYNC_BYTES = re.compile(rb".{0,187}?(\x47.{187}){3}\x47", re.DOTALL)  # A feed may be joined inside a packet.
# A frame cannot leave before FFmpeg has described the streams, so it is told to do that quickly.
_QUICK_PROBE = {"analyzeduration": "3000000", "fpsprobesize": "5", "probesize": str(32 << 20)}


class Pipe:
    """Standard input as a source that can be opened again: what probing reads is kept for the decoder.

    A thread of its own waits for the input, so that a stalled writer cannot keep a failed or interrupted job alive.
    """

    name = Path("standard input")

    def __init__(self) -> None:
        if sys.stdin is None or sys.stdin.isatty():
            raise SettingError(
                "- reads Y4M or a transport stream from standard input; pipe it in, as from ffmpeg -f yuv4mpegpipe -"
            )
        self.position = 0  # How many bytes have been read since it was last opened.
        self._blocks: Queue[bytes | OSError] = Queue(_BLOCKS_AHEAD)
        self._kept: list[bytes] = []
        self._replayed: list[bytes] = []
        self._unread = memoryview(b"")
        self._keeps = True
        self._ended = False
        self._closed = False
        # A thread that is blocked inside the buffered stream would abort the interpreter at exit.
        stream = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)
        threading.Thread(target=self._pump, args=[stream], name="hdrtv-pipe", daemon=True).start()

    def open(self, last_time: bool) -> InputContainer:
        """Open the stream from its start. After the `last_time` nothing is kept, so it cannot be opened again."""
        if not self._keeps:
            raise InputError(f"{self.name} cannot be read a second time; run the command again")
        format, options = ("mpegts", _QUICK_PROBE) if self.is_transport_stream else ("yuv4mpegpipe", {})
        self._replayed = self._kept[::-1]
        self._unread = memoryview(b"")
        self.position = 0
        self._keeps = not last_time
        try:
            options = options | {"protocol_whitelist": "none"}
            return av.open(_ReadOnlyView(self), "r", format, dict(DECODER_OPTIONS), options, **TAG_OPTIONS)
        except av.FFmpegError as error:
            advice = "give FFmpeg -f yuv4mpegpipe or -f mpegts, or vspipe -c y4m"
            cause = f"is not Y4M or a transport stream; {advice}" if self.position else "is empty"
            raise InputError(f"{self.name} {cause}") from error

    @cached_property
    def is_transport_stream(self) -> bool:
        """Tell by its first bytes, which it waits for."""
        opening = b"".join(self._kept)
        while len(opening) < _OPENING_BYTES and not opening.startswith(b"YUV4MPEG2") and (block := self._next_block()):
            opening += block
        return not opening.startswith(b"YUV4MPEG2") and bool(_SYNC_BYTES.match(opening))

    @property
    def has_backlog(self) -> bool:
        return bool(self._replayed) or not self._blocks.empty()

    def copy_to(self, file: BinaryIO) -> None:
        """Write the whole stream to a file. It cannot be opened afterwards."""
        self._keeps = False
        file.writelines(chain(self._kept, iter(self._next_block, b"")))

    def read(self, size: int) -> bytes:
        if not self._unread:
            self._unread = memoryview(self._replayed.pop() if self._replayed else self._next_block())
        data = self._unread[:size]
        self._unread = self._unread[size:]
        self.position += len(data)
        return bytes(data)

    def close(self) -> None:
        """Make a read that is waiting give up. It may be called from any thread."""
        self._closed = True

    def _next_block(self) -> bytes:
        while not (self._ended or self._closed):
            with suppress(Empty):
                block = self._blocks.get(timeout=_POLL_SECONDS)
                if isinstance(block, OSError):
                    raise InputError(f"cannot read {self.name}: {block.strerror}") from block
                self._ended = not block
                if self._keeps:
                    self._kept.append(block)
                return block
        if self._closed:
            raise InputError(f"{self.name} was closed before its end")
        return b""

    def _pump(self, stream: BinaryIO) -> None:
        block: bytes | OSError = b"start"
        while block and isinstance(block, bytes) and not self._closed:
            try:
                block = stream.read(_BLOCK_BYTES)
            except OSError as error:
                block = error
            while not self._closed:
                with suppress(Full):
                    self._blocks.put(block, timeout=_POLL_SECONDS)
                    break


class _ReadOnlyView:
    """All that PyAV may see of the pipe. It would close a file object that had a `close`."""

    def __init__(self, pipe: Pipe) -> None:
        self.read = pipe.read
