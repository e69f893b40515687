"""A dry run: what each file would become, and about how much disk that needs. Nothing is written."""

import math
import shutil
from dataclasses import replace

from hdrtv.batch.items import Item, Listing
from hdrtv.batch.job_file import BatchJob
from hdrtv.batch.receipts import finished_or_replaceable
from hdrtv.batch.results import BatchResult, FileResult
from hdrtv.conversion.plan import chunk_period
from hdrtv.conversion.result import route_of
from hdrtv.errors import HdrtvError
from hdrtv.kinds.catalog import model_digest
from hdrtv.media.read.source import probe_source
from hdrtv.media.write.tracks import plan_tracks
from hdrtv.notices import Notice, NoticeKind
from hdrtv.shots.trims.timeline import load_timeline

# ProRes has these rates by design; the others are for ordinary footage, and grain can triple them.
_BITS_PER_PIXEL = {
    "prores": 3.6,
    "dnxhr": 3.6,
    "prores4444": 5.4,
    "ffv1": 6.0,
    "lossless": 5.0,
    "crf 18": 0.2,
    ".y4m": 24,
    "picture": 36,
}
_TRACK_BYTES_A_SECOND = 100_000


def forecast(job: BatchJob, listing: Listing) -> BatchResult:
    files = tuple(map(_forecast, listing.items))
    sizes = [each.bytes or 0 for each in files]
    free = shutil.disk_usage(next(each for each in (job.output, *job.output.parents) if each.exists())).free
    is_tight = sum(sizes) + max(sizes, default=0) > free
    disk_notices = [Notice(NoticeKind.INFO, "the output's disk may be too small")] if is_tight else []
    problems = (*listing.problems, *listing.unreadable)
    return BatchResult(files, problems=problems, notices=(*listing.notices, *disk_notices), free_bytes=free)


def _forecast(item: Item) -> FileResult:
    result = FileResult(str(item.source), str(item.output), "planned")
    options = item.options
    try:
        if receipt := finished_or_replaceable(item, model_digest(*options.model_files)):
            return replace(result, status="skipped", frames=receipt.result["frames"])
        info = probe_source(item.source, options.reading)
        result = replace(result, route=route_of([info], options.output_transfer))
        load_timeline(options, info)
        tracks = plan_tracks(info, item.output, options) if item.is_encoded else None
    except HdrtvError as error:
        return replace(result, status="failed", error=str(error))
    if not info.frames_expected:
        unknown = Notice(NoticeKind.INFO, "its length is not stated, so it is left out of the estimate")
        return replace(result, notices=(unknown,))
    if not item.is_encoded:
        bits = _BITS_PER_PIXEL.get(item.output.suffix.lower(), _BITS_PER_PIXEL["picture"])
    else:
        bits = _BITS_PER_PIXEL.get(options.codec) or (
            _BITS_PER_PIXEL["lossless"]
            if options.lossless
            else _BITS_PER_PIXEL["crf 18"] * 2 ** ((18 - options.crf) / 6)
        )
    seconds = info.frames_expected / info.frame_rate
    period = chunk_period(options, info) if tracks else 0
    size = info.frames_expected * info.format.width * info.format.height * bits / 8
    mixes = tracks.sound.sound.mixes if tracks and tracks.sound else ()
    size += seconds * _TRACK_BYTES_A_SECOND * (len(tracks.carried if tracks else ()) + len(mixes))
    chunks = math.ceil(seconds / period) if period else 1
    notices = (*info.notices, *(tracks.notices if tracks else ()))
    return replace(result, frames=info.frames_expected, chunks=chunks, bytes=round(size), notices=notices)
