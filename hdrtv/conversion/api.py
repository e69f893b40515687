"""`hdrtv.convert`. This module loads quickly, so that the source is probed while the rest loads."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hdrtv.files.staging import Name, as_text
from hdrtv.media.container import is_video
from hdrtv.media.read.peak import with_peak
from hdrtv.media.read.source import probe_source
from hdrtv.notices import OnProgress, ignore
from hdrtv.options import ConvertOptions

if TYPE_CHECKING:
    from hdrtv.conversion.result import ConvertResult
    from hdrtv.media.read.info import VideoInfo


def convert(source: Name, output: Name, *, on_progress: OnProgress = ignore, **options: Any) -> "ConvertResult":
    """Convert an SDR video, picture or folder of pictures to HDR10; or HDR to another transfer, or to SDR.

    `output` is an .mkv, .mp4, .mov, .mxf, .ts or .y4m file; a .png, .tif or .exr for a picture, or a pattern of them
    such as shot.%06d.exr for a video; or a folder for a folder.
    "-" stands for Y4M on standard input or output. `options` are those of the command line, with underscores.
    A failure raises `HdrtvError`, and leaves nothing under the output's name.

    >>> convert("samples/room_sdr.mp4", "room.mkv", crf=16, duration=0.2).frames
    5
    """
    started = time.perf_counter()
    chosen = ConvertOptions.checked(options)
    source = as_text(source)
    output = as_text(output)
    ended = threading.Event()

    def probed() -> "VideoInfo":
        return with_peak(probe_source(Path(source), chosen.reading), ended.is_set)

    with ThreadPoolExecutor(1, "hdrtv-probe") as pool:
        try:
            probing = pool.submit(probed) if is_video(Path(source)) else None
            import_module("numba")  # From deep in a chain of imports, Python 3.11 takes twice as long over it.
            from hdrtv.conversion.routes import convert_and_report

            return convert_and_report(chosen, source, output, on_progress, probing, started)
        finally:
            ended.set()
