"""Adding captions to an H.264 stream (ITU-T H.264, annex D). It carries only SDR here, so it needs no metadata."""

from hdrtv.media.syntax.nal import REGISTERED_USER_DATA, inserted, joined, sei, units_in

_SEI = 6
_SLICES = range(1, 6)


def registered_unit(user_data: bytes) -> bytes:
    """Wrap an ITU-T T.35 payload in an SEI unit."""
    return sei(bytes([_SEI]), REGISTERED_USER_DATA, user_data)


def add_to_sample(sample: bytes, units: list[bytes]) -> bytes:
    """Put SEI units just before the first slice of a length-prefixed access unit."""
    own = list(units_in(sample))
    first = next(index for index, unit in enumerate(own) if unit[0] & 31 in _SLICES)
    return joined([*own[:first], *units, *own[first:]])


def add_to_stream(access_unit: bytes, units: list[bytes]) -> bytes:
    """Do as `add_to_sample` does, for an access unit that has start codes."""
    return inserted(access_unit, units, lambda header: header & 31 in _SLICES)
