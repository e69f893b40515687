"""The tasks that workers run, on this machine or on a farm. Every task can be run again, or twice at once."""

import json
import operator
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

from hdrtv.batch.gate import check_chunked, measure_chunk
from hdrtv.batch.items import Item, files_of
from hdrtv.batch.job_file import CheckLimits
from hdrtv.batch.receipts import (
    Receipt,
    beginning_of,
    finished_or_replaceable,
    identify,
    non_default_options,
    receipt_or_reason,
)
from hdrtv.conversion.chunk_store import ChunkStore
from hdrtv.conversion.chunked import ChunkedVideo
from hdrtv.conversion.chunks import origin
from hdrtv.conversion.plan import Plan, make_plan, software
from hdrtv.conversion.report import Measurements
from hdrtv.conversion.routes import convert_file, result_of
from hdrtv.converter import Converter
from hdrtv.errors import EngineError, HdrtvError, InputError
from hdrtv.files.staging import check_destination, publish, work_folder, writing
from hdrtv.files.stamps import stamp
from hdrtv.kinds.catalog import model_digest
from hdrtv.media.read.demux import count_frames
from hdrtv.media.read.packets import PacketFacts, read_packet_facts
from hdrtv.media.read.peak import with_peak
from hdrtv.media.read.source import probe, probe_source
from hdrtv.media.read.survey import surveyed
from hdrtv.notices import Notice, NoticeKind, Notices, OnProgress, Progress
from hdrtv.options import ConverterOptions, ModelFiles
from hdrtv.qc.audit import audit
from hdrtv.qc.check import check
from hdrtv.qc.footage import FOR_MEASURING
from hdrtv.qc.sound import MeasuredMix
from hdrtv.reports.files import write_report
from hdrtv.reports.report import Finding, QualityReport

# In seconds. If keyframes are further apart than this and than a chunk, workers decode far more than they use.
MAX_KEYFRAME_GAP = Fraction(20)
_SOUND_LIMITS = {  # Each key is that of a mix's measure, after min_ or max_.
    "min_loudness": ("Loudness limit", "LUFS", operator.ge),
    "max_loudness": ("Loudness limit", "LUFS", operator.le),
    "max_true_peak": ("True peak limit", "dBTP", operator.le),
}
_local = threading.local()


class TaskContext(NamedTuple):
    """What a task is told about its file. The worker must have this `software`, and weights with this `digest`."""

    item: Item
    digest: str
    software: dict[str, str] | None
    threads: int | None
    progress_file: Path


class BeginResult(NamedTuple):
    """The result of `begin`: a receipt if the output is finished, or an encoded video's plan and missing chunks."""

    receipt: Receipt | None = None
    plan: Plan | None = None
    chunks: tuple[int, ...] = ()
    frames_done: int = 0
    notices: tuple[Notice, ...] = ()


class Finished(NamedTuple):
    """A finished output. It has a plan and packets if it was just joined from chunks, and is to be checked."""

    receipt: Receipt
    plan: Plan | None = None
    packets: PacketFacts | None = None
    mixes: Sequence[MeasuredMix] = ()  # Its loudness, which the conversion's report has measured.


class _ReadBack:
    """One read of a joined file, which counts its frames, and gives its identity and the facts for its check."""

    def __init__(self, is_checked: bool) -> None:
        self._is_checked = is_checked
        self.identity: list[str] = []
        self.packets: PacketFacts | None = None

    def count(self, path: Path) -> int:
        with ThreadPoolExecutor(1, "hdrtv-digest") as pool:  # The two readers share the system's cache.
            identifying = pool.submit(identify, path)
            self.packets = read_packet_facts(probe(path, FOR_MEASURING)) if self._is_checked else None
            frames = len(self.packets.sizes) if self.packets else count_frames(path)
        self.identity = identifying.result()
        return frames


def worker_mismatch(theirs: dict[str, str] | None, models: dict[ModelFiles, str]) -> str | None:
    """Say how this worker's software, weights or looks differ from the job's, or give None if they do not."""
    for name, version in (theirs or {}).items():
        if (own := software().get(name)) != version:
            return f"has {name} {own}, where the job has {version}"
    for (model, *tables), digest in models.items():
        try:
            if model_digest(model, *tables) != digest:
                return f"has other weights for {model}" + "".join(f", or another {each}" for each in tables if each)
        except HdrtvError as error:
            return f"lacks the job's weights ({error})"
    return None


