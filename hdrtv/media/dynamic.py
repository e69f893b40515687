"""Dynamic HDR metadata in a source: which kinds a frame has, and whether its picture can be shown without them."""

import re
import struct
from pathlib import Path

import av
from av.container import InputContainer

from hdrtv.errors import InputError
from hdrtv.media.container import family
from hdrtv.media.pixels import side_data
from hdrtv.media.syntax import dolby, matroska
from hdrtv.media.syntax.mp4 import read_track, video_description

DOLBY_VISION = "Dolby Vision"
_KINDS = {"DOVI_RPU_BUFFER": DOLBY_VISION, "DYNAMIC_HDR_PLUS": "HDR10+", "DYNAMIC_HDR_VIVID": "HDR Vivid"}
_BLOCK_ADDITION_MAPPING = 0x41E4
_IN_A_MAPPING = re.compile(
    rb"dv[cv]C.*?\x41\xed\x98(.{24})", re.DOTALL
)  # Its type, and then its element of extra data.
_RPU_PROFILE_AT = 4  # In FFmpeg's AVDOVIRpuDataHeader. It is 0 for Dolby's own colour space, as in profile 5.


def dynamic_kinds(frame: av.VideoFrame) -> list[str]:
    found = side_data(frame)
    return [name for key, name in _KINDS.items() if key in found]


def no_base_layer(path: Path) -> InputError:
    return InputError(f"{path} is already HDR (Dolby Vision), and has no HDR10 or HLG base layer for hdrtv to read")


def is_in_dolbys_colours(frame: av.VideoFrame) -> bool:
    if (metadata := side_data(frame).get("DOVI_METADATA")) is None:
        return False
    data = bytes(metadata)
    return data[struct.unpack_from("N", data)[0] + _RPU_PROFILE_AT] == 0


def dolby_record(path: Path, container: InputContainer, stream: av.VideoStream) -> dolby.Record | None:
    """Read what an MP4, MOV or Matroska file says of a video track's Dolby Vision."""
    found = []
    if family(container) == "mov":
        found = [
            data for kind, data in video_description(read_track(path, stream.id)).items() if kind in dolby.RECORD_KINDS
        ]
    elif family(container) == "matroska":
        entries = matroska.track_entries(matroska.read_header(path))[stream.index :][:1]
        mappings = (each.data for entry in entries for each in entry.children if each.kind == _BLOCK_ADDITION_MAPPING)
        found = [data for mapping in mappings for data in _IN_A_MAPPING.findall(mapping)]
    return dolby.Record.read(found[0]) if found else None
