"""Writing teletext into a transport stream, which no free encoder does (EN 300 706, EN 300 472)."""

TELETEXT_PID, TABLE_PID, PAGE_TICKS = 0x12C, 0x1000, 14400


def hamming_8(value):
    d1, d2, d3, d4 = (value >> bit & 1 for bit in range(4))
    p1, p2, p3 = 1 ^ d1 ^ d3 ^ d4, 1 ^ d1 ^ d2 ^ d4, 1 ^ d1 ^ d2 ^ d3
    bits = p1, d1, p2, d2, p3, d3, 1 ^ p1 ^ d1 ^ p2 ^ d2 ^ p3 ^ d3 ^ d4, d4
    return sum(bit << place for place, bit in enumerate(bits))


def hamming_24(value):
    places = [place for place in range(1, 24) if place & (place - 1)]
    bits = {place: value >> index & 1 for index, place in enumerate(places)}
    bits |= {check: 1 ^ sum(bits[place] for place in places if place & check) % 2 for check in (1, 2, 4, 8, 16)}
    bits[24] = 1 ^ sum(bits.values()) % 2
    return sum(bit << place - 1 for place, bit in bits.items()).to_bytes(3, "little")


def teletext_page(number, rows, option=0, is_subtitle=True, accents=None):
    """The packets of 42 bytes. `accents` gives a mode and a letter for places in the text, as (row, column)."""

    def packet(row, nibbles, text="", tail=b""):
        address = [number >> 8 & 7 | (row & 1) << 3, row >> 1]
        letters = bytes(code | (1 ^ code.bit_count() % 2) << 7 for code in text.ljust(40).encode())
        return (bytes(map(hamming_8, [*address, *nibbles])) + tail + letters)[:42]

    def header(page):
        national = (option >> 2) << 1 | (option >> 1 & 1) << 2 | (option & 1) << 3
        return packet(0, [page & 15, page >> 4 & 15, 0, 8, 0, 8 * is_subtitle, 1, national])

    lines = [header(number)]
    for (row, column), (mode, letter) in sorted((accents or {}).items()):
        triplets = [60 + 2 * row | 4 << 6, column + 2 | mode << 6 | ord(letter) << 11, *[63 | 31 << 6] * 11]
        lines.append(packet(26, [len(lines) - 1], tail=b"".join(map(hamming_24, triplets))))
    if accents:  # One packet holds them all, before its terminators.
        triplets = b"".join(line[3:9] for line in lines[1:])
        lines[1:] = [lines[1][:3] + triplets + lines[1][3 + len(triplets) :]]
    lines += [packet(20 + 2 * index, [], f"\x0b\x0b{text}\x0a\x0a") for index, text in enumerate(rows)]
    return [*lines, header(0xFF)]


def checksum(data):
    value = 0xFFFFFFFF
    for byte in data:
        value ^= byte << 24
        for _ in range(8):
            value = (value << 1 ^ 0x04C11DB7 * (value >> 31)) & 0xFFFFFFFF
    return value.to_bytes(4)


def cells_of(lines, ticks, counter):
    units = [b"\x03\x2c\xe7\xe4" + bytes(int(f"{byte:08b}"[::-1], 2) for byte in line) for line in lines]
    units += [b"\xff\x2c" + b"\xff" * 44] * (-(len(units) + 1) % 4)
    stamp = bytes([0x21, ticks >> 22 & 255, ticks >> 14 & 254 | 1, ticks >> 7 & 255, ticks << 1 & 254 | 1])
    body = b"\x84\x80\x24" + stamp + b"\xff" * 31 + b"\x10" + b"".join(units)
    data = b"\0\0\1\xbd" + len(body).to_bytes(2) + body
    for at in range(0, len(data), 184):
        yield (
            b"\x47"
            + ((at == 0) << 14 | TELETEXT_PID).to_bytes(2)
            + bytes([0x10 | next(counter) & 15])
            + data[at : at + 184]
        )


def with_teletext(stream, languages, pages):
    """Add a teletext track to FFmpeg's stream of 25 frames a second. A page is sent every four frames."""
    entries = b"".join(code.encode() + bytes([0x10 | page >> 8 & 7, page & 255]) for page, code in languages.items())
    descriptor = bytes([0x56, len(entries)]) + entries
    cells, counter, frames = [], iter(range(10**6)), 0
    for cell in (stream[at : at + 188] for at in range(0, len(stream), 188)):
        if int.from_bytes(cell[1:3]) & 0x1FFF == TABLE_PID:
            table = bytearray(cell[5 : 4 + cell[7]]) + b"\x06\xe1\x2c\xf0" + bytes([len(descriptor)]) + descriptor
            table[2] = len(table) + 1
            cell = (cell[:5] + table + checksum(table)).ljust(188, b"\xff")
        cells.append(cell)
        if cell[1:3] == b"\x41\x00" and (frames := frames + 1) % 4 == 3 and frames // 4 < len(pages):
            cells += cells_of(pages[frames // 4], 10800 + frames // 4 * PAGE_TICKS, counter)
    return b"".join(cells)
