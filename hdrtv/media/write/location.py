"""Finding where a clip was shot in its tags, tracks and cover art, so that it can be left out."""

import re
from collections.abc import Mapping

from av.stream import Stream
from PIL import ExifTags, Image

from hdrtv.media.syntax import jpeg, png

_KEY = re.compile(r"location|gps|latitude|longitude|altitude|(?<![a-z])(geo|xyz|loci)|^xmp$", re.IGNORECASE)
_ISO_6709 = re.compile(r"[+-]\d{2,6}\.\d+[+-]\d{3,7}\.\d+")
_PNG_TEXTS = (b"eXIf", b"tEXt", b"zTXt", b"iTXt")
_IN_OTHER_PICTURES = re.compile(rb"Exif|EXIF|GPSLatitude|^II\*\0|^MM\0\*")


def without_location(tags: Mapping[str, str]) -> dict[str, str]:
    return {key: text for key, text in tags.items() if not (_KEY.search(key) or _ISO_6709.search(text))}


def may_tell_location(stream: Stream) -> bool:
    """Tell whether a track is a drone's flight log, or an attached photograph that cannot be cleaned."""
    if stream.type == "subtitle":
        return stream.metadata.get("handler_name", "").strip("\x10\x0c ").startswith("DJI")
    is_picture = stream.type == "attachment" and stream.metadata.get("mimetype", "").startswith("image/")
    return is_picture and bool(_IN_OTHER_PICTURES.search(getattr(stream, "data", b"")))


def cover_without_location(picture: bytes) -> bytes:
    """Strip a JPEG or PNG of all metadata but its colour and its orientation."""
    if picture.startswith(png.SIGNATURE):
        chunks = (chunk for kind, chunk in png.chunks(picture) if kind not in _PNG_TEXTS)
        return png.SIGNATURE + b"".join(chunks)
    kept = []
    for segment in jpeg.segments(picture):
        if segment.is_exif:
            kept.append(_orientation_of(segment.body))
        elif not segment.is_metadata or (segment.marker == jpeg.COMMENT and _is_harmless(segment.body)):
            kept.append(bytes(segment))
    return b"".join(kept)


def _is_harmless(comment: bytes) -> bool:
    text = comment.decode(errors="replace")
    return bool(without_location({text: text}))


def _orientation_of(body: bytes) -> bytes:
    """Give an EXIF segment with only the orientation, or nothing if the picture is upright or its EXIF is damaged."""
    old = Image.Exif()
    new = Image.Exif()
    try:
        old.load(body)
        turn = old.get(ExifTags.Base.Orientation)
    except (SyntaxError, ValueError, OSError):
        return b""
    if turn not in range(2, 9):
        return b""
    new[ExifTags.Base.Orientation] = turn
    return bytes(jpeg.Segment(jpeg.EXIF, new.tobytes()))
