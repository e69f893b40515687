"""Scoring conversions against their reference, title by title, in one pass for them all."""

import math
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import groupby, takewhile
from typing import NamedTuple

import numpy as np

from hdrtv.errors import InputError
from hdrtv.media.container import is_video
from hdrtv.metrics.mapping import MappingTest
from hdrtv.metrics.motion import OffsetWatch, coarse, flicker
from hdrtv.metrics.psnr import linear_psnr, psnr_mu
from hdrtv.metrics.scores import BINS, CONVENTIONS, FrameScores, Scores, percentile_99, score_frames
from hdrtv.metrics.signal import Signal, brightened, matching_gain
from hdrtv.metrics.vdp import quality_in_jod, require_vdp
from hdrtv.notices import Notice, Notices, Notify, OnProgress, Progress
from hdrtv.options import Measuring
from hdrtv.qc.footage import Footage
from hdrtv.qc.pairing import Moment, Pair, Pairing, line_up, moments, refuse_offset
from hdrtv.qc.titles import Title
from hdrtv.reports.report import Highest, Series
from hdrtv.threads import in_order, in_thread

SHOWN_FRAMES = 4

MoreCandidates = Callable[[Title, Footage, Notify], Iterable[Footage]]  # It is given the title's opened reference.


class NotableFrame(NamedTuple):
    """A frame that is worth looking at, with each candidate's pair and scores."""

    weight: float
    at: str
    pairs: dict[int, Pair]
    scores: dict[int, Scores]


@dataclass
class Scored:
    """One candidate's scores, on one title or on several."""

    series: Series = field(default_factory=Series)
    errors: np.ndarray = field(default_factory=lambda: np.zeros(BINS, np.int64))  # The histogram of Delta E ITP.

    def summary(self) -> Scores:
        means = {name: self.series.mean(name) for name in CONVENTIONS if name in self.series.columns}
        return means | {"delta_e_itp_p99": percentile_99(self.errors)}


@dataclass
class TitleResult:
    """What became of a title. It has an `error`, or for each candidate its scores and any alignment."""

    title: Title
    error: InputError | None = None
    is_video: bool = False
    scored: list[Scored] = field(default_factory=list)
    pairings: list[Pairing] = field(default_factory=list)
    outlines: bytearray = field(default_factory=bytearray)  # Of the reference's frames, if shots are wanted.


class _Step(NamedTuple):
    """A moment of a title, or with None its start or its failure."""

    result: TitleResult
    moment: Moment | None


