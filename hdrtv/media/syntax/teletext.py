"""Reading the words of teletext subtitles (ETSI EN 300 706). PyAV's FFmpeg has no decoder for them."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction

from hdrtv.media.syntax.bits import with_bits_reversed

_CODEWORDS = bytes.fromhex("15 02 49 5e 64 73 38 2f d0 c7 8c 9b a1 b6 fd ea")
_HAMMING = {
    word ^ flip: value for value, word in enumerate(_CODEWORDS) for flip in (0, *(1 << bit for bit in range(8)))
}
_TRIPLET_DATA_BITS = (2, 4, 5, 6, *range(8, 15), *range(16, 23))

# Table 36: what each national subset has at these codes.
_NATIONAL_CODES = "#$@[\\]^_`{|}~"
_ENGLISH = "£$@←½→↑#—¼‖¾÷"
_GERMAN = "#$§ÄÖÜ^_°äöüß"
_SWEDISH = "#¤ÉÄÖÅÜ_éäöåü"
_ITALIAN = "£$é°ç→↑#ùàòèì"
_FRENCH = "éïàëêùî#èâôûç"
_SPANISH = "ç$¡áéíóú¿üñèà"
_CZECH = "#ůčťžýířéáěúš"
_TURKISH = "₺ğİŞÖÇÜĞışöçü"
_WESTERN = dict(enumerate((_ENGLISH, _GERMAN, _SWEDISH, _ITALIAN, _FRENCH, _SPANISH, _CZECH)))
# Table 32: the subsets by region and option. Those that are missing have another alphabet.
_SUBSETS = {
    0: _WESTERN,
    1: _WESTERN | {0: "#ńąŻŚŁćóężśłź"},
    2: _WESTERN | {6: _TURKISH},
    3: _WESTERN | {5: "#ËČĆŽĐŠëčćžđš", 7: "#¤ŢÂŞĂÎıţâşăî"},
    4: {1: _GERMAN, 2: "#õŠÄÖŽÜÕšäöžü", 3: "#$ŠėęŽčūšąųžį", 6: _CZECH},
    6: {0: _ENGLISH, 6: _TURKISH},
    8: {0: _ENGLISH, 4: _FRENCH},
}
# A page need not name its region, and then a receiver uses that of its own country.
_COUNTRIES = {1: "pol", 2: "tur", 3: "bos hrv ron rum scr slv", 4: "bul est lav lit mac mkd rus srp ukr", 6: "ell gre"}
_REGIONS = {code: region for region, codes in (_COUNTRIES | {8: "ara", 10: "heb"}).items() for code in codes.split()}
_SUPPLEMENT = " ¡¢£$¥#§¤‘“«←↑→↓°±²³×µ¶·÷’”»¼½¾¿" + " " * 16 + "—¹®©™♪₠‰α   ⅛⅜⅝⅞ΩÆĐªĦ ĲĿŁØŒºÞŦŊŉĸæđðħıĳŀłøœßþŧŋ■"  # noqa: RUF001
_ACCENTS = ["", *map(chr, (0x300, 0x301, 0x302, 0x303, 0x304, 0x306, 0x307, 0x308, 0x323, 0x30A, 0x327, 0x332))]
_ACCENTS += map(chr, (0x30B, 0x328, 0x30C))
_START_BOX = 0x0B
_END_BOX = 0x0A


def dvb_lines(payload: bytes) -> Iterator[bytes]:
    """The packets of 42 bytes in one PES of a transport stream (EN 300 472), which sends each byte backwards."""
    at = 1
    while at + 2 <= len(payload):
        kind, length = payload[at : at + 2]
        if kind in (2, 3) and len(line := payload[at + 4 : at + 2 + length]) == 42:
            yield with_bits_reversed(line)
        at += 2 + length


@dataclass
class _Page:
    number: int
    since: Fraction = Fraction(0)
    option: int = 0
    region: int | None = None
    rows: dict[int, bytes] = field(default_factory=dict)
    accented: dict[tuple[int, int], str] = field(default_factory=dict)  # By row and column.


class Teletext:
    """Takes a service's packets in order. `changes` then has each subtitle page's texts, with their times."""

    def __init__(self, languages: dict[int, str]) -> None:
        self.languages = languages  # By page.
        self.changes: dict[int, list[tuple[Fraction, str]]] = defaultdict(list)
        self.has_other_pages = False
        self.has_other_alphabet = False
        self._pages: dict[int, _Page] = {}
        self._arriving: dict[int, _Page] = {}  # By magazine.
        self._regions: dict[int, int] = {}

    def add(self, seconds: Fraction, line: bytes) -> None:
        nibbles = [_HAMMING.get(byte, -1) for byte in line[:10]]
        low, high, *header = nibbles
        if min(low, high) < 0:
            return
        magazine = low & 7 or 8
        row = low >> 3 | high << 1
        page = self._arriving.get(magazine)
        if row == 0 and min(nibbles) >= 0:
            self._start(seconds, magazine, header)
        elif row in (28, 29) and header[0] in (0, 4):
            region = _triplet(line[3:6]) >> 10 & 15
            if row == 29:
                self._regions[magazine] = region
            elif page:
                page.region = region
        elif page and row == 26:
            page.accented |= _accented(line[3:])
        elif page and 0 < row <= 24:
            page.rows[row] = bytes(byte & 0x7F if byte.bit_count() % 2 else 0x20 for byte in line[2:])

    def finish(self, magazines: list[int] | None = None) -> None:
        """End the pages that are arriving."""
        for magazine in magazines or list(self._arriving):
            if page := self._arriving.pop(magazine, None):
                text = self._text(page)
                shown = self.changes.get(page.number)
                if text != (shown[-1][1] if shown else ""):
                    self.changes[page.number].append((page.since, text))

    def _start(self, seconds: Fraction, magazine: int, header: list[int]) -> None:
        units, tens, _, erase, _, kind, _, last = header
        self.finish(None if last & 1 else [magazine])  # In serial mode, magazines take turns.
        if (number := magazine << 8 | tens << 4 | units) & 0xFF == 0xFF:
            return
        if not kind & 8:
            self.has_other_pages = True
            return
        if erase & 8 or number not in self._pages:
            self._pages[number] = _Page(number)
        page = self._arriving[magazine] = self._pages[number]
        page.since = seconds
        page.option = (last & 2) << 1 | (last & 4) >> 1 | last >> 3

    def _text(self, page: _Page) -> str:
        region = self._regions.get(page.number >> 8, _REGIONS.get(self.languages.get(page.number, ""), 0))
        subset = _SUBSETS.get(region if page.region is None else page.region, {}).get(page.option)
        letters = dict(zip(_NATIONAL_CODES, subset or _ENGLISH, strict=True)) | {"\x7f": "■"}
        lines = []
        for row, codes in sorted(page.rows.items()):
            in_box = _START_BOX not in codes
            shown = ""
            for column, code in enumerate(codes):
                in_box = code == _START_BOX or (in_box and code != _END_BOX)
                letter = page.accented.get((row, column)) or letters.get(chr(code), chr(max(code, 0x20)))
                shown += letter if in_box else " "
            lines.append(" ".join(shown.split()))
        self.has_other_alphabet |= subset is None and any(lines)
        return "\n".join(filter(None, lines))


def _triplet(data: bytes) -> int:
    word = int.from_bytes(data, "little")
    return sum((word >> bit & 1) << index for index, bit in enumerate(_TRIPLET_DATA_BITS))


def _accented(triplets: bytes, row: int = 0) -> dict[tuple[int, int], str]:
    """The characters that a packet X/26 lays over a page (clause 12.3)."""
    found = {}
    for word in (_triplet(triplets[at : at + 3]) for at in range(0, len(triplets), 3)):
        address = word & 63
        mode = word >> 6 & 31
        code = word >> 11
        if address >= 40:
            row = address - 40 or 24 if mode in (1, 4) else row
        elif code >= 0x20 and mode == 0x0F:
            found[row, address] = _SUPPLEMENT[code - 0x20]
        elif code >= 0x20 and mode >= 0x10:
            letter = "@" if (mode, code) == (0x10, 0x2A) else chr(code)
            found[row, address] = unicodedata.normalize("NFC", letter + _ACCENTS[mode - 0x10])
    return found
