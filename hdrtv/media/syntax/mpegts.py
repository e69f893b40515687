"""What FFmpeg does not tell of a transport stream (ISO/IEC 13818-1)."""

import re
from typing import BinaryIO

_PACKET_SIZES = (188, 192, 204)
_PACKETS_TO_TABLE = 4096
_TABLE_BYTES = 8 << 20


def starts_afresh(file: BinaryIO, position: int) -> bool:
    """Whether a new recording starts with the packet at this offset, as against one that goes on after a loss.

    Either it is flagged as a discontinuity, or its counter and that of the programme table before it start from zero.
    """
    first = max(0, position - _PACKETS_TO_TABLE * max(_PACKET_SIZES))
    file.seek(first)
    data = file.read(position - first + 16)
    at = position - first
    at += 4 * (data[at : at + 1] != b"\x47")  # Blu-ray's packets start with a time.
    header = data[at : at + 6].ljust(6, b"\0")
    if header[3] & 0x20 and header[4] and header[5] & 0x80:
        return True
    table = data.rfind(b"\x47\x40\x00", 0, at)
    return header[3] & 15 == 0 and (table < 0 or data[table + 3] & 15 == 0)


def teletext_languages(file: BinaryIO, languages: list[str]) -> dict[int, str]:
    """The language of each page, such as 0x888, from the descriptor that lists these languages (EN 300 468, 6.2.43)."""
    entries = b"".join(re.escape(language.encode()) + b"(..)" for language in languages)
    found = re.search(rb"[\x46\x56]." + entries, file.read(_TABLE_BYTES), re.DOTALL)
    pages = [(kind & 7 or 8) << 8 | page for kind, page in found.groups()] if found else []
    return dict(zip(pages, languages, strict=False))
