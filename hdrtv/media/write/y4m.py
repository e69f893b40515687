"""YUV4MPEG2: uncompressed frames, for a pipe to another encoder."""

from collections.abc import Iterable
from typing import BinaryIO

from hdrtv.frames import FrameBatch
from hdrtv.media.write.encode import Presentation
from hdrtv.notices import Notice, NoticeKind, Notify


def write_y4m(batches: Iterable[FrameBatch], file: BinaryIO, presentation: Presentation, notify: Notify) -> None:
    format, rate, aspect = presentation.format, presentation.frame_rate, presentation.pixel_aspect
    header = (
        f"YUV4MPEG2 W{format.width} H{format.height} F{rate.numerator}:{rate.denominator} Ip "
        f"A{aspect.numerator}:{aspect.denominator} C420p10 XYSCSS=420P10 XCOLORRANGE=LIMITED\n"
    )
    file.write(header.encode())
    first_pts, count = None, 0
    for batch in batches:
        for frame in batch.frames:
            first_pts = frame.pts if first_pts is None else first_pts
            if abs((frame.pts - first_pts) * batch.time_base * rate - count) > 0.5:
                text = f"Y4M has no timestamps, so the source's uneven frame times became a constant {rate} fps"
                notify(Notice(NoticeKind.CHANGED, text))
            file.write(b"FRAME\n")
            for plane in frame.planes:
                file.write(plane.data)
            count += 1
    file.flush()
