"""What only a pass over a finished file's packets can tell: its rate, its samples' form and its tracks' lengths."""

from array import array
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache

import av

from hdrtv.media.container import open_input
from hdrtv.media.dynamic import dolby_record
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.syntax import av1, dolby, hevc
from hdrtv.media.syntax.hdr10plus import Scene, scene_in
from hdrtv.media.syntax.nal import units_in


@dataclass
class PacketFacts:
    level: tuple[int, bool] | None = None  # The HEVC level's code, and whether its tier is High.
    repeats_parameter_sets: bool | None = None  # None unless the sample entry is hvc1.
    sizes: "array[int]" = field(default_factory=lambda: array("q"))  # Video packets' bytes, in decoding order.
    seconds: "array[float]" = field(default_factory=lambda: array("d"))  # Frames' times, in presentation order.
    scenes: dict[float, Scene] = field(default_factory=dict)  # HDR10+, by the time of its frame.
    dolby_record: dolby.Record | None = None
    rpus: dict[float, dolby.Light | None] = field(default_factory=dict)  # The L1 of each frame that has an RPU.
    damaged_rpus: set[float] = field(default_factory=set)  # The times of the frames whose RPU has a wrong CRC.
    ends: dict[int, float] = field(default_factory=dict)  # When the video and each audio track end, in seconds.


def read_packet_facts(info: VideoInfo) -> PacketFacts:
    facts = PacketFacts()
    known = dict[Scene, Scene]()
    with open_input(info.path) as container, suppress(av.FFmpegError):  # Decoding reports any damage.
        video = container.streams[info.stream_index]
        codec = video.codec_context.codec.canonical_name
        configuration = video.codec_context.extradata or b""
        if codec == "hevc":
            facts.level = hevc.declared_level(configuration)
            assert isinstance(video, av.VideoStream)
            facts.dolby_record = dolby_record(info.path, container, video)
            facts.repeats_parameter_sets = False if video.codec_tag == "hvc1" else None
        sounds = [each for each in container.streams.audio if each.index not in info.foreign_streams]
        packets = container.demux(video, *sounds)
        for packet in filter(lambda packet: packet.size, packets):
            index = packet.stream.index
            tick = float(packet.time_base)
            start = facts.ends.get(index, 0) if packet.pts is None else packet.pts * tick
            length = (packet.duration or 0) * tick or (index == video.index) / float(info.stored_rate)
            facts.ends[index] = max(facts.ends.get(index, 0), start + length)
            if index != video.index:
                continue
            facts.sizes.append(packet.size)
            facts.seconds.append(start)
            if facts.repeats_parameter_sets is False:
                facts.repeats_parameter_sets = hevc.has_parameter_sets(bytes(packet))
            if codec in ("hevc", "av1"):
                data = bytes(packet)
                found = (
                    hevc.metadata_in(data, hevc.is_record(configuration)) if codec == "hevc" else av1.metadata_in(data)
                )
                if scene := scene_in(found):
                    facts.scenes[start] = known.setdefault(scene, scene)
                units = units_in(data, hevc.is_record(configuration)) if codec == "hevc" else ()
                for unit in filter(dolby.is_rpu, units):
                    is_whole, facts.rpus[start] = _read_rpu(unit)
                    facts.damaged_rpus |= set() if is_whole else {start}
    facts.seconds = array("d", sorted(facts.seconds))
    return facts


@lru_cache(4)
def _read_rpu(unit: bytes) -> tuple[bool, dolby.Light | None]:
    is_whole = dolby.has_right_crc(unit)
    return is_whole, dolby.light_in(unit) if is_whole else None
