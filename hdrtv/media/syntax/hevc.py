"""Putting metadata and captions into an encoded HEVC stream (ITU-T H.265, annex D; ISO/IEC 14496-15)."""

import re
import struct

from hdrtv.color.hdr10 import Hdr10Metadata

_PREFIX_SEI = 39
_FIRST_NON_PICTURE_TYPE = 32
_REGISTERED_USER_DATA, _MASTERING_DISPLAY, _CONTENT_LIGHT_LEVEL = 4, 137, 144
_ARRAY_COUNT_AT = 22


def metadata_units(metadata: Hdr10Metadata) -> list[bytes]:
    return [_sei(_MASTERING_DISPLAY, metadata.display.payload()), _sei(_CONTENT_LIGHT_LEVEL, metadata.light_payload())]


def caption_unit(user_data: bytes) -> bytes:
    return _sei(_REGISTERED_USER_DATA, user_data)


def _sei(payload_type: int, payload: bytes) -> bytes:
    raw = bytes([payload_type, len(payload)]) + payload + b"\x80"
    # Emulation prevention: two zero bytes may not be followed by one below 4.
    return bytes([_PREFIX_SEI << 1, 1]) + re.sub(b"\x00\x00(?=[\x00-\x03])", b"\x00\x00\x03", raw)


def add_to_configuration(hvcc: bytes, units: list[bytes]) -> bytes:
    """A decoder configuration record with one more array, which holds the SEI units."""
    record = bytearray(hvcc)
    record[_ARRAY_COUNT_AT] += 1
    record += struct.pack(">BH", _PREFIX_SEI, len(units))
    return bytes(record) + b"".join(len(unit).to_bytes(2) + unit for unit in units)


def add_to_sample(sample: bytes, units: list[bytes]) -> bytes:
    """A length-prefixed access unit with the SEI units just before its first slice."""
    at = 0
    while sample[at + 4] >> 1 >= _FIRST_NON_PICTURE_TYPE:
        at += 4 + int.from_bytes(sample[at : at + 4])
    return sample[:at] + b"".join(len(unit).to_bytes(4) + unit for unit in units) + sample[at:]
