"""The check of a file that was made in chunks. Each worker measures its own chunks, and one adds up the results."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from hdrtv.conversion.chunk_store import ChunkStore, Stored
from hdrtv.conversion.plan import Plan
from hdrtv.errors import InputError
from hdrtv.files.archive import reading_archive, write_archive
from hdrtv.files.staging import work_folder
from hdrtv.media.read.packets import PacketFacts
from hdrtv.notices import OnProgress
from hdrtv.qc.check import check, check_parts
from hdrtv.qc.parts import Part, PartsDiffer, measure_part
from hdrtv.qc.sound import MeasuredMix
from hdrtv.reports.report import QualityReport

FORMAT = "hdrtv-chunk-levels"
FORMAT_VERSION = 2
_MAX_BYTES = 1 << 30


def measure_chunk(plan: Plan, stored: Stored) -> Part:
    """Decode and measure a chunk that has frames, unless that has been done. The result is kept beside its video."""
    assert stored.segment
    path = stored.segment.path.with_suffix(".levels")
    tally = stored.chunk.tally
    with suppress(InputError), reading_archive(path, "a chunk's levels", FORMAT, FORMAT_VERSION, _MAX_BYTES) as found:
        return Part(*(found[1][name] for name in Part._fields))
    format = plan.presentation.format
    time_base = plan.presentation.time_base
    part = measure_part(stored.segment.path, format, tally.times, time_base, tally.meter.peak_nits)
    with work_folder(path.parent) as work:
        with (work / "levels").open("wb") as file:
            write_archive(file, FORMAT, FORMAT_VERSION, {}, part._asdict())
        (work / "levels").replace(path)
    return part


def check_chunked(
    path: Path, plan: Plan, packets: PacketFacts, mixes: Sequence[MeasuredMix], on_progress: OnProgress
) -> QualityReport:
    """Give the report that `hdrtv.check` would, for the file that the plan's chunks were just joined into."""
    store = ChunkStore(plan)
    sdr = plan.options.transfer == "sdr"
    with suppress(PartsDiffer, InputError):
        chunks = filter(None, map(store.load, store.indices()))
        parts = [measure_chunk(plan, each) for each in chunks if each.segment]
        return check_parts(path, parts, packets, mixes, sdr)
    return check(path, sdr=sdr, audio_layout=plan.options.audio_layout, on_progress=on_progress)
