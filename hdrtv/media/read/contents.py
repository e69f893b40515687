"""Which programme and which video track of a file to convert, and the facts of its header that PyAV does not give."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition

from hdrtv.errors import InputError, SettingError
from hdrtv.media.container import captured_log, fraction
from hdrtv.notices import Notice, NoticeKind

_NO_FILM = Disposition.still_image | Disposition.timed_thumbnails


@dataclass
class Contents:
    """A file's programmes and streams. Streams go by index, and programmes by their transport stream number."""

    programmes: dict[int, list[int]] = field(default_factory=lambda: defaultdict(list))
    names: dict[int, str] = field(default_factory=dict)  # Each programme's service name.
    codings: dict[int, str] = field(default_factory=dict)  # Each stream's codec, even with no decoder for it.
    crops: dict[int, tuple[int, ...]] = field(default_factory=dict)  # Left, right, top and bottom.

    def outside(self, programme: int | None) -> frozenset[int]:
        """The streams that belong only to other programmes."""
        if programme is None:
            return frozenset()
        return frozenset().union(*self.programmes.values()) - set(self.programmes.get(programme, ()))

    def title(self, programme: int) -> str:
        return f"{programme} ({self.names[programme]})" if programme in self.names else str(programme)


def read_contents(container: InputContainer) -> Contents:
    """Read FFmpeg's own description of an open file."""
    with captured_log():
        lines = container.dumps_format().split("\n")  # type: ignore[attr-defined]  # PyAV's stubs lack it.
    contents = Contents()
    programme = None
    stream = -1
    for line in lines:
        if found := re.match(r"  (?:No Program|Program (\d+))", line):
            programme = int(found[1]) if found[1] else None
        elif found := re.match(r" {2,4}Stream #0:(\d+)\S*: \w+: (?:none \((\w{4}) /|(\w+))", line):
            stream = int(found[1])
            contents.codings[stream] = found[2] or found[3]
            if programme is not None:
                contents.programmes[programme].append(stream)
        elif (found := re.match(r" +service_name +: (.+)", line)) and programme is not None:
            contents.names[programme] = found[1]
        elif found := re.fullmatch(r" +Frame [Cc]ropping: (\d+)/(\d+)/(\d+)/(\d+)", line):
            contents.crops[stream] = tuple(map(int, found.groups()))
    return contents


def choose_video(
    path: Path, container: InputContainer, contents: Contents, wanted: int | str | None
) -> tuple[av.VideoStream, int | None, list[Notice]]:
    """Give the main video track, and its programme if the file is a multiplex of several."""
    videos = [stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic]
    if not videos:
        raise InputError(f"{path} has no video stream")
    shown = [number for number, own in contents.programmes.items() if any(each.index in own for each in videos)]
    titles = ", ".join(map(contents.title, shown))
    if wanted is not None:
        name = str(wanted).strip().casefold()
        shown = [each for each in shown if name in (str(each), contents.names.get(each, "").strip().casefold())]
        if not shown:
            others = f"those with a picture are {titles}" if titles else "it is no multiplex"
            raise SettingError(f"{path} has no programme {wanted}; {others}")
        videos = [stream for stream in videos if stream.index in contents.programmes[shown[0]]]
    longest = max(_track_seconds(stream) or 0 for stream in videos)
    stream = max(videos, key=lambda stream: _rank(stream, longest))
    if stream.codec_context is None or not stream.time_base:
        raise InputError(f"{path} holds no picture in a coding that hdrtv can decode")
    programme = next((each for each in shown if stream.index in contents.programmes[each]), None)
    if programme is None or len(contents.programmes) < 2:
        return stream, None, []
    text = f"converted programme {contents.title(programme)} alone; --programme chooses among {titles}"
    return stream, programme, ([Notice(NoticeKind.LEFT_OUT, text)] if wanted is None else [])


def _rank(stream: av.VideoStream, longest_seconds: float) -> tuple[bool, bool, int, bool]:
    """Give the sort key by which the main video track ranks highest.

    A proxy is smaller than the main picture, and a poster or a trailer is shorter. Either may be flagged default.
    """
    context = stream.codec_context
    is_film = not stream.disposition & _NO_FILM and (_track_seconds(stream) or longest_seconds) >= longest_seconds / 2
    area = context.width * context.height if context else 0
    return area > 0, is_film, area, bool(stream.disposition & Disposition.default)


def _track_seconds(stream: av.VideoStream) -> float | None:
    with suppress(KeyError, ValueError):  # Matroska has it only as a tag.
        hours, minutes, seconds = map(float, stream.metadata["DURATION"].split(":"))
        return 3600 * hours + 60 * minutes + seconds
    return stream.duration * float(stream.time_base) if stream.duration and stream.time_base else None


def start_seconds(container: InputContainer, foreign: frozenset[int]) -> Fraction:
    """When the earliest stream starts. Each programme of a multiplex has a clock of its own."""
    own = [each for each in (*container.streams.video, *container.streams.audio) if each.index not in foreign]
    starts = [each.start_time * fraction(each.time_base) for each in own if each.start_time is not None]
    return min(starts) if foreign and starts else Fraction(container.start_time or 0, av.time_base)
