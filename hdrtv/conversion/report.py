"""The report of a conversion."""

from bisect import bisect_right
from dataclasses import asdict
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import numpy as np

import hdrtv
from hdrtv.conversion.preview import compare, label
from hdrtv.conversion.record import checksum_of, settings_that_applied, title_of, tracks_of
from hdrtv.conversion.result import Converted, ConvertResult
from hdrtv.converter import Converter
from hdrtv.errors import InputError, SettingError
from hdrtv.files.inputs import spare_inputs, with_members
from hdrtv.frames import FrameFormat
from hdrtv.looks.look import GUESS_DELTA_E
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.read.source import probe
from hdrtv.metrics.flashing import FLASH_COLUMNS, RULE, stretches
from hdrtv.metrics.round_trip import ROUND_TRIP_COLUMNS
from hdrtv.metrics.spread import SPREAD_COLUMNS
from hdrtv.notices import NoticeKind, OnProgress, ignore
from hdrtv.options import ConvertOptions, Options
from hdrtv.qc.audit import audit
from hdrtv.qc.footage import FOR_MEASURING, Footage
from hdrtv.qc.sound import add_loudness, measure_mixes
from hdrtv.reports import views
from hdrtv.reports.files import check_report_path, write_report
from hdrtv.reports.report import Finding, Highest, QualityReport, Series, Shot
from hdrtv.shots.listing import list_shots
from hdrtv.tally import NVDEC_COLUMN, Tally

BRIGHTEST_FRAMES = 3
WORST_ROUND_TRIPS = 3
SPACING_FRAMES = 25
LEAST_GRAPHICS_SHOWN = 0.0002  # Of a frame: about one small word.
MAX_SHOTS_WITH_A_LOOK = 12
MAX_PICTURES_WITH_A_LOOK = 200
_UNTESTED = "a conversion does not test its output; hdrtv check does, and so does an audit with a threshold"
_ROUND_TRIP = ROUND_TRIP_COLUMNS[0]
_CONVENTIONS = {
    "max_cll": ("MaxCLL", "The highest max(R, G, B) of any pixel, in nits, before subsampling and encoding."),
    "max_fall": ("MaxFALL", "Its highest frame average, inside any black bars that all frames have."),
    "graphics_share": ("Graphics", "The share of the picture that is in regions of graphics, with their margins."),
    "deviation": ("The look's uncertainty", "The ΔE ITP that the look expects of itself, over pixels and frames."),
    "guessed_share": ("Guessed", f"The share of pixels for which it expects more than {GUESS_DELTA_E:g}."),
    "round_trip_luma": ("Round trip, luma", "How far the output's SDR version is from the source, in ten-bit codes."),
    "round_trip_chroma": ("Round trip, chroma", "The same for Cb and Cr. Both are means over a grid, before encoding."),
    "round_trip_worst_shot": ("Round trip, worst shot", "The highest of the shots' means for luma."),
}


class Reporter:
    """A reporter writes the reports of --report and --reference.

    It refuses a path that it could not write, or a reference that it could not audit against, before the conversion.
    """

    def __init__(self, options: ConvertOptions, source: Path, output: str) -> None:
        names = options.report if isinstance(options.report, list) else filter(None, [options.report])
        self._options = options
        self._files = list(map(Path, names))
        self._reference = None
        reference = Path(options.reference) if options.reference else None
        for path in self._files:
            check_report_path(path, options.overwrite, (source, output, reference, *options.files))
        if reference:
            if output == "-":
                raise SettingError("--reference needs an output file to audit, not -")
            spare_inputs([output], with_members(reference))
            self._reference = None if reference.is_dir() else Footage(reference, ignore)

    def expect(self, output: FrameFormat) -> None:
        """Refuse a reference that an output of this size could not be audited against."""
        footage = self._reference
        size = (output.width, output.height)
        transfer = self._options.transfer.upper()
        if footage and (footage.size != size or footage.transfer not in (transfer, "linear")):
            raise InputError(
                f"{footage.path} is {footage.size[0]}x{footage.size[1]} {footage.transfer}, "
                f"but the output is {size[0]}x{size[1]} {transfer}"
            )

    def finish(
        self, converter: Converter, result: ConvertResult, parts: list[Converted], on_progress: OnProgress
    ) -> QualityReport:
        """Audit the output if there is a reference, and write the files, even if the audit is refused."""
        scores = None
        options = self._options
        try:
            if options.reference:
                scores = audit(result.output, options.reference, read_as=options.transfer, on_progress=on_progress)
        except InputError as error:
            raise InputError(f"{result.output} was written, but cannot be audited: {error}") from error
        finally:
            report = Measurements(converter, parts).report(options, result, Path(result.output), None, scores)
            for path in self._files:
                write_report(report, path, options.overwrite)
        return report


