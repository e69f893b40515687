"""Dynamic HDR metadata in a source: which kinds a frame has, and whether its picture can be shown without them."""

import struct
from pathlib import Path

import av

from hdrtv.errors import InputError
from hdrtv.media.pixels import side_data

DOLBY_VISION = "Dolby Vision"
_KINDS = {"DOVI_RPU_BUFFER": DOLBY_VISION, "DYNAMIC_HDR_PLUS": "HDR10+", "DYNAMIC_HDR_VIVID": "HDR Vivid"}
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


def lacks_base_layer(boxes: dict[bytes, bytes]) -> bool:
    """Tell from the boxes of a video track's description whether it is Dolby Vision that is compatible with nothing."""
    record = boxes.get(b"dvcC") or boxes.get(b"dvvC") or b""
    return len(record) > 4 and record[4] >> 4 == 0
