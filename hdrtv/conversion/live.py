"""A live job: one pass from a feed to a transport stream, which neither looks ahead nor remembers its frames."""

import logging
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import BinaryIO

from hdrtv.conversion.plan import check_fields, presentation
from hdrtv.conversion.result import Converted
from hdrtv.conversion.stream import converted, counted, frames_of
from hdrtv.converter import Converter
from hdrtv.errors import SettingError
from hdrtv.frames import FrameBatch
from hdrtv.media.container import open_input
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.read.pipe import Pipe
from hdrtv.media.write.codecs import Encoding
from hdrtv.media.write.live import LiveWriter
from hdrtv.notices import Notice, NoticeKind, Notices, Notify, OnProgress
from hdrtv.options import Options
from hdrtv.shots.trims.timeline import load_timeline

_FIRST_WARNING_SECONDS = 2


def stream_live(
    converter: Converter, options: Options, info: VideoInfo, file: BinaryIO, notices: Notices, on_progress: OnProgress
) -> Converted:
    if info.sequence:
        raise SettingError(f"--format ts takes a video, and {info.path} is pictures; write a .ts file")
    notices.tell_at(logging.WARNING)  # The job may never end, so its notes cannot wait for that.
    notify = notices.add
    check_fields(options, info)
    shown = presentation(options, info, notify)
    encoding = Encoding(options, converter.options.threads)
    encoding.check(shown.format, shown.frame_rate)
    timeline = load_timeline(options, info)
    display = converter.display_for(info.format.color, timeline.gradings)
    with info.pipe.open(last_time=False) if info.pipe else open_input(info.path) as source:
        writer = LiveWriter(source, info, options, notify)
        engine = converter.open(info.format, shown.format, notify, needs=converter.needs_for(timeline.gradings))
        with converted(converter, engine, replace(info, tap=writer.tap), timeline, notify) as results:
            chunk = next(results).chunk
            batches = counted(frames_of(results), 0, info, on_progress)
            writer.write(_watching_the_pace(batches, info.pipe, notify), shown, encoding, display, file)
    return Converted(info, chunk.tally, display, engine.label, timeline)


def _watching_the_pace(batches: Iterable[FrameBatch], pipe: Pipe | None, notify: Notify) -> Iterator[FrameBatch]:
    """Pass batches through, and say when the job falls behind its feed, and again each time that the lag doubles."""
    least_lateness = None
    limit = _FIRST_WARNING_SECONDS
    for batch in batches:
        lateness = time.monotonic() - float(batch.frames[0].pts * batch.time_base)
        # With no input waiting, any lateness is the feed's own.
        if least_lateness is None or lateness < least_lateness or not (pipe and pipe.has_backlog):
            least_lateness = lateness
        if lateness - least_lateness > limit:
            text = f"falling behind the feed, by {limit} s so far; try a faster --preset or a smaller --size"
            notify(Notice(NoticeKind.BEHIND, text))
            limit *= 2
        yield batch