class Measurements:
    """The measurements of all the parts of one conversion, with their frames numbered in one sequence."""

    def __init__(self, converter: Converter, parts: list[Converted]) -> None:
        self._converter = converter
        self._series = Series()
        self._tally = Tally()
        self._is_video = len(parts[0].info.sequence) != 1
        self._sources: list[tuple[int, VideoInfo]] = []  # Each with the number of its first frame.
        self._timeline = parts[0].timeline
        self._has_nits = converter.options.output_transfer.is_hdr
        self._model = converter.model_of(parts[0].info.format.color)
        left_out = {
            "held_back",
            NVDEC_COLUMN,
            *FLASH_COLUMNS,
            *SPREAD_COLUMNS,
            *(() if self._has_nits else ("peak_nits", "average_nits")),
        }
        self._has_graphics = self._model.has_graphics_curve and any(
            converter.table_for(parts[0].info.format.color).grade.finds_graphics
            or any(each.tally.columns["graphics_share"])
            for each in parts
        )
        left_out |= set() if self._has_graphics else {"graphics_share"}
        for info, tally, *_ in parts:
            self._sources.append((len(self._tally.times), info))
            self._tally.extend(tally)
            for index, pts in enumerate(tally.times):
                values = {name: column[index] for name, column in tally.columns.items() if name not in left_out}
                self._series.add(len(self._series.frames), label(info, pts), values)

    def report(
        self,
        options: Options,
        result: ConvertResult,
        written: Path,
        checksum: str | None = None,
        audit: QualityReport | None = None,
    ) -> QualityReport:
        """Build the report. `written` is where the output is now, and `checksum` its SHA-256 if that is known."""
        info = self._sources[0][1]
        is_file = result.output != "-" and written.is_file()
        format = info.format
        shots_found = list_shots(info, self._tally, self._timeline, options.output_transfer) if self._is_video else []
        tracks = tracks_of(written) if is_file else []
        facts = {
            "title": title_of(options, info, result.source),
            "source": result.source,
            "source_format": {"size": f"{format.width}x{format.height}", "bits": format.bits, **asdict(format.color)},
            "output": result.output,
            "sha256": checksum or (checksum_of(written) if is_file else None),
            "tracks": tracks,
            "shot_list": list(map(asdict, shots_found)),
            "frames": result.frames,
            "seconds": result.seconds,
            "route": result.route,
            "model": result.model,
            "engine": result.engine,
            "decoder": result.decoder,
            "mastering_display": {"primaries": result.mastering_primaries, "peak": result.mastering_peak},
            "settings": settings_that_applied(options, self._model, written, result.engine),
            "hdrtv": hdrtv.__version__,
        }
        findings = [Finding("Quality", "untested", _UNTESTED)]
        findings += [Finding("Source", "warn", notice) for notice in result.notices if notice.kind is NoticeKind.DAMAGE]
        findings += self._new_flashing()
        light: dict[str, float | None] = {"max_cll": result.max_cll, "max_fall": result.max_fall}
        summary = light if self._has_nits else {}
        shown = dict.fromkeys(self._brightest(), "among the brightest")
        if self._has_graphics:
            shares = self._tally.columns["graphics_share"]
            summary["graphics_share"] = self._series.mean("graphics_share")
            if max(shares) > LEAST_GRAPHICS_SHOWN:
                shown.setdefault(int(np.argmax(shares)), "with the most graphics")
        if "deviation" in self._series.columns:
            summary |= {name: self._series.mean(name) for name in ("deviation", "guessed_share")}
            guesses, to_show = self._guessed_shots([shot.first_frame for shot in shots_found])
            findings = findings + guesses
            shown = to_show | {n: text for n, text in shown.items() if n not in to_show}
        if _ROUND_TRIP in self._series.columns:
            summary |= {name: self._series.mean(name) for name in ROUND_TRIP_COLUMNS}
            by_shot = [shot.round_trip_luma or 0 for shot in shots_found] or self._series.columns[_ROUND_TRIP]
            summary["round_trip_worst_shot"] = float(np.nanmax(by_shot))
            shown |= self._worst_round_trips()
        # Frames from a pipe cannot be read again to be shown.
        shots = [self._shot(number, caption) for number, caption in shown.items() if not self._sources[0][1].pipe]
        report = QualityReport(
            "convert", result.output, facts, summary, _CONVENTIONS, findings, list(result.notices), self._series, shots
        )
        if any(track["kind"] == "audio" for track in tracks):
            add_loudness(report, measure_mixes(probe(written, FOR_MEASURING), options.audio_layouts))
        if audit:
            facts["reference"] = audit.facts["reference"]
            report.summary |= audit.summary
            report.conventions = report.conventions | audit.conventions
            report.notices += audit.notices
            audited = audit.series
            ours = self._series
            renamed: dict[str, str] = {}
            if self._is_video and len(audited.frames) == len(ours.frames):  # Pictures sort another way.
                renamed = dict(zip(audited.labels, ours.labels, strict=True))
                audited.labels = ours.labels
                audited.columns = ours.columns | audited.columns
            report.shots = [shot._replace(at=renamed.get(shot.at, shot.at)) for shot in audit.shots] + shots
            report.series = audited
        return report

    def _brightest(self) -> list[int]:
        highest: Highest[int] = Highest(BRIGHTEST_FRAMES, SPACING_FRAMES if self._is_video else 1)
        for number, light in enumerate(np.add(self._tally.columns["peak_nits"], self._tally.columns["average_nits"])):
            highest.add(light, number, number)
        return highest.items()

    def _worst_round_trips(self) -> dict[int, str]:
        errors = np.nan_to_num(self._series.columns[_ROUND_TRIP])
        worst: Highest[int] = Highest(WORST_ROUND_TRIPS, SPACING_FRAMES if self._is_video else 1)
        for number, error in enumerate(errors):
            worst.add(error, number, number)
        return {
            number: f"among the worst round trips, at {errors[number]:.1f} codes of luma" for number in worst.items()
        }

    def _new_flashing(self) -> list[Finding]:
        """Warn of flashing that only the HDR has. Expansion can take a harmless SDR flicker over the limit."""
        before, after = (np.asarray(self._tally.columns.get(name, ())) for name in FLASH_COLUMNS)
        labels = self._series.labels
        seconds = np.multiply(self._tally.times, float(self._sources[0][1].time_base))
        findings = [
            Finding(
                "Flashing", "warn", f"until {labels[last]} the HDR has {RULE}, and the source has not", labels[first]
            )
            for first, last in stretches(after == 1, seconds.tolist())
            if not (before[(seconds >= seconds[first] - 1) & (seconds <= seconds[last] + 1)] == 1).any()
        ]
        if unmeasured := np.isnan(after).sum():
            text = f"not measured in {unmeasured} frames that an earlier run converted with no report; run hdrtv check"
            findings.append(Finding("Flashing", "warn", text))
        return findings

    def _guessed_shots(self, cuts: list[int]) -> tuple[list[Finding], dict[int, str]]:
        """Find the shots that the look mostly guessed, and choose the frames of the least certain ones to show."""
        shares = np.nan_to_num(self._series.columns["guessed_share"])
        labels = self._series.labels
        starts = {*cuts, *(start for start, _ in self._sources)}
        shots = [(shares[a:b].mean(), a, b) for a, b in pairwise(sorted({*starts, len(shares)}))]
        findings = []
        for share, first, stop in shots:
            if share > 0.5:
                until = f", until {labels[stop - 1]}" if self._is_video else ""
                findings.append(Finding("Look", "warn", f"{share:.0%} is a guess{until}", labels[first]))
        worst = sorted(shots, reverse=True)[: MAX_SHOTS_WITH_A_LOOK if self._is_video else MAX_PICTURES_WITH_A_LOOK]
        shown = {(a + b) // 2: f"{share:.0%} is a guess" for share, a, b in worst}
        return findings or [Finding("Look", "pass", "no shot is mostly a guess")], shown

    def _shot(self, number: int, caption: str) -> Shot:
        info = self._sources[bisect_right(self._sources, number, key=lambda each: each[0]) - 1][1]
        start = max(Fraction(0), self._tally.times[number] * info.time_base - info.start_seconds)
        kind = "cpu" if self._model.is_all_stored else None  # A few pictures are not worth a GPU engine.
        way_back = self._converter.down_mapping if _ROUND_TRIP in self._series.columns else None
        panels = compare(self._converter, info, self._timeline, start, ignore, kind, way_back).views
        return Shot(self._series.labels[number], caption, {name: views.jpeg(view) for name, view in panels.items()})
