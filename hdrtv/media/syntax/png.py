"""The chunks of a PNG file (ISO/IEC 15948)."""

from collections.abc import Iterator

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_FRAME_BYTES = 12  # A chunk's length, type and checksum.


def chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each chunk's type, and all its bytes."""
    at = len(SIGNATURE)
    kind = b""
    while at + _FRAME_BYTES <= len(data) and kind != b"IEND":
        kind = data[at + 4 : at + 8]
        end = at + _FRAME_BYTES + int.from_bytes(data[at : at + 4])
        yield kind, data[at:end]
        at = end
