"""Adding each frame's metadata and captions to the video stream, or to a stream of ancillary data."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from itertools import starmap
from typing import Protocol

import av
from av.container import OutputContainer

from hdrtv.color.hdr10 import Hdr10Metadata
from hdrtv.errors import OutputError
from hdrtv.media.syntax import av1, h264, hevc
from hdrtv.media.syntax.hdr10plus import Scene, payload
from hdrtv.media.syntax.mxf import CAPTION_RATES, caption_elements
from hdrtv.media.syntax.nal import joined
from hdrtv.media.write.captions import user_data
from hdrtv.media.write.containers import CAPTION_CODECS
from hdrtv.media.write.dolby_vision import DolbyVision
from hdrtv.media.write.encode import Presentation


class _Bitstream(Protocol):
    """A module of `syntax` that writes metadata into one codec's stream, as SEI messages or as OBUs."""

    def metadata_units(self, metadata: Hdr10Metadata, /) -> list[bytes]: ...
    def registered_unit(self, user_data: bytes, /) -> bytes: ...
    def add_to_configuration(self, extradata: bytes, units: list[bytes], /) -> bytes: ...
    def add_to_sample(self, sample: bytes, units: list[bytes], /) -> bytes: ...


_BITSTREAMS: dict[str, _Bitstream] = {"hevc": hevc, "av1": av1}  # The codecs that carry metadata themselves.


class SideData:
    """The metadata and captions that go into the video stream. `scenes` and `captions` are keyed by frame number."""

    def __init__(
        self,
        codec: str,
        metadata: Hdr10Metadata | None,
        scenes: Mapping[int, Scene],
        dolby_vision: DolbyVision | None,
        captions: dict[int, bytes],
        is_dvb_hlg: bool,
    ) -> None:
        bitstream = _BITSTREAMS.get(codec)
        self._bitstream = bitstream
        self._codec = codec
        self._dolby_vision = dolby_vision
        self._captions = captions if codec in CAPTION_CODECS else {}
        self._starts = sorted(scenes)
        self._static = bitstream.metadata_units(metadata) if bitstream and metadata else []
        self._static += [hevc.prefers_hlg()] if is_dvb_hlg else []
        self._scenes: list[bytes] = []
        if scenes:
            assert bitstream is not None
            self._scenes = [bitstream.registered_unit(payload(scenes[start])) for start in self._starts]

    def configuration(self, extradata: bytes | None) -> bytes | None:
        """Add the static metadata to the codec's configuration record, if the codec has a place for it."""
        if not self._bitstream:
            return extradata
        assert extradata is not None
        return self._bitstream.add_to_configuration(extradata, self._static)

    def size(self, frame: int, is_keyframe: bool) -> int:
        """Count the bytes that are added to a frame of HEVC or H.264."""
        return sum(4 + len(unit) for unit in self._units(frame, is_keyframe)) + len(self._ending(frame))

    def added_to(self, stored: av.Packet, frame: int) -> av.Packet:
        units = self._units(frame, stored.is_keyframe)
        if self._bitstream and (units or stored.is_keyframe or self._dolby_vision):
            return av.Packet(self._bitstream.add_to_sample(bytes(stored), units) + self._ending(frame))
        return av.Packet(h264.add_to_sample(bytes(stored), units)) if units else stored

    def _ending(self, frame: int) -> bytes:
        return joined([self._dolby_vision.rpu_of(frame)]) if self._dolby_vision else b""

    def _units(self, frame: int, is_keyframe: bool) -> list[bytes]:
        shot = bisect_right(self._starts, frame)
        captions = map(
            (h264 if self._codec == "h264" else hevc).registered_unit, user_data(self._captions.get(frame, b""))
        )
        return [*(self._static if is_keyframe else ()), *self._scenes[max(0, shot - 1) : shot], *captions]


def ancillary_captions(
    captions: dict[int, bytes], times: Sequence[int], presentation: Presentation, output: OutputContainer
) -> Iterator[av.Packet]:
    """Add a stream for the captions, and give its packets."""
    if presentation.frame_rate not in CAPTION_RATES:
        raise OutputError(f"MXF has no captions at {float(presentation.frame_rate):.5g} fps; pass --drop captions")
    stream = output.add_data_stream("smpte_436m_anc")
    stream.time_base = 1 / presentation.frame_rate

    def packet_of(number: int, element: bytes) -> av.Packet:
        packet = av.Packet(element)
        packet.pts = packet.dts = times[number]
        packet.duration = times[number + 1] - times[number]
        packet.is_keyframe = True
        packet.time_base = presentation.time_base
        packet.stream = stream
        return packet

    frames = (captions.get(number, b"") for number in range(len(times) - 1))
    return starmap(packet_of, enumerate(caption_elements(frames, presentation.frame_rate, bool(presentation.fields))))
