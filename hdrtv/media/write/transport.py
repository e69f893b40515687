"""Mending a transport stream as FFmpeg writes it (ISO/IEC 13818-1; ETSI TR 101 290)."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import numpy as np
from av.container import OutputContainer

from hdrtv.media.container import open_output

# DVB labels HLG as BT.2020's own curve, for receivers that know no other, and tells the rest by SEI (ETSI TS 101 154).
DVB_HLG_TRANSFER = 14
_PACKET_BYTES = 188
_SERVICE_TABLE = 0x11  # The PID of DVB's SDT.
_LONGEST_GAP = 27_000_000 // 25  # 40 ms, in the ticks of a PCR.
_CLOCK_WRAP = 300 << 33


@contextmanager
def open_transport_stream(file: BinaryIO, is_dvb: bool, options: dict[str, str]) -> Iterator[OutputContainer]:
    writer = TransportWriter(file, is_dvb)
    with open_output(writer, "mpegts", options | ({"mpegts_flags": "system_b"} if is_dvb else {})) as output:
        yield output
    writer.finish()


class TransportWriter:
    """A file for FFmpeg to write to, which adds clock references (PCR) wherever two would be over 40 ms apart.

    FFmpeg sends one with each frame at most, which is too seldom below 25 frames a second. For ATSC, DVB's service
    table is left out.
    """

    def __init__(self, file: BinaryIO, is_dvb: bool) -> None:
        self._file = file
        self._is_dvb = is_dvb
        self._waiting = bytearray()  # The bytes not yet sent, from the last packet that has a PCR.
        self._scanned = 0

    def write(self, data: bytes) -> int:
        self._waiting += data
        whole = len(self._waiting) // _PACKET_BYTES * _PACKET_BYTES
        fresh = _packets(self._waiting[self._scanned : whole])
        sent = 0
        for start in self._scanned + _PACKET_BYTES * np.flatnonzero(_has_clock(fresh)):
            following = _packets(self._waiting[start : start + _PACKET_BYTES])[0]
            self._send(_packets(self._waiting[sent:start]), _clock_of(following))
            sent = int(start)
        del self._waiting[:sent]
        self._scanned = whole - sent
        self._file.flush()  # Whoever reads a live stream is waiting.
        return len(data)

    def finish(self) -> None:
        self._send(_packets(self._waiting), None)
        self._file.flush()

    def _send(self, packets: np.ndarray, next_clock: int | None) -> None:
        """Write the packets between two PCRs, with as many more spread among them as are needed."""
        packets = packets if self._is_dvb else packets[_pids(packets) != _SERVICE_TABLE]
        if next_clock is None or not _has_clock(packets[:1]).any():
            self._file.write(packets.tobytes())
            return
        clock = _clock_of(packets[0])
        gap = (next_clock - clock) % _CLOCK_WRAP
        parts = np.array_split(packets, max(1, -(-gap // _LONGEST_GAP)))
        header = packets[0]
        for number, part in enumerate(parts):
            if number:
                self._file.write(_clock_packet(header, (clock + gap * number // len(parts)) % _CLOCK_WRAP))
            self._file.write(part.tobytes())
            header = next(iter(part[_pids(part) == _pids(packets[:1])][::-1]), header)


def _packets(data: bytearray) -> np.ndarray:
    return np.frombuffer(data, np.uint8).reshape(-1, _PACKET_BYTES)


def _pids(packets: np.ndarray) -> np.ndarray:
    return (packets[:, 1].astype(int) & 0x1F) << 8 | packets[:, 2]


def _has_clock(packets: np.ndarray) -> np.ndarray:
    return (packets[:, 3] & 0x20 > 0) & (packets[:, 4] > 0) & (packets[:, 5] & 0x10 > 0)


def _clock_of(packet: np.ndarray) -> int:
    field = int.from_bytes(packet[6:12].tobytes())
    return (field >> 15) * 300 + (field & 0x1FF)


def _clock_packet(last: np.ndarray, clock: int) -> bytes:
    """Build a packet that holds only a PCR. With no payload, it repeats the continuity counter of its PID's `last`."""
    header = bytes([0x47, last[1] & 0x1F, last[2], 0x20 | last[3] & 0x0F, _PACKET_BYTES - 5, 0x10])
    field = clock // 300 << 15 | 0x3F << 9 | clock % 300
    return (header + field.to_bytes(6)).ljust(_PACKET_BYTES, b"\xff")
