"""Reading a file's colour tags and HDR10 metadata, keeping container and bitstream apart. FFmpeg merges them."""

import struct
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from itertools import chain, islice

import av
from av.container import InputContainer

from hdrtv.color.spec import PQ_PEAK_NITS
from hdrtv.media.container import family, open_input, video_codec
from hdrtv.media.pixels import side_data
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.read.samples import decoder_of, some_frames
from hdrtv.media.syntax import matroska
from hdrtv.media.syntax.mp4 import read_track, video_description
from hdrtv.media.tags import UNSPECIFIED, ColorTags

_MAX_PACKETS = 600


@dataclass(frozen=True)
class Declared:
    tags: ColorTags
    display: tuple[float, ...] | None = None  # x and y of red, green, blue and white; then peak and black in nits.
    light: tuple[int, int] | None = None  # MaxCLL and MaxFALL.


@dataclass(frozen=True)
class Declarations:
    codec: str
    container: Declared | None  # None if the container has no place for any of this.
    bitstream: Declared
    has_place_for_light: bool = True  # MXF leaves MaxCLL and MaxFALL to a package's other files.
    may_be_live: bool = False  # A live stream cannot know them.


def read_declarations(info: VideoInfo) -> Declarations:
    with open_input(info.path) as container:
        stream = container.streams[info.stream_index]
        assert isinstance(stream, av.VideoStream)
        in_container = None
        if family(container) == "mov":
            in_container = _from_boxes(video_description(read_track(info.path, stream.id)))
        elif family(container) == "matroska":
            entries = matroska.track_entries(matroska.read_header(info.path))[info.stream_index :]
            colour = (entries[0] if entries else matroska.Element(0)).at(matroska.VIDEO, matroska.COLOUR)
            elements = (*colour.children, *colour.at(matroska.MASTERING).children)
            in_container = _from_elements({each.kind: each.data for each in elements})
        elif family(container) == "mxf":  # FFmpeg gives its descriptor's metadata to each frame.
            with open_input(info.path) as again:
                video = again.streams[info.stream_index]
                assert isinstance(video, av.VideoStream)
                frames = some_frames(again.demux(video), decoder_of(video))
                in_container = next((replace(_from_frame(each), tags=info.container_tags) for each in frames), None)
        return Declarations(
            stream.codec_context.codec.canonical_name,
            in_container,
            _from_bitstream(container, stream),
            family(container) != "mxf",
            family(container) == "mpegts",
        )


def _from_boxes(boxes: dict[bytes, bytes]) -> Declared:
    colour, mastering, light = (boxes.get(kind, b"").ljust(24, b"\0") for kind in (b"colr", b"mdcv", b"clli"))
    tags = ColorTags(*struct.unpack_from(">3H", colour, 4)) if colour[:4] in (b"nclx", b"nclc") else ColorTags()
    numbers = struct.unpack_from(">8H2I", mastering)
    display = (*(numbers[at] / 50_000 for at in (4, 5, 0, 1, 2, 3, 6, 7)), numbers[8] / 10_000, numbers[9] / 10_000)
    return Declared(
        tags, display if b"mdcv" in boxes else None, struct.unpack_from(">2H", light) if b"clli" in boxes else None
    )


def _from_elements(elements: dict[int, bytes]) -> Declared:
    def whole(kind: int, default: int = 0) -> int:
        return int.from_bytes(elements[kind]) if kind in elements else default

    def real(data: bytes) -> float:
        return struct.unpack(">f" if len(data) == 4 else ">d", data)[0] if len(data) in (4, 8) else 0.0

    tags = ColorTags(*(whole(kind, UNSPECIFIED) for kind in (0x55BB, 0x55BA, 0x55B1)))
    display = tuple(real(elements.get(kind, b"")) for kind in range(0x55D1, 0x55DB))
    return Declared(
        tags, display if any(display) else None, (whole(0x55BC), whole(0x55BD)) if 0x55BC in elements else None
    )


def _from_bitstream(container: InputContainer, stream: av.VideoStream) -> Declared:
    """Read the bitstream's own tags, with a new decoder that has been given none of the container's."""
    told = stream.codec_context
    decoder = video_codec(told.name, "r")
    decoder.extradata = told.extradata
    decoder.width = told.width
    decoder.height = told.height
    decoder.pix_fmt = told.pix_fmt
    packets = (av.Packet(bytes(packet)) for packet in islice(container.demux(stream), _MAX_PACKETS) if packet.size)
    with suppress(av.FFmpegError):
        for packet in chain(packets, [None]):
            with suppress(av.InvalidDataError):
                for frame in decoder.decode(packet):
                    return _from_frame(frame)
    return Declared(ColorTags())


def stated_peak(frame: av.VideoFrame) -> float | None:
    """Give the MaxCLL that a frame's metadata states, or else its mastering display's peak. 0 stands for unknown."""
    _, display, light = astuple(_from_frame(frame))
    peak = (light and light[0]) or (display and display[8])
    return min(peak, PQ_PEAK_NITS) if peak else None


def _from_frame(frame: av.VideoFrame) -> Declared:
    found = side_data(frame)
    display = None
    light = None
    if "MASTERING_DISPLAY_METADATA" in found:
        numbers = struct.unpack_from("20i", bytes(found["MASTERING_DISPLAY_METADATA"]))
        *points, black, peak = (above / (below or 1) for above, below in zip(numbers[::2], numbers[1::2], strict=True))
        display = (*points, peak, black)
    if "CONTENT_LIGHT_LEVEL" in found:
        light = struct.unpack_from("2I", bytes(found["CONTENT_LIGHT_LEVEL"]))
    return Declared(ColorTags.of(frame), display, light)
