"""Walking the elements of a Matroska, MXF or AVI file. FFmpeg silently steps over a break between them."""

from typing import BinaryIO

from hdrtv.media.syntax.matroska import CLUSTER, SEGMENT, element_at, find_segment

_SKIPPED_EBML_IDS = {
    *(0x1A45DFA3, 0x114D9B74, 0x1549A966, 0x1654AE6B, 0x1C53BB6B, 0x1941A469, 0x1043A770, 0x1254C367),  # Top level.
    *(0xE7, 0x5854, 0xA7, 0xAB, 0xA3, 0xA0, 0xAF),  # In a cluster.
    *(0xEC, 0xBF),  # Padding and checksums, anywhere.
}


def _after_ebml(file: BinaryIO, at: int) -> int | None:
    kind, start, length = element_at(file, at)
    if kind in (SEGMENT, CLUSTER):
        return start
    return start + length if kind in _SKIPPED_EBML_IDS and length is not None else None


def _after_klv(file: BinaryIO, at: int) -> int | None:
    file.seek(at)
    header = file.read(25).ljust(25, b"\0")
    width = header[16] & 0x7F if header[16] & 0x80 else 0
    if not header.startswith(b"\x06\x0e\x2b\x34") or width > 8:
        return None
    return at + 17 + width + (int.from_bytes(header[17 : 17 + width]) if width else header[16])


def _after_chunk(file: BinaryIO, at: int) -> int | None:
    file.seek(at)
    header = file.read(8)
    if header[:4] in (b"RIFF", b"LIST"):
        return at + 12
    length = int.from_bytes(header[4:], "little")
    return at + 8 + length + length % 2 if header[:4].replace(b" ", b"").isalnum() else None


# For each container, where the next element starts, or None if there is no element at this offset.
OUTLINED = {"matroska": _after_ebml, "mxf": _after_klv, "avi": _after_chunk}


class OutlineCheck:
    """Walks a file's elements just behind the demuxer, to find a place where one does not follow from the last."""

    def __init__(self, file: BinaryIO, container_family: str) -> None:
        self._file = file
        self._after = OUTLINED[container_family]
        self._at = 0
        self._size = size = file.seek(0, 2)
        # Only Matroska says where it ends. In the others, what follows the last packet may be padding.
        self._end = min(size, find_segment(file)[1] or size) if container_family == "matroska" else 0

    def breaks_before(self, offset: int | None) -> bool:
        """Whether the chain breaks before an offset, or before the end. It tells only of the first break."""
        while 0 <= self._at < (self._end if offset is None else offset):
            after = self._after(self._file, self._at)
            self._at = after or -1
            if after is None:
                return True
        return bool(offset is None and self._end and self._at > self._size)
