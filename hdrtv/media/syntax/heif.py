"""The items of a HEIC or AVIF photograph (ISO/IEC 23008-12). FFmpeg gives each tile as a stream of its own."""

import io
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from hdrtv.errors import InputError
from hdrtv.media.syntax.mp4 import Box, boxes_in

_STILL_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"mif1", b"mif2", b"avif")
_SEQUENCE_BRANDS = (b"msf1", b"avis", b"hevc", b"hevx")
_FULL_BOX = 4  # The bytes of a full box's version and flags.
_MAX_HEADER_BYTES = 16 << 20


@dataclass
class Item:
    kind: bytes = b""
    extents: list[tuple[int, int]] = field(default_factory=list)  # Each is an offset and a length.
    is_in_header: bool = False  # Otherwise the offsets are the file's.
    properties: list[Box] = field(default_factory=list)  # In the order in which they apply.
    references: dict[bytes, list[int]] = field(default_factory=dict)

    def property(self, kind: bytes, *starts: bytes) -> bytes | None:
        found = (each.data for each in self.properties if each.kind == kind)
        return next((data for data in found if data.startswith(starts or b"")), None)


@dataclass
class Photograph:
    path: Path
    items: dict[int, Item]
    primary: int
    header_data: bytes

    def data_of(self, item: Item) -> bytes:
        with io.BytesIO(self.header_data) if item.is_in_header else self.path.open("rb") as file:
            size = file.seek(0, 2)
            parts = []
            if any(offset + length > size for offset, length in item.extents) or sum(n for _, n in item.extents) > size:
                raise ValueError("an item lies past the end")
            for offset, length in item.extents:
                file.seek(offset)
                parts.append(file.read(length or -1))
        return b"".join(parts)

    def colour(self, *kinds: bytes) -> bytes | None:
        """The picture's `colr` of one of these kinds, less the kind. A grid may leave that to its tiles."""
        main = self.items[self.primary]
        holders = [main, *(self.items[tile] for tile in main.references.get(b"dimg", [])[:1])]
        return next((data[4:] for each in holders if (data := each.property(b"colr", *kinds))), None)

    def auxiliaries(self) -> Iterator[tuple[int, bytes]]:
        """The number and the URN of each picture that goes with the main one, such as its alpha."""
        for number, item in self.items.items():
            if self.primary in item.references.get(b"auxl", []):
                yield number, (item.property(b"auxC") or b"")[_FULL_BOX:].partition(b"\0")[0]

    @property
    def has_gain_map(self) -> bool:
        is_standard = any(item.kind == b"tmap" for item in self.items.values())  # ISO 21496-1.
        return is_standard or any(b"gainmap" in name.lower() for _, name in self.auxiliaries())


def brand_of(path: Path) -> bytes:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                head = file.read(12)
            return head[8:] if head[4:8] == b"ftyp" else b""
    return b""


def is_heif(path: Path) -> bool:
    """Tell a HEIC or AVIF still by its content, since phones also save these under the extension of JPEG."""
    return brand_of(path) in _STILL_BRANDS


def is_heif_sequence(path: Path) -> bool:
    return brand_of(path) in _SEQUENCE_BRANDS


class _Fields(io.BytesIO):
    def take(self, size: int) -> int:
        if len(data := self.read(size)) < size:
            raise ValueError("a box ends early")
        return int.from_bytes(data)


def read_photograph(path: Path) -> Photograph:
    with path.open("rb") as file:
        top = Box(b"", b"", boxes_in(file.read(_MAX_HEADER_BYTES)))
    meta = Box(b"meta", b"", boxes_in(top.at(b"meta").data[_FULL_BOX:]))
    items: dict[int, Item] = defaultdict(Item)
    try:
        _read_kinds(meta.at(b"iinf").data, items)
        _read_locations(meta.at(b"iloc").data, items)
        _read_properties(Box(b"iprp", b"", boxes_in(meta.at(b"iprp").data)), items)
        _read_references(meta.at(b"iref").data, items)
    except (ValueError, IndexError) as error:
        raise InputError(f"{path} is damaged or cut short") from error
    return Photograph(path, items, int.from_bytes(meta.at(b"pitm").data[_FULL_BOX:]), meta.at(b"idat").data)


def _read_kinds(data: bytes, items: dict[int, Item]) -> None:
    for entry in boxes_in(data[_FULL_BOX + (4 if data[0] else 2) :]):
        end = _FULL_BOX + (4 if entry.data[0] > 2 else 2)
        items[int.from_bytes(entry.data[_FULL_BOX:end])].kind = entry.data[end + 2 : end + 6]


def _read_locations(data: bytes, items: dict[int, Item]) -> None:
    version = data[0]
    fields = _Fields(data[_FULL_BOX + 2 :])
    offset_size, length_size = divmod(data[4], 16)
    base_size, index_size = divmod(data[5], 16)
    number_size = 4 if version > 1 else 2
    for _ in range(fields.take(number_size)):
        item = items[fields.take(number_size)]
        item.is_in_header = bool(version and fields.take(2) & 15)
        fields.take(2)  # Another file's number, which is never followed.
        base = fields.take(base_size)
        count = fields.take(2)
        for _ in range(count if offset_size or length_size else 1):
            fields.take(index_size if version else 0)
            item.extents.append((base + fields.take(offset_size), fields.take(length_size)))


def _read_properties(iprp: Box, items: dict[int, Item]) -> None:
    known = boxes_in(iprp.at(b"ipco").data)
    for table in iprp.all(b"ipma"):
        fields = _Fields(table.data[_FULL_BOX:])
        size = 1 + table.data[3] % 2
        for _ in range(fields.take(4)):
            item = items[fields.take(4 if table.data[0] else 2)]
            places = [fields.take(size) % (1 << 8 * size - 1) for _ in range(fields.take(1))]  # The top bit is a flag.
            item.properties += [known[place - 1] for place in places if place]


def _read_references(data: bytes, items: dict[int, Item]) -> None:
    for box in boxes_in(data[_FULL_BOX:]):
        fields = _Fields(box.data)
        size = 4 if data[0] else 2
        own = items[fields.take(size)].references.setdefault(box.kind, [])
        own += [fields.take(size) for _ in range(fields.take(2))]