class Scoring:
    """One run over some titles. `totals` grow as `results` are yielded. A title that fails counts for no candidate."""

    def __init__(
        self, titles: Sequence[Title], options: Measuring, more: MoreCandidates | None = None, with_shots: bool = False
    ) -> None:
        if options.cvvdp:
            require_vdp()
        is_pictures = all(title.is_in_a_folder and not is_video(title.reference) for title in titles)
        self._title_step = options.every if is_pictures else 1
        self._titles = titles[:: self._title_step]
        self._options = options
        self._more = more
        self._with_shots = with_shots
        self._frames_before = 0
        self._frames_done = 0
        self.notices = Notices()
        self.totals: list[Scored] = []
        self.mapping = MappingTest()  # Of the first candidate.
        self.shown: list[NotableFrame] = []

    def results(self, on_progress: OnProgress) -> Iterator[TitleResult]:
        """Yield each title's result. If not one can be scored, the first one's error is raised."""
        errors = []
        with in_thread(self._steps(), "decode") as steps:
            scored = in_order(self._score, steps)
            for number, (_, group) in enumerate(groupby(scored, lambda each: id(each[0].result))):
                result = next(group)[0].result
                try:
                    self._gather(result, group, len(self._titles) - number, on_progress)
                except InputError as error:
                    result.error = error
                if result.error:
                    errors.append(result.error)
                if len(errors) == len(self._titles):
                    raise errors[0]
                yield result

    def _steps(self) -> Generator[_Step, None, None]:
        for title in self._titles:
            result = TitleResult(title, title.lack)
            try:
                result.pairings = [] if title.lack else self._pairings(title)
            except InputError as error:
                result.error = error
            yield _Step(result, None)
            try:
                yield from self._moments_of(result)
            except InputError as error:
                result.error = error

    def _moments_of(self, result: TitleResult) -> Iterator[_Step]:
        """Yield the moments that have pairs to score, until the title fails, which another thread may find."""
        if not result.pairings:
            return
        with closing(moments(result.pairings, self._options.every)) as found:
            for moment in takewhile(lambda _: not result.error, found):
                if self._with_shots and moment.reference.outline:
                    result.outlines += moment.reference.outline()
                if moment.pairs:
                    yield _Step(result, moment)

    def _pairings(self, title: Title) -> list[Pairing]:
        def notify(notice: Notice) -> None:
            is_own = title.is_in_a_folder and (is_video(title.reference) or self._options.align)
            is_named = not is_own or f"{title.reference.stem}.".lower() in notice.detail.lower()
            self.notices.add(notice if is_named else Notice(notice.kind, f"{title.name}: {notice.detail}"))

        options = self._options
        candidates = [Footage(path, notify, options.read_as) for path in title.converted]
        reference = Footage(title.reference, notify, options.read_as)
        source = Footage(title.source, notify, sdr=True) if title.source else None
        if title.is_in_a_folder or len({each.name for each in (reference, *candidates)}) <= len(candidates):
            for footage in reference, *candidates:
                footage.name = f"{footage.path.resolve().parent.name}/{footage.name}"
        candidates += self._more(title, reference, notify) if self._more else ()
        return [line_up(each, reference, source, options, notify) for each in candidates]

    def _score(self, step: _Step) -> dict[int, tuple[FrameScores, np.ndarray | None]]:
        """Score a moment's pairs. With each comes `coarse` of its previous frames, if they are not scored."""
        pairs = step.moment.pairs if step.moment else {}
        groups: dict[tuple[int, int], list[int]] = {}
        for index, pair in pairs.items():
            groups.setdefault((id(pair.reference), id(pair.source)), []).append(index)
        found = {}
        for indices in groups.values():
            first = pairs[indices[0]]
            signals = [pairs[index].converted.signal for index in indices]
            scored = score_frames(signals, first.reference.signal, first.sdr, self._options.match_exposure)
            for index, frame in zip(indices, scored, strict=True):
                frame.scores.update(_linear_scores(pairs[index], frame.scores.get("exposure_gain") or 1))
                previous = [coarse(each.signal.whole()) for each in pairs[index].previous or ()]
                found[index] = frame, np.array(previous) if previous else None
        return found

    def _gather(
        self,
        result: TitleResult,
        steps: Iterable[tuple[_Step, dict[int, tuple[FrameScores, np.ndarray | None]]]],
        titles_left: int,
        on_progress: OnProgress,
    ) -> None:
        if not result.pairings:
            return
        reference = result.pairings[0].reference.footage
        count = max(each.frames for each in result.pairings)
        expected = self._frames_done + titles_left * math.ceil(count / self._options.every)
        result.is_video = not reference.is_still
        result.scored = [Scored() for _ in result.pairings]
        watches = {index: OffsetWatch() for index, each in enumerate(result.pairings) if each.is_watched}
        highest: Highest[NotableFrame] = Highest(SHOWN_FRAMES, min(max(1, round(reference.rate)), 1 + count // 10))
        last_cells: dict[int, np.ndarray] = {}
        for (_, moment), found in steps:
            assert moment
            for index, ((scores, errors, samples, cells), previous) in found.items():
                pair = moment.pairs[index]
                before = last_cells.get(index) if previous is None else previous
                if before is not None:
                    scores["flicker"] = flicker(*(cells - before))
                last_cells[index] = cells
                result.scored[index].series.add(pair.number, pair.converted.label, scores)
                result.scored[index].errors += errors
                if index == 0:
                    self.mapping.add(samples)
                if index in watches and watches[index].has_enough(*cells):
                    refuse_offset(result.pairings[index].converted.footage, reference, watches.pop(index).offset())
            shown = _shown(moment, {index: frame.scores for index, (frame, _) in found.items()}, len(result.pairings))
            highest.add(shown.weight, moment.number, shown)
            self._frames_done += 1
            on_progress(Progress(self._frames_done, expected))
        if result.error:
            return
        for index, watch in watches.items():
            refuse_offset(result.pairings[index].converted.footage, reference, watch.offset())
        if self._options.cvvdp:
            for pairing, scored in zip(result.pairings, result.scored, strict=True):
                scored.series.fill("cvvdp", _quality_in_jod(pairing, self._options.match_exposure))
        self._add_to_totals(result, highest.items())

    def _add_to_totals(self, result: TitleResult, shown: list[NotableFrame]) -> None:
        prefix = result.title.label_prefix
        self.totals = self.totals or [Scored() for _ in result.scored]
        for total, own in zip(self.totals, result.scored, strict=True):
            total.series.extend(own.series, self._frames_before, prefix)
            total.errors += own.errors
        self._frames_before += max(each.converted.footage.count for each in result.pairings) * self._title_step
        shown = [*self.shown, *(each._replace(at=prefix + each.at) for each in shown)]
        self.shown = sorted(shown, key=lambda each: -each.weight)[:SHOWN_FRAMES]


def _shown(moment: Moment, scores: dict[int, Scores], candidates: int) -> NotableFrame:
    """A lone candidate's worst frames are shown, and those where several differ most."""
    errors = [each["delta_e_itp"] or 0 for each in scores.values()]
    if candidates == 1:
        return NotableFrame(errors[0], moment.pairs[0].converted.label, moment.pairs, scores)
    return NotableFrame(max(errors) - min(errors), moment.reference.label, moment.pairs, scores)


def _linear_scores(pair: Pair, gain: float) -> Scores:
    if pair.converted.linear is None or pair.reference.linear is None:
        return {}
    linear = pair.converted.linear * gain, pair.reference.linear
    return {"psnr_linear": linear_psnr(*linear), "psnr_mu": psnr_mu(*linear)}


def _quality_in_jod(pairing: Pairing, match_exposure: bool) -> float:
    """Read a title again for ColorVideoVDP, which needs every frame in order, and is far slower than decoding."""

    def signals(pair: Pair) -> tuple[Signal, Signal]:
        own = pair.converted.signal
        reference = pair.reference.signal
        if match_exposure:
            own = Signal.of(brightened(own.whole(), matching_gain(own, reference, pair.sdr)))
        return own, reference

    footage = pairing.reference.footage
    with closing(moments([pairing], 1)) as found:
        pairs = (signals(moment.pairs[0]) for moment in found)
        return quality_in_jod(pairs, (pairing.reference.area or footage.area).size, pairing.frames, float(footage.rate))
