"""Reading and changing the labels and metadata of an HEVC stream (ITU-T H.265, annex D; ISO/IEC 14496-15)."""

import struct

from hdrtv.color.hdr10 import Hdr10Metadata, MasteringDisplay
from hdrtv.media.syntax.nal import REGISTERED_USER_DATA, escaped, inserted, joined, sei, unescaped, units_in

_VPS = 32
_SPS = 33
_PPS = 34
_PREFIX_SEI = 39
_MASTERING_DISPLAY = 137
_CONTENT_LIGHT_LEVEL = 144
_ALTERNATIVE_TRANSFER = 147
_HLG = 18
_ARRAY_COUNT_AT = 22
_TIER_AT = {_VPS: 6, _SPS: 3}  # The byte that holds the tier. The level is 11 bytes further on.
_HIGH_TIER = 0x20
_LEVEL_AFTER = 11
_IS_COMPLETE = 0x80


def metadata_units(metadata: Hdr10Metadata) -> list[bytes]:
    return [display_unit(metadata.display), _sei(_CONTENT_LIGHT_LEVEL, metadata.light_payload())]


def display_unit(display: MasteringDisplay) -> bytes:
    return _sei(_MASTERING_DISPLAY, display.payload())


def prefers_hlg() -> bytes:
    return _sei(_ALTERNATIVE_TRANSFER, bytes([_HLG]))


def registered_unit(user_data: bytes) -> bytes:
    """Wrap an ITU-T T.35 payload, such as captions or HDR10+, in an SEI unit."""
    return _sei(REGISTERED_USER_DATA, user_data)


def _sei(payload_type: int, payload: bytes) -> bytes:
    return sei(bytes([_PREFIX_SEI << 1, 1]), payload_type, payload)


def _kind(unit: bytes) -> int:
    return unit[0] >> 1 & 63


def _arrays(hvcc: bytes) -> list[list[bytes]]:
    at = _ARRAY_COUNT_AT + 1
    arrays = list[list[bytes]]()
    for _ in range(hvcc[_ARRAY_COUNT_AT]):
        count = int.from_bytes(hvcc[at + 1 : at + 3])
        at = at + 3
        arrays.append([hvcc[at + 2 : (at := at + 2 + int.from_bytes(hvcc[at : at + 2]))] for _ in range(count)])
    return [units for units in arrays if units and all(units)]


def _record(head: bytes, arrays: list[list[bytes]]) -> bytes:
    """Build an hvcC record. Its parameter sets are marked as complete, since no sample repeats them."""
    parts = [head[:_ARRAY_COUNT_AT], bytes([len(arrays)])]
    for units in arrays:
        parts.append(struct.pack(">BH", (kind := _kind(units[0])) | _IS_COMPLETE * (kind <= _PPS), len(units)))
        parts += [len(unit).to_bytes(2) + unit for unit in units]
    return b"".join(parts)


def is_record(configuration: bytes) -> bool:
    """Tell whether extradata is an hvcC record. If so, NAL units follow their lengths, and otherwise start codes."""
    return configuration[:1] == b"\x01" and len(configuration) > _ARRAY_COUNT_AT


def add_to_configuration(hvcc: bytes, units: list[bytes]) -> bytes:
    return _record(hvcc, _arrays(hvcc) + ([units] if units else []))


def declared_level(configuration: bytes) -> tuple[int, bool] | None:
    """The level's code and whether the tier is High, from the sequence parameter set."""
    own = is_record(configuration)
    for unit in (each for units in _arrays(configuration) for each in units) if own else units_in(configuration, False):
        if _kind(unit) == _SPS and len(labels := unescaped(unit)[_TIER_AT[_SPS] :]) > _LEVEL_AFTER:
            return labels[_LEVEL_AFTER], bool(labels[0] & _HIGH_TIER)
    return (configuration[1 + _LEVEL_AFTER], bool(configuration[1] & _HIGH_TIER)) if own else None


def with_level(hvcc: bytes, code: int, is_high_tier: bool) -> bytes:
    def labelled(data: bytes, at: int) -> bytes:
        changed = bytearray(data)
        changed[at] = changed[at] & ~_HIGH_TIER | _HIGH_TIER * is_high_tier
        changed[at + _LEVEL_AFTER] = code
        return bytes(changed)

    def unit_with_level(unit: bytes) -> bytes:
        return escaped(labelled(unescaped(unit), _TIER_AT[_kind(unit)])) if _kind(unit) in _TIER_AT else unit

    return _record(labelled(hvcc, 1), [list(map(unit_with_level, units)) for units in _arrays(hvcc)])


def has_parameter_sets(sample: bytes) -> bool:
    return any(_VPS <= _kind(unit) <= _PPS for unit in units_in(sample))


def add_to_sample(sample: bytes, units: list[bytes]) -> bytes:
    """A length-prefixed access unit with the SEI units just before its first slice, and with no parameter sets."""
    own = [unit for unit in units_in(sample) if not _VPS <= _kind(unit) <= _PPS]
    first = next(index for index, unit in enumerate(own) if _kind(unit) < _VPS)
    return joined([*own[:first], *units, *own[first:]])


def add_to_stream(access_unit: bytes, units: list[bytes]) -> bytes:
    """Put SEI units just before the first slice of an access unit that has start codes."""
    return inserted(access_unit, units, lambda header: _kind(bytes([header])) < _VPS)


def metadata_in(sample: bytes, has_lengths: bool) -> bytes:
    return b"".join(unescaped(unit) for unit in units_in(sample, has_lengths) if _kind(unit) == _PREFIX_SEI)
