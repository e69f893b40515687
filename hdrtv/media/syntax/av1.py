"""Putting HDR10 metadata into an AV1 stream that is already encoded (AV1 specification, sections 5.3 and 5.8)."""

import struct

from hdrtv.color.gamut import CHROMATICITIES, D65
from hdrtv.color.hdr10 import Hdr10Metadata

_METADATA = 5
_BEFORE_METADATA = (1, 2)  # The sequence header and the temporal delimiter.
_CONTENT_LIGHT_LEVEL, _MASTERING_DISPLAY = 1, 2


def metadata_units(metadata: Hdr10Metadata) -> list[bytes]:
    display = metadata.display
    points = [round(value * 2**16) for point in (*CHROMATICITIES[display.primaries], D65) for value in point]
    mastering = struct.pack(">8H2I", *points, round(display.peak_nits * 2**8), round(display.black_nits * 2**14))
    return [_unit(_MASTERING_DISPLAY, mastering), _unit(_CONTENT_LIGHT_LEVEL, metadata.light_payload())]


def _unit(kind: int, payload: bytes) -> bytes:
    return bytes([_METADATA << 3 | 2, len(payload) + 2, kind]) + payload + b"\x80"


def add_to_configuration(av1c: bytes, units: list[bytes]) -> bytes:
    return av1c + b"".join(units)


def add_to_sample(sample: bytes, units: list[bytes]) -> bytes:
    at = 0
    while sample[at] >> 3 & 15 in _BEFORE_METADATA:
        at += 2 + sample[at + 1]  # These have no extension, and fewer than 128 bytes.
    return sample[:at] + b"".join(units) + sample[at:]
