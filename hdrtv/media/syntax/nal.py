"""NAL units, of which both H.264 and HEVC streams are made."""

import re
from collections.abc import Callable, Iterable, Iterator

REGISTERED_USER_DATA = 4  # The type of an SEI message.
_START_CODE = b"\x00\x00\x01"


def sei(header: bytes, payload_type: int, payload: bytes) -> bytes:
    return escaped(header + bytes([payload_type, len(payload)]) + payload + b"\x80")


def escaped(unit: bytes) -> bytes:
    """Insert emulation prevention bytes, since two zero bytes may not be followed by one below 4."""
    return re.sub(b"\x00\x00(?=[\x00-\x03])", b"\x00\x00\x03", unit)


def unescaped(unit: bytes) -> bytes:
    return unit.replace(b"\x00\x00\x03", b"\x00\x00")


def units_in(data: bytes, has_lengths: bool = True) -> Iterator[bytes]:
    """Yield the units of a sample, in which each follows its length or else a start code."""
    if not has_lengths:
        yield from filter(None, data.split(_START_CODE)[1:])
    at = 0
    while has_lengths and at + 4 < len(data):
        yield from filter(None, [data[at + 4 : (at := at + 4 + int.from_bytes(data[at : at + 4]))]])


def joined(units: Iterable[bytes]) -> bytes:
    """Make a sample in which each unit follows its length."""
    return b"".join(len(unit).to_bytes(4) + unit for unit in units)


def inserted(stream: bytes, units: Iterable[bytes], is_slice: Callable[[int], bool]) -> bytes:
    """Put units before the first slice of an access unit that has start codes. `is_slice` takes a unit's first byte."""
    at = next(found.start() for found in re.finditer(_START_CODE, stream) if is_slice(stream[found.end()]))
    return stream[:at] + b"".join(_START_CODE + unit for unit in units) + stream[at:]
