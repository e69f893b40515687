"""Grouping a source's audio channels into mixes. A master stores each channel of a mix as a mono track."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

import av
import numpy as np
from av.stream import Disposition, Stream

from hdrtv.errors import SettingError

# The speakers of each layout, in the order of SMPTE, which is also FFmpeg's. One pair of surrounds counts as the back.
LAYOUTS = {
    "mono": ("FC",),
    "stereo": ("FL", "FR"),
    "5.1": ("FL", "FR", "FC", "LFE", "BL", "BR"),
    "7.1": ("FL", "FR", "FC", "LFE", "BL", "BR", "SL", "SR"),
}
_SIZES_OF_MIXES = sorted((len(speakers) for speakers in LAYOUTS.values() if len(speakers) > 1), reverse=True)
NEVER_IN_A_MIX = Disposition.comment | Disposition.visual_impaired | Disposition.hearing_impaired | Disposition.dub
_SAME_SPEAKERS = {"DL": "FL", "DR": "FR"}
_SIDES_AS_BACKS = {"SL": "BL", "SR": "BR"}
_HALF_POWER = math.sqrt(0.5)
# What each speaker adds to the left and to the right of a stereo downmix (ITU-R BS.775).
_DOWNMIX = {"FL": (1, 0), "FR": (0, 1), "FC": (_HALF_POWER,) * 2, "LFE": (0, 0)}
_DOWNMIX |= dict.fromkeys(("BL", "SL"), (_HALF_POWER, 0)) | dict.fromkeys(("BR", "SR"), (0, _HALF_POWER))


class Input(NamedTuple):
    """An audio track that feeds mixes: its stream index, and FFmpeg's name for the layout that it is decoded to."""

    track: int
    layout: str

    @property
    def channels(self) -> int:
        return av.AudioLayout(self.layout).nb_channels


@dataclass(frozen=True, eq=False)
class Mix:
    layout: str  # One of LAYOUTS.
    tracks: tuple[int, ...]  # The stream indices that it is made from.
    matrix: np.ndarray  # From all the inputs' channels, side by side, to its own.
    is_downmix: bool = False

    @property
    def name(self) -> str:
        first = self.tracks[0]
        last = self.tracks[-1]
        tracks = f"track {first}" if first == last else f"tracks {first} to {last}"
        return f"the stereo downmix of {tracks}" if self.is_downmix else f"{tracks} ({self.layout})"

    def louder_by(self, decibels: float) -> "Mix":
        return replace(self, matrix=self.matrix * np.float32(10 ** (decibels / 20)))

    def downmixed(self) -> "Mix":
        weights = np.array([_DOWNMIX[speaker] for speaker in LAYOUTS[self.layout]], np.float32)
        return Mix("stereo", self.tracks, self.matrix @ weights, is_downmix=True)


class Mixes(NamedTuple):
    inputs: tuple[Input, ...]
    mixes: tuple[Mix, ...]


class _Channel(NamedTuple):
    number: int  # Among all the inputs' channels.
    stream: Stream
    speaker: str | None  # A plain mono track is "FC", since FFmpeg does not tell it from the centre of a mix.
    is_alone: bool  # Whether it is its track's only channel.

    @property
    def kinship(self) -> tuple[str, int]:
        """A key that the mono tracks of one mix share. A commentary has one of its own."""
        is_apart = self.stream.disposition & NEVER_IN_A_MIX
        return self.stream.metadata.get("language", "und"), self.stream.index if is_apart else -1


class _Group(NamedTuple):
    layout: str
    placed: dict[str, _Channel]  # The channel that feeds each speaker that is not silent.

    @property
    def first_channel(self) -> int:
        return min(each.number for each in self.placed.values())


def find_mixes(streams: Sequence[Stream], inputs: Sequence[Input], asked: Sequence[str], source: object) -> Mixes:
    """Group channels by their labels, and the rest into the `asked` layouts or, if that is plain, by their number."""
    channels = list(_channels(streams, inputs))
    groups, rest = _labelled(channels)
    if asked and _size(asked) not in (len(rest), len(channels)):
        if rest:
            raise SettingError(
                f"--audio-layout {','.join(asked)} makes {_size(asked)} channels, "
                f"but {source} has {len(rest)} that no label places in a mix"
            )
    elif asked and _size(asked) == len(rest):
        groups += _in_order(asked, rest)
    elif asked:  # It names all the mixes. Labels still win wherever they agree with it.
        labelled = {(group.first_channel, group.layout): group for group in groups}
        groups = [labelled.get((group.first_channel, group.layout), group) for group in _in_order(asked, channels)]
    else:
        groups += _by_number(rest, source)
    groups.sort(key=lambda group: group.first_channel)
    return Mixes(tuple(inputs), tuple(_mix_of(group, len(channels)) for group in groups))


