"""The segments of a JPEG file (ITU-T T.81, annex B)."""

import re
from collections.abc import Iterator
from typing import NamedTuple

EXIF = 0xE1
COMMENT = 0xFE
_START = 0xD8
_END = 0xD9
_SCAN = 0xDA
_APPLICATIONS = range(0xE0, 0xF0)
_ABOUT_COLOUR = (b"JFIF\0", b"ICC_PROFILE\0", b"Adobe")
_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")  # The markers that are left out occur inside a scan.


class Segment(NamedTuple):
    marker: int
    body: bytes = b""
    scan: bytes = b""  # The coded picture that follows the header of a scan.

    def __bytes__(self) -> bytes:
        length = b"" if self.marker in (_START, _END) else (len(self.body) + 2).to_bytes(2)
        return bytes([0xFF, self.marker]) + length + self.body + self.scan

    @property
    def is_exif(self) -> bool:
        return self.marker == EXIF and self.body.startswith(b"Exif\0")

    @property
    def is_metadata(self) -> bool:
        """Whether the picture looks the same without this segment."""
        return self.marker == COMMENT or (self.marker in _APPLICATIONS and not self.body.startswith(_ABOUT_COLOUR))


def segments(data: bytes) -> Iterator[Segment]:
    """Yield the segments of a file's first picture. Phones append more pictures, and even a video."""
    at = 0
    while found := _MARKER.search(data, at):
        marker = found[0][1]
        at = found.end()
        if marker in (_START, _END):
            yield Segment(marker)
            if marker == _END:
                return
            continue
        end = at + max(2, int.from_bytes(data[at : at + 2]))
        following = _MARKER.search(data, end) if marker == _SCAN else None
        scan_end = following.start() if following else len(data) if marker == _SCAN else end
        yield Segment(marker, data[at + 2 : end], data[end:scan_end])
        at = scan_end
