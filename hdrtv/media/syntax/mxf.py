"""What FFmpeg leaves to us in MXF: a picture's display rectangle (SMPTE ST 377-1), and ancillary data (ST 436)."""

import re
import struct
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import BinaryIO

_PICTURE_DESCRIPTOR = re.compile(rb"\x06\x0e\x2b\x34\x02\x53\x01.\x0d\x01\x01\x01\x01\x01[\x28\x29\x51]\x00", re.DOTALL)
_HEADER_BYTES = 4 << 20
# The local tags of a picture descriptor.
_STORED_HEIGHT = 0x3202
_STORED_WIDTH = 0x3203
_SAMPLED_X = 0x3206
_SAMPLED_Y = 0x3207
_DISPLAY_HEIGHT = 0x3208
_DISPLAY_WIDTH = 0x3209
_DISPLAY_X = 0x320A
_DISPLAY_Y = 0x320B

CAPTION_RATES = [Fraction(each) for each in ("24000/1001", "24", "25", "30000/1001", "30", "50", "60000/1001", "60")]
_PADDING = b"\xfa\x00\x00"
_INTERLACED_FRAME = 1  # The wrapping type of vertical ancillary data in an interlaced frame.
_PROGRESSIVE_FRAME = 4  # The wrapping type in a progressive frame.
_TEN_BIT_CODINGS = (7, 8, 9)
_CAPTION_PACKET = b"\x61\x01"
_LINE_21 = b"\x61\x02"
_OP_47 = b"\x43\x02"


def display_margins(file: BinaryIO, width: int, height: int) -> tuple[int, int, int, int] | None:
    """Give the left, right, top and bottom margins around the display rectangle of a picture stored at this size."""
    head = file.read(_HEADER_BYTES)
    for found in _PICTURE_DESCRIPTOR.finditer(head, 0, len(head) - 1):
        at = found.end() + 1
        count = head[at - 1] & 0x7F if head[at - 1] & 0x80 else 0
        length = int.from_bytes(head[at : at + count]) if count else head[at - 1]
        body = head[at + count : at + count + length]
        items = {}
        while len(body) >= 4:
            tag, size = struct.unpack_from(">2H", body)
            items[tag] = int.from_bytes(body[4 : 4 + size], signed=True)
            body = body[4 + size :]
        for fields in (1, 2):  # Interlaced pictures are described by one field.
            if (items.get(_STORED_WIDTH), fields * items.get(_STORED_HEIGHT, 0)) == (width, height):
                left = items.get(_SAMPLED_X, 0) + items.get(_DISPLAY_X, 0)
                top = fields * (items.get(_SAMPLED_Y, 0) + items.get(_DISPLAY_Y, 0))
                rows = items.get(_DISPLAY_HEIGHT) or height
                rows *= fields if fields * rows <= height else 1
                return left, width - left - (items.get(_DISPLAY_WIDTH) or width), top, height - top - rows
    return None


def _ancillary(element: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The two identifiers and the user data of each ST 291 packet of one frame."""
    at = 2
    for _ in range(int.from_bytes(element[:2])):
        if at + 14 > len(element):
            return
        _, _, coding, _, count, size = struct.unpack_from(">HBBHII", element, at)
        data = element[at + 14 : at + 14 + count * size]
        at = at + 14 + count * size
        if coding in _TEN_BIT_CODINGS:
            words = struct.unpack_from(f">{len(data) // 4}I", data)
            data = bytes(word >> shift & 0xFF for word in words for shift in (22, 12, 2))
        yield data[:2], data[3 : 3 + int.from_bytes(data[2:3])]


def caption_triplets(element: bytes) -> bytes:
    """A frame's CEA-608 and 708 captions as ATSC A/53 has them, from the packets of ST 334."""
    triplets = b""
    line_21 = b""
    for kind, data in _ancillary(element):
        if kind == _CAPTION_PACKET and data.startswith(b"\x96\x69"):
            section = data[12:] if data[7:8] == b"\x71" else data[7:]  # A timecode may come first.
            if section.startswith(b"\x72"):
                triplets += section[2 : 2 + 3 * (int.from_bytes(section[1:2]) & 31)]
        elif kind == _LINE_21 and len(data) == 3:
            line_21 += (b"\xfc" if data[0] & 0x80 else b"\xfd") + data[1:]
    return triplets[: len(triplets) // 3 * 3] or line_21


def teletext_lines(element: bytes) -> Iterator[bytes]:
    """A frame's teletext packets of 42 bytes, from Free TV Australia's OP-47."""
    for kind, data in _ancillary(element):
        if kind == _OP_47 and data.startswith(b"\x51\x15"):
            for index in range(sum(map(bool, data[4:9]))):
                if len(line := data[12 + 45 * index :][:42]) == 42:
                    yield line


def caption_elements(frames: Iterable[bytes], rate: Fraction, is_interlaced: bool) -> Iterator[bytes]:
    """Ancillary data for each frame's triplets, as ST 334-2 packs them. What does not fit waits for the next frame."""
    room = 600 // round(rate)
    waiting = b""
    wrapping = _INTERLACED_FRAME if is_interlaced else _PROGRESSIVE_FRAME
    for number, triplets in enumerate(frames):
        waiting += b"".join(triplets[at : at + 3] for at in range(0, len(triplets), 3) if triplets[at] & 4)
        own = waiting[: 3 * room]
        waiting = waiting[3 * room :]
        own += _PADDING * (room - len(own) // 3)
        counter = (number & 0xFFFF).to_bytes(2)
        body = b"\x96\x69" + bytes([13 + len(own), CAPTION_RATES.index(rate) + 1 << 4 | 15, 0x43]) + counter
        body += bytes([0x72, 0xE0 | room]) + own + b"\x74" + counter
        data = _CAPTION_PACKET + bytes([len(body) + 1]) + body + bytes([-sum(body) & 0xFF])
        padded = data + bytes(-len(data) % 4)
        # One packet, on line 9 of the frame, in 8-bit luma samples.
        yield struct.pack(">2H2BH2I", 1, 9, wrapping, 4, len(data), len(padded), 1) + padded