def mixes_to_measure(streams: Sequence[Stream], inputs: Sequence[Input], asked: Sequence[str]) -> Mixes:
    """Find mixes as `find_mixes` does, but take each channel that is in doubt by itself."""
    try:
        return find_mixes(streams, inputs, asked, "the file")
    except SettingError:
        channels = list(_channels(streams, inputs))
        groups, rest = _labelled(channels)
        groups += _in_order(["mono"] * len(rest), rest)
        return Mixes(tuple(inputs), tuple(_mix_of(group, len(channels)) for group in groups))


def _channels(streams: Sequence[Stream], inputs: Sequence[Input]) -> Iterator[_Channel]:
    number = 0
    for stream, each in zip(streams, inputs, strict=True):
        for speaker in _speakers(stream, each):
            yield _Channel(number, stream, speaker, each.channels == 1)
            number += 1


def _speakers(stream: Stream, track: Input) -> Sequence[str | None]:
    names = [track.layout]
    if track.layout == "mono" or track.layout.endswith(" channels"):  # hdrtv's own MKV files have them in a tag.
        names.insert(0, stream.metadata.get("CHANNEL_LAYOUT", ""))
    for name in (each for each in names if each and not each.endswith(" channels")):
        try:
            speakers = [channel.name for channel in av.AudioLayout(name).channels]
        except ValueError:
            continue
        if len(speakers) == track.channels:
            return speakers
    return {1: LAYOUTS["mono"], 2: LAYOUTS["stereo"]}.get(track.channels, [None] * track.channels)


def _labelled(channels: list[_Channel]) -> tuple[list[_Group], list[_Channel]]:
    """Find the mixes that labels settle, and list the channels that are left."""
    groups = []
    rest = []
    for _, run in groupby(channels, lambda each: each.kinship if each.is_alone else each.stream.index):
        left = list(run)
        while left:
            sizes = _SIZES_OF_MIXES if left[0].is_alone else [len(left)]
            group = next(filter(None, (_by_labels(left[:size]) for size in sizes)), None)
            if group:
                count = len(group.placed)
                groups.append(group)
            else:
                count = 1 if left[0].is_alone else len(left)
                rest += left[:count]
            del left[:count]
    return groups, rest


def _by_labels(channels: list[_Channel]) -> _Group | None:
    """Find the layout that some channels fill. One track's may also leave speakers silent, as 5.0 does in 5.1."""
    speakers = [_SAME_SPEAKERS.get(each.speaker or "", each.speaker or "") for each in channels]
    if "BL" not in speakers:
        speakers = [_SIDES_AS_BACKS.get(each, each) for each in speakers]
    placed = dict(zip(speakers, channels, strict=True))
    for layout, wanted in list(LAYOUTS.items())[1:]:
        fits = placed.keys() == set(wanted) if channels[0].is_alone else placed.keys() <= set(wanted)
        if fits and len(placed) == len(channels):
            return _Group(layout, placed)
    return None


def _by_number(rest: list[_Channel], source: object) -> Iterator[_Group]:
    """Take a lone mono track for mono, and two of one language for stereo."""
    for kinship in dict.fromkeys(each.kinship for each in rest):
        own = [each for each in rest if each.kinship == kinship]
        if len(own) > 2 or not all(each.is_alone and each.speaker == own[0].speaker for each in own):
            pairs = ["stereo"] * (len(rest) // 2) + ["mono"] * (len(rest) % 2)
            example = {6: "5.1", 8: "5.1,stereo"}.get(len(rest), ",".join(pairs))
            raise SettingError(
                f"{source} has {len(rest)} audio channels that no label places in a mix; "
                f"say what they are, in order, as in --audio-layout {example}"
            )
        yield from _in_order(["mono" if len(own) == 1 else "stereo"], own)


def _size(layouts: Sequence[str]) -> int:
    return sum(len(LAYOUTS[layout]) for layout in layouts)


def _in_order(layouts: Sequence[str], channels: Sequence[_Channel]) -> list[_Group]:
    remaining = iter(channels)
    return [_Group(layout, dict(zip(LAYOUTS[layout], remaining, strict=False))) for layout in layouts]


def _mix_of(group: _Group, all_channels: int) -> Mix:
    layout, placed = group
    matrix = np.zeros((all_channels, len(LAYOUTS[layout])), np.float32)
    for speaker, channel in placed.items():
        matrix[channel.number, LAYOUTS[layout].index(speaker)] = 1
    return Mix(layout, tuple(sorted({each.stream.index for each in placed.values()})), matrix)
