"""Putting HDR10 metadata into an AV1 stream that is already encoded (AV1 specification, sections 5.3 and 5.8)."""

import struct
from collections.abc import Iterator

from hdrtv.color.gamut import CHROMATICITIES, D65
from hdrtv.color.hdr10 import Hdr10Metadata

_METADATA = 5
_FRAME_HEADERS = (3, 6)
_CONTENT_LIGHT_LEVEL = 1
_MASTERING_DISPLAY = 2
_REGISTERED = 4


def metadata_units(metadata: Hdr10Metadata) -> list[bytes]:
    display = metadata.display
    points = [round(value * 2**16) for point in (*CHROMATICITIES[display.primaries], D65) for value in point]
    mastering = struct.pack(">8H2I", *points, round(display.peak_nits * 2**8), round(display.black_nits * 2**14))
    return [_unit(_MASTERING_DISPLAY, mastering), _unit(_CONTENT_LIGHT_LEVEL, metadata.light_payload())]


def registered_unit(user_data: bytes) -> bytes:
    return _unit(_REGISTERED, user_data)


def _unit(kind: int, payload: bytes) -> bytes:
    return bytes([_METADATA << 3 | 2, len(payload) + 2, kind]) + payload + b"\x80"


def add_to_configuration(av1c: bytes, units: list[bytes]) -> bytes:
    return av1c + b"".join(units)


def _units(sample: bytes) -> Iterator[tuple[int, int, int]]:
    """Yield the type, the start and the end of each open bitstream unit (OBU) in a sample."""
    at = 0
    while at < len(sample):
        end = at + 1 + (sample[at] >> 2 & 1)
        size = 0
        for shift, byte in zip(range(0, 56, 7), sample[end : end + 8] if sample[at] & 2 else b"", strict=False):
            size = size | (byte & 127) << shift
            end = end + 1
            if byte < 128:
                break
        yield sample[at] >> 3 & 15, at, (at := end + size if sample[at] & 2 else len(sample))


def add_to_sample(sample: bytes, units: list[bytes]) -> bytes:
    """Insert metadata units into a sample, before the frame that is shown, which is a temporal unit's last."""
    at = max(start for kind, start, _ in _units(sample) if kind in _FRAME_HEADERS)
    return sample[:at] + b"".join(units) + sample[at:]


def metadata_in(sample: bytes) -> bytes:
    return b"".join(sample[start:end] for kind, start, end in _units(sample) if kind == _METADATA)
