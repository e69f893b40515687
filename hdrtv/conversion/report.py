"""The report of a conversion."""

from bisect import bisect_right
from dataclasses import asdict
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import numpy as np

import hdrtv
from hdrtv.color.spec import Transfer
from hdrtv.conversion.comparison import compare, label
from hdrtv.conversion.job import Job
from hdrtv.conversion.result import ConvertResult
from hdrtv.conversion.tally import Tally
from hdrtv.errors import InputError, SettingError
from hdrtv.files.staging import check_not_source
from hdrtv.frames import FrameFormat
from hdrtv.measure.audit import audit
from hdrtv.measure.footage import Footage
from hdrtv.measure.report_files import check_report_path, write_report
from hdrtv.media.read.source import VideoInfo
from hdrtv.models.look import GUESS_DELTA_E
from hdrtv.quality import views
from hdrtv.quality.report import Finding, Highest, QualityReport, Series, Shot

BRIGHTEST_FRAMES, SPACING_FRAMES = 3, 25
MAX_SHOTS_WITH_A_LOOK, MAX_PICTURES_WITH_A_LOOK = 12, 200
_CONVENTIONS = {
    "max_cll": ("MaxCLL", "The highest max(R, G, B) of any pixel, in nits, before subsampling and encoding."),
    "max_fall": ("MaxFALL", "Its highest frame average, inside any black bars that all frames have."),
    "deviation": ("The look's uncertainty", "The ΔE ITP that the look expects of itself, over pixels and frames."),
    "guessed_share": ("Guessed", f"The share of pixels for which it expects more than {GUESS_DELTA_E:g}."),
}


class Recorder:
    """It refuses at once what it could not write, or audit against, after the conversion."""

    def __init__(self, job: Job, source: Path, output: str, files: list[Path], reference: Path | None) -> None:
        for path in files:
            check_report_path(path, job.settings.overwrite, (source, Path(output), reference or source))
        self._reference_footage = None
        if reference:
            if output == "-":
                raise SettingError("--reference needs an output file to audit, not -")
            check_not_source(Path(output), reference)
            self._reference_footage = None if reference.is_dir() else Footage(reference, lambda notice: None)
        self._job, self._files, self._reference = job, files, reference
        self._series, self._tally = Series(), Tally()
        self._sources: list[tuple[int, VideoInfo]] = []  # Each with the number of its first frame.

    def expect(self, output: FrameFormat) -> None:
        footage, size = self._reference_footage, (output.width, output.height)
        if footage and (footage.size != size or footage.transfer not in (output.color.transfer.upper(), "linear")):
            raise InputError(
                f"{footage.path} is {footage.size[0]}x{footage.size[1]} {footage.transfer}, "
                f"but the output is {size[0]}x{size[1]} {output.color.transfer.upper()}"
            )

    def add(self, info: VideoInfo, tally: Tally) -> None:
        self._sources.append((len(self._tally.times), info))
        self._tally.extend(tally)
        left_out = ("cut",) if self._job.transfer is Transfer.PQ else ("cut", "peak_nits", "average_nits")
        for index, pts in enumerate(tally.times):
            values = {name: column[index] for name, column in tally.columns.items() if name not in left_out}
            self._series.add(len(self._series.frames), label(info, pts), values)

    def finish(self, result: ConvertResult) -> QualityReport:
        """Audit the output if there is a reference, and write the files, even if the audit is refused."""
        scores, settings = None, self._job.settings
        try:
            if self._reference:
                scores = audit(
                    result.output, self._reference, read_as=settings.transfer, on_progress=self._job.on_progress
                )
        except InputError as error:
            raise InputError(f"{result.output} was written, but cannot be audited: {error}") from error
        finally:
            report = self._report(result, scores)
            for path in self._files:
                write_report(report, path, settings.overwrite)
        return report

    @property
    def _is_video(self) -> bool:
        return len(self._sources[0][1].sequence) != 1

    def _report(self, result: ConvertResult, audit: QualityReport | None) -> QualityReport:
        format = self._sources[0][1].format
        facts = {
            "source": result.source,
            "source_format": {"size": f"{format.width}x{format.height}", "bits": format.bits, **asdict(format.color)},
            "output": result.output,
            "frames": result.frames,
            "seconds": result.seconds,
            "model": result.model,
            "engine": result.engine,
            "mastering_display": {"primaries": result.mastering_primaries, "peak": result.mastering_peak},
            "settings": asdict(self._job.settings),
            "hdrtv": hdrtv.__version__,
        }
        findings = [Finding("Conversion", "pass", f"wrote {result.frames} frames")]
        findings += [Finding("Source", "warn", notice) for notice in result.notices if notice.startswith("damage")]
        summary: dict[str, float | None] = {"max_cll": result.max_cll, "max_fall": result.max_fall}
        shown = dict.fromkeys(self._brightest(), "among the brightest")
        if self._job.model.look:
            summary |= {name: self._series.mean(name) for name in ("deviation", "guessed_share")}
            guesses, to_show = self._guesses()
            findings, shown = findings + guesses, to_show | {n: text for n, text in shown.items() if n not in to_show}
        shots = [self._shot(number, caption) for number, caption in shown.items()]
        report = QualityReport(
            "convert", result.output, facts, summary, _CONVENTIONS, findings, list(result.notices), self._series, shots
        )
        if audit:
            facts["reference"] = audit.facts["reference"]
            report.summary, report.conventions = summary | audit.summary, _CONVENTIONS | audit.conventions
            report.notices, report.shots = report.notices + audit.notices, audit.shots + shots
            if self._is_video:  # Pictures sort another way.
                audit.series.columns = self._series.columns | audit.series.columns
            report.series = audit.series
        return report

    def _brightest(self) -> list[int]:
        highest: Highest[int] = Highest(BRIGHTEST_FRAMES, SPACING_FRAMES if self._is_video else 1)
        for number, light in enumerate(np.add(self._tally.columns["peak_nits"], self._tally.columns["average_nits"])):
            highest.add(light, number, number)
        return highest.items()

    def _guesses(self) -> tuple[list[Finding], dict[int, str]]:
        """The shots that are mostly a guess; and a frame of each of the least certain, or of every picture."""
        shares, labels = np.asarray(self._tally.columns["guessed_share"]), self._series.labels
        starts = {*np.flatnonzero(self._tally.columns["cut"]).tolist(), *(start for start, _ in self._sources)}
        shots = [(shares[a:b].mean(), a, b) for a, b in pairwise(sorted({*starts, len(shares)}))]
        findings = [
            Finding("Look", "warn", f"{share:.0%} is a guess" + f", until {labels[b - 1]}" * self._is_video, labels[a])
            for share, a, b in shots
            if share > 0.5
        ]
        worst = sorted(shots, reverse=True)[: MAX_SHOTS_WITH_A_LOOK if self._is_video else MAX_PICTURES_WITH_A_LOOK]
        shown = {(a + b) // 2: f"{share:.0%} is a guess" for share, a, b in worst}
        return findings or [Finding("Look", "pass", "no shot is mostly a guess")], shown

    def _shot(self, number: int, caption: str) -> Shot:
        info = self._sources[bisect_right(self._sources, number, key=lambda each: each[0]) - 1][1]
        start = max(Fraction(0), self._tally.times[number] * info.time_base - info.start_seconds)
        panels = compare(self._job, info, start, lambda notice: None).views
        return Shot(self._series.labels[number], caption, {name: views.jpeg(view) for name, view in panels.items()})