def begin(order: TaskContext) -> BeginResult:
    """Look for a finished output. Failing that, plan an encoded video and list the chunks that it still needs."""
    item = order.item
    with _worker_context(order) as (converter, notices, _):
        if receipt := finished_or_replaceable(item, order.digest, clears_the_way=True):
            if item.check is None:
                _deliver(item, receipt)
            receipt.write(item)
            return BeginResult(receipt)
        check_destination(item.output, item.options.overwrite)
        if not item.is_encoded:
            return BeginResult()
        info = with_peak(probe_source(item.source, item.options.reading))
        notices.add(*info.notices)
        plan = make_plan(converter, item.options, info, item.output, notices.add)
        count = 0
        if plan.period and (info.frames_expected or 10**9) > plan.period * info.frame_rate and not info.reading.salvage:
            plan = replace(plan, info=surveyed(info))
            assert plan.info.survey
            last = plan.info.survey.last_frame_seconds
            gap = plan.info.survey.keyframe_gap
            if gap is not None and gap <= max(plan.period, MAX_KEYFRAME_GAP):
                count = int((last - origin(info)) // plan.period) + 1
            else:
                notices.add(Notice(NoticeKind.INFO, "converted by one worker, since the source cannot be sought in"))
        store = ChunkStore(plan)
        store.create(notices.add)
        frames = {index: len(each.chunk.tally.times) for index in store.indices() if (each := store.load(index))}
        missing = tuple(index for index in range(count) if index not in frames)
        return BeginResult(None, plan, missing, sum(frames.values()), tuple(notices))


def convert_chunk(order: TaskContext, plan: Plan, index: int) -> int:
    """Convert and store one chunk, measure it for any check, and give its frame count."""
    with _worker_context(order) as (converter, notices, on_progress):
        video = ChunkedVideo(converter, plan, notices, on_progress)
        frames = video.convert_chunk(index)
        if order.item.check is not None and (stored := video.store.load(index)) and stored.segment:
            with suppress(InputError):  # The check then decodes the whole file, and reports what it finds.
                measure_chunk(plan, stored)
        return frames


def digest_source(order: TaskContext, plan: Plan) -> None:
    """Read the source through for its SHA-256, while other workers convert it."""
    with writing(order.item.output):
        deque(ChunkStore(plan).remembering_source(), 0)


def finish(order: TaskContext, begun: BeginResult) -> Finished:
    """Convert whatever is left. The report and the receipt are written first, so no output is ever without them."""
    item = order.item
    plan = begun.plan
    started = time.perf_counter()
    with (
        _worker_context(order) as (converter, notices, on_progress),
        work_folder(ChunkStore(plan).path if plan else order.progress_file.parent) as work,
    ):
        if item.written.is_file() and isinstance(receipt := receipt_or_reason(item, order.digest), Receipt):
            return Finished(receipt)  # An earlier try died just after it had published.
        staged = work / f"output{item.output.suffix.lower()}"
        source = (plan and ChunkStore(plan).source_identity()) or identify(item.source)
        beginning = beginning_of(item.source, source[1])
        read_back = _ReadBack(item.check is not None and bool(begun.chunks))
        if plan:
            notices.add(*begun.notices)
            video = ChunkedVideo(converter, plan, notices, on_progress)
            parts = [video.join(video.complete(), staged, read_back.count)]
        else:
            parts = convert_file(converter, item.options, str(item.source), str(staged), notices, on_progress)
        result = result_of(converter, item.source, item.output, parts, notices, started)
        output = read_back.identity or identify(staged)
        report = Measurements(converter, parts).report(item.options, result, staged, output[1])
        _write_reports(report, item, "convert")
        for stale in (item.report(f"{kind}.{form}") for kind in ("check", "audit") for form in ("html", "json")):
            stale.unlink(missing_ok=True)
        receipt = Receipt(
            source, output, order.digest, non_default_options(item.options), result.to_dict(), beginning=beginning
        )
        receipt.round_trip = report.summary.get("round_trip_worst_shot")
        receipt.write(item)
        item.held.unlink(missing_ok=True)
        publish(staged, item.output if item.check is None else item.held, item.options.overwrite)
        receipt.output[0] = stamp([item.written])
        receipt.write(item)
        return Finished(receipt, plan, read_back.packets, report.facts.get("mixes", ()))


def criteria(item: Item) -> list[object] | None:
    """Give all that an item's verdict depends on beside its output, or None if it has no check and no audit."""
    if item.check is None and item.reference is None:
        return None
    return json.loads(json.dumps([item.check, item.audit, item.reference and stamp(files_of(item.reference))]))


def judge(order: TaskContext, made: Finished) -> Finished:
    """Check and audit an output, deliver it unless its check fails, and store the verdict in its receipt."""
    receipt, plan, packets, mixes = made
    item = order.item
    write_progress = _progress_writer(order.progress_file)
    reports = {}
    receipt.criteria = criteria(item)
    if item.check is not None:
        reports["check"] = (
            check_chunked(item.written, plan, packets, mixes, write_progress)
            if plan and packets
            else check(
                item.written,
                sdr=item.options.transfer == "sdr",
                audio_layout=item.options.audio_layout,
                on_progress=write_progress,
            )
        )
        reports["check"].findings += _against_limits(item.check, receipt, reports["check"])
        if reports["check"].verdict != "fail":
            with writing(item.output):
                _deliver(item, receipt)
        reports["check"].subject = reports["check"].facts["file"] = str(item.written)
    if item.reference:
        # A source that was cut, deinterlaced, padded or given other tags no longer lines up with its output.
        source = item.source if item.audit.get("match_exposure") and not item.is_encoded else None
        options: dict[str, object] = {
            "source": source,
            "read_as": item.options.transfer if not item.is_encoded else None,
        } | item.audit
        reports["audit"] = audit(item.written, item.reference, on_progress=write_progress, **options)
    findings = [each for report in reports.values() for each in report.findings]
    verdicts = [report.verdict for report in reports.values()]
    receipt.judgement = {
        "verdict": max(verdicts, key=["untested", "pass", "warn", "fail"].index),
        "faults": [f"{each.name}: {each.detail}" for each in findings if each.status == "fail"],
        "warnings": [f"{each.name}: {each.detail}" for each in findings if each.status == "warn"],
        "scores": reports["audit"].summary if "audit" in reports else {},
    }
    with writing(item.output):
        for kind, report in reports.items():
            _write_reports(report, item, kind)
        receipt.write(item)
    return Finished(receipt)


def _deliver(item: Item, receipt: Receipt) -> None:
    if item.held.is_file():
        publish(item.held, item.output, item.options.overwrite)
        receipt.output[0] = stamp([item.output])


def _against_limits(limits: CheckLimits, receipt: Receipt, report: QualityReport) -> Iterator[Finding]:
    result = receipt.result
    if limits.get("fail_on_warnings") and report.verdict == "warn":
        warned = ", ".join(each.name for each in report.findings if each.status == "warn")
        yield Finding("Warnings", "fail", f"the job allows none, and there are some for {warned}")
    for key, name in (("max_cll", "MaxCLL limit"), ("max_fall", "MaxFALL limit")):
        if key in limits and result[key] is not None:
            detail = f"{result[key]} nits, where at most {limits[key]:g} is required"
            yield Finding(name, "pass" if result[key] <= limits[key] else "fail", detail)
    for mix in report.facts.get("mixes", ()):
        for key, (name, unit, holds) in _SOUND_LIMITS.items():
            if key in limits and (value := mix[key[4:]]) is not None:
                detail = f"{mix['name']} has {value:.1f} {unit}, where {key} is {limits[key]:g}"
                yield Finding(name, "pass" if holds(round(value, 1), limits[key]) else "fail", detail)
    if "max_round_trip" in limits and receipt.round_trip is not None:
        most = limits["max_round_trip"]
        detail = f"{receipt.round_trip:.2f} codes of luma in the worst shot, where at most {most:g} is required"
        yield Finding("Round trip limit", "pass" if receipt.round_trip <= most else "fail", detail)


def _write_reports(report: QualityReport, item: Item, kind: str) -> None:
    item.report("html").parent.mkdir(parents=True, exist_ok=True)
    for form in ("html", "json"):
        write_report(report, item.report(f"{kind}.{form}"), overwrite=True)


@contextmanager
def _worker_context(order: TaskContext) -> Iterator[tuple[Converter, Notices, OnProgress]]:
    """Give this thread's converter, which keeps its engine for as long as the options stay the same."""
    options = order.item.options
    if problem := worker_mismatch(order.software, {options.model_files: order.digest}):
        raise EngineError(f"a worker {problem}")
    wanted: dict[str, Any] = options.part(ConverterOptions) | {"threads": order.threads}
    converter: Converter | None = getattr(_local, "converter", None)
    if converter is None or (dict(converter.options), converter.digest) != (wanted, order.digest):
        if converter:
            converter.close()
        _local.converter = converter = Converter(**wanted)
    with writing(order.item.output):
        yield converter, Notices(converter.notices), _progress_writer(order.progress_file)


def _progress_writer(path: Path) -> OnProgress:
    """Make a callback that writes progress to a file in the work folder, which every machine can see."""
    written_at = time.monotonic()

    def write_progress(progress: Progress) -> None:
        nonlocal written_at
        if time.monotonic() > written_at + 0.5:
            written_at = time.monotonic()
            with suppress(OSError):
                path.write_text(str(progress.frames_done))

    return write_progress
