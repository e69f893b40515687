"""`hdrtv.Converter`: SDR frames in, HDR frames and their light levels out. Every command converts through it."""

import ctypes
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from fractions import Fraction
from functools import cache, partial
from typing import Any, Concatenate, ParamSpec, Self

import numpy as np

from hdrtv.analysis.grading import Changes, Graded, Grading, Layer
from hdrtv.analysis.measures import Needs
from hdrtv.color.hdr10 import MasteringDisplay
from hdrtv.color.spec import PQ_PEAK_NITS, ColorSpec, Primaries, Transfer
from hdrtv.color.transfer import REFERENCE_WHITE_NITS
from hdrtv.color.ycbcr import rgb_to_codes
from hdrtv.engines.baking import bake
from hdrtv.engines.base import Engine, Memory, Pending, Task
from hdrtv.engines.model import Model
from hdrtv.engines.select import open_engine
from hdrtv.errors import SettingError
from hdrtv.frames import FrameBatch, FrameFormat, output_picture_format
from hdrtv.kinds.catalog import check_controls, load_model, load_unexpanded, model_digest
from hdrtv.looks.down import DownMapping
from hdrtv.media.read.in_memory import FrameUnpacker, with_times
from hdrtv.media.read.peak import peak_beyond
from hdrtv.models.controls import Controls
from hdrtv.models.table import FINE_NODES, Baked, Grade, mixed
from hdrtv.notices import Notice, NoticeKind, Notices, Notify, log
from hdrtv.options import ConverterOptions, PictureOptions
from hdrtv.schema import as_flag

AS_DIRECT = {"strength": 0.0, "midtones": 0.0, "highlights": 0.0, "saturation": 1.0}
_FIXED_OPTIONS = {"model", "transfer"}
_ONLY_FOR_EXPANDING = ("model", "white", "strength", "graphics")
_ALSO_FOR_MAKING_SDR = ("look", "midtones", "highlights", "saturation")
_Keywords = ParamSpec("_Keywords")


def _typed_like(
    table: Callable[_Keywords, object],
) -> Callable[[Callable[..., None]], Callable[Concatenate["Converter", _Keywords], None]]:
    """Tell type checkers and editors that a method takes the keys of a table of options as its keywords."""
    return lambda method: method


@dataclass(frozen=True, eq=False)
class ConvertedFrame:
    """One result of `Converter.stream`. The levels are of max(R, G, B), and are None for SDR."""

    rgb: np.ndarray  # (H, W, 3) float32 R'G'B', from 0 to 1, or to 1.09 with super-whites.
    peak_nits: float | None  # MaxCLL is the highest of these over a programme.
    average_nits: float | None  # MaxFALL is the highest of these, if the frames have no black bars.
    pts: int | None  # The timestamp of the PyAV frame that this came from.


class Converter:
    """Converts SDR pictures in memory to HDR. Its keywords are the picture, colour and engine options of `convert`.

    It keeps its model and its engine between calls. Use one for each thread.

    >>> with Converter(model="direct") as converter:
    ...     pq = converter.convert(np.full((4, 6, 3), 255, np.uint8))
    >>> pq.shape, round(float(pq.max()), 3)  # White is at 203 nits.
    ((4, 6, 3), 0.581)
    """

    @_typed_like(ConverterOptions)
    def __init__(self, **options: Any) -> None:
        self.options = ConverterOptions.checked(options)
        self._picture = PictureOptions.checked(self.options.part(PictureOptions))
        self.digest = model_digest(*self.options.model_files)
        self._models: dict[bool, Model] = {}  # Those of the programme's own look, by whether the source is HDR.
        self.model = self._model_for(self._picture, is_hdr=False)
        self.notices = Notices()
        self.notices.add(*_model_notices(self.model, self.options.peak))
        if self.options.down_lut:
            self.notices.add(*self.down_mapping.notices)
        check_controls(self.model, self._picture.has_controls)
        self._unpacker = FrameUnpacker(self.options.reading, self.notices.add)
        self._engines: dict[bool, Engine] = {}  # One for video and one for stills, so that neither evicts the other.
        self._process = os.getpid()
        self._last_graded: tuple[object, Graded] | None = None

    def convert(self, rgb: object, **changes: Any) -> np.ndarray:
        """Convert one picture (H, W, 3) of uint8, uint16, or floats in 0..1, to float32 PQ BT.2020 R'G'B'.

        Keywords change the picture options for this call alone, as in `converter.convert(rgb, strength=0.5)`.
        """
        return self._convert_frame(rgb, changes or None, None).rgb

    def stream(
        self, frames: Iterable[object], grade: Callable[[int], Changes | None] | None = None
    ) -> Iterator[ConvertedFrame]:
        """Convert a video's frames in order. Each is an array or a PyAV frame. Earlier ones steady the picture.

        `grade` is called with each frame's number, from 0, and may give other picture options for that frame.

        >>> white = np.ones((4, 6, 3))
        >>> fade = Converter(model="direct").stream([white] * 2, lambda number: {"white": 200 - 100 * number})
        >>> [round(frame.peak_nits) for frame in fade]
        [200, 100]
        """
        if not (isinstance(frames, Iterable) and (grade is None or callable(grade))):
            raise SettingError("stream takes an iterable of frames, and as grade a function of the frame's number")
        memory = Memory()
        return (
            self._convert_frame(frame, grade(number) if grade else None, memory, seconds)
            for number, (frame, seconds) in enumerate(with_times(frames))
        )

    def close(self) -> None:
        """Free the engines. They are opened again if the converter is used afterwards."""
        self._leave_inherited_engines()
        while self._engines:
            self._engines.popitem()[1].close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    # The methods from here on work on integer planes. They are for hdrtv's own commands, and are not public.

    def model_of(self, source: ColorSpec) -> Model:
        """Give the model that converts a source of this colour, which is not `model` if it is HDR."""
        return self._model_for(self._picture, is_hdr=True) if source.is_hdr else self.model

    @property
    def down_mapping(self) -> DownMapping:
        mapping = self._model_for(self._picture, is_hdr=True).down_mapping
        assert mapping
        return mapping

    def way_back(self, engine: Engine) -> DownMapping | None:
        """Give the mapping to measure an engine's round trip with, if that is wanted and it expands SDR."""
        return self.down_mapping if engine.task.needs.round_trip and engine.task.model.expands else None

    def open(
        self,
        source: FrameFormat,
        output: FrameFormat,
        notify: Notify,
        *,
        needs: Needs = Needs(),  # noqa: B008
        stills: bool = False,
        kind: str | None = None,
        frames_expected: int | None = None,
    ) -> Engine:
        """Give an engine for these formats, reusing the last if it fits. `kind` replaces the option `engine`."""
        options = self.options
        kind = kind or self.options.engine
        model = self.model_of(source.color)
        for notice in () if model.expands else self._unexpanded_notices(source.color):
            notify(notice)
        if kind == "auto" and options.device is None and stills and model.is_all_stored:
            kind = "cpu"  # It finishes a picture long before a GPU engine could be built for its size.
        padded = replace(source, width=output.width, height=output.height)
        task = Task(model, padded, output, options.threads, needs)
        self._leave_inherited_engines()
        last = self._engines.get(stills)
        if last and last.task == task and kind in ("auto", last.kind) and not last.interrupted:
            return last
        if last:
            self._engines.pop(stills).close()
        engine = open_engine(kind, options.device, options.precision == "fp16", task, notify)
        self._engines[stills] = engine
        if not last and (seconds := engine.slow_frame_seconds()):
            total = timedelta(seconds=round(seconds * (frames_expected or 0)))
            in_all = f", so about {total} in all" if frames_expected else ""
            log.warning(f"{model.name} takes about {seconds:.1f} s a frame on this CPU{in_all}")
        return engine

    def _unexpanded_notices(self, source: ColorSpec) -> Iterator[Notice]:
        """Name the picture options that were given, but do not apply to a source that is not expanded."""
        to_sdr = self.options.transfer == "sdr"
        if to_sdr and not source.is_hdr:
            yield Notice(NoticeKind.INFO, "the source is SDR already, so it is only brought to BT.709")
        unused = _ONLY_FOR_EXPANDING + (() if to_sdr and source.is_hdr else _ALSO_FOR_MAKING_SDR)
        usual = PictureOptions()
        if names := [as_flag(name) for name in unused if getattr(self._picture, name) != getattr(usual, name)]:
            yield Notice(NoticeKind.INFO, f"{source.transfer.label} is not expanded, so it ignores {', '.join(names)}")

    def _leave_inherited_engines(self) -> None:
        """Abandon the engines that a forked child inherits from its parent.

        The child has none of the parent's threads, so using or freeing an engine would wait for them for ever.
        """
        if self._process != os.getpid():
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._engines))
            self._engines = {}
            self._process = os.getpid()

    def begin(self, engine: Engine, batch: FrameBatch, memory: Memory, gradings: Sequence[Grading] = ()) -> Pending:
        """Start on consecutive frames, each with its own grading if there are any. Calling the result finishes them."""
        # The display follows the colour that the engine was opened for, so it stays the same if the tags change later.
        color = batch.format.color
        primaries = engine.task.source.color.primaries
        grades = [self.graded(each, color, primaries) for each in gradings or [Grading()] * len(batch.frames)]
        return engine.begin(batch, grades, memory)

    def graded(self, grading: Grading, color: ColorSpec, first_primaries: Primaries) -> Graded:
        """Bake a frame's grading. Frames graded alike get the same object, so that an engine uploads tables once."""

        def table(overruling: Changes) -> Baked:
            parts = []
            for changes, share in grading.mixture():
                picture = self._picture_with({**changes, **overruling} or None)
                parts.append((self._bake(picture, color, first_primaries, bool(grading.protect)), share))
            return mixed(parts)

        # A grade function may give the same dict again with other values, so the key holds copies.
        key = (
            [each._replace(changes=dict(each.changes)) for each in grading.layers],
            grading.protect,
            color,
            first_primaries,
        )
        if self._last_graded is None or self._last_graded[0] != key:
            look = self._model_for(self._picture_with(grading.mixture()[0][0] or None), color.is_hdr).look
            for_line_up = cache(partial(table, {} if look and look.is_exact else AS_DIRECT))
            self._last_graded = key, Graded(table({}), for_line_up, grading.protect)
        return self._last_graded[1]

    def table_for(self, source: ColorSpec, **changes: object) -> Baked:
        return self._bake(self._picture_with(changes or None), source, source.primaries)

    def display_for(self, source: ColorSpec, gradings: Iterable[Grading] = ()) -> MasteringDisplay:
        """Choose a mastering display that holds the programme's own picture, and that of each of these gradings."""
        displays = [grade.display for grade in self._grades(source, gradings)]
        primaries = (
            Primaries.BT2020 if any(each.primaries is Primaries.BT2020 for each in displays) else Primaries.P3_D65
        )
        return MasteringDisplay(primaries, max(each.peak_nits for each in displays))

    def needs_for(self, gradings: Sequence[Grading]) -> Needs:
        """What a programme that has these gradings beside its own asks of an engine."""
        finds_graphics = any(grade.finds_graphics for grade in self._grades(ColorSpec(), gradings))
        protects = any(each.protect for each in gradings)
        return Needs("always" if finds_graphics else "never", protects, source_grid=self.model.look is not None)

    def _grades(self, source: ColorSpec, gradings: Iterable[Grading]) -> Iterator[Grade]:
        for picture in {self._picture, *(self._picture_with(each.mixture()[0][0]) for each in gradings)}:
            yield self._grade(picture, source, source.primaries)

    def interrupt(self) -> None:
        """Make the engines give up their work soon, with an error. It may be called from any thread."""
        for engine in list(self._engines.values()):
            engine.interrupt()

    def _convert_frame(
        self, frame: object, changes: Changes | None, memory: Memory | None, seconds: Fraction = Fraction(0)
    ) -> ConvertedFrame:
        batch = self._unpacker.unpack(frame, seconds)
        width = batch.format.width
        height = batch.format.height
        transfer = self.options.output_transfer
        model = self.model_of(batch.format.color)
        has_super_whites = transfer is not Transfer.PQ and model.nodes == FINE_NODES
        output = output_picture_format(width, height, transfer, full_range=not has_super_whites)
        engine = self.open(batch.format, output, self.notices.add, stills=memory is None)
        self._picture_with(changes)
        memory = memory or Memory()
        batch = self._with_peak(batch, memory)
        _, converted, [measures] = self.begin(engine, batch, memory, [Grading((Layer(changes or {}),))])()
        light = measures.light
        span, _, _, black = rgb_to_codes(output.color, output.bits)[0].astype(np.float32)
        rgb = (np.stack(converted.frames[0].planes, -1) - black) / span
        levels = (light.peak_nits, light.sum_nits / (width * height)) if transfer.is_hdr else (None, None)
        return ConvertedFrame(rgb, levels[0], levels[1], getattr(frame, "pts", None))

    def _with_peak(self, batch: FrameBatch, memory: Memory) -> FrameBatch:
        """Give a PQ frame of no stated peak the highest so far, since later frames cannot be seen."""
        color = batch.format.color
        limit = self.options.reading.output_peak
        if color.transfer is not Transfer.PQ or color.peak_nits or limit >= PQ_PEAK_NITS:
            return batch
        memory.source_peak = peak_beyond(batch.frames[0].planes, batch.format, max(limit, memory.source_peak))
        return replace(batch, format=replace(batch.format, color=replace(color, peak_nits=memory.source_peak)))

    def _picture_with(self, changes: Changes | None) -> PictureOptions:
        if changes is None:
            return self._picture
        if not isinstance(changes, Mapping):
            raise SettingError(f"a frame's grade must be a dict of picture options, or None, not {changes!r}")
        if fixed := _FIXED_OPTIONS & changes.keys():
            raise SettingError(f"{min(fixed)} cannot change from frame to frame; make another Converter")
        return PictureOptions.checked({**dict(self._picture), **changes})

    def _model_for(self, picture: PictureOptions, is_hdr: bool) -> Model:
        is_programmes = (picture.look, picture.lut_coding) == (self.options.look, self.options.lut_coding)
        if is_programmes and is_hdr in self._models:
            return self._models[is_hdr]
        if is_hdr or picture.transfer == "sdr":
            model = load_unexpanded(picture.named_down_mapping, self.options.down_lut, self.options.lut_coding)
        else:
            model = load_model(picture.model, picture.look, picture.lut_coding)
        return self._models.setdefault(is_hdr, model) if is_programmes else model

    def _bake(
        self, picture: PictureOptions, source: ColorSpec, first_primaries: Primaries, protects: bool = False
    ) -> Baked:
        grade = self._grade(picture, source, first_primaries, protects)
        return bake(self._model_for(picture, source.is_hdr), source, grade)

    def _grade(
        self, picture: PictureOptions, source: ColorSpec, first_primaries: Primaries, protects: bool = False
    ) -> Grade:
        model = self._model_for(picture, source.is_hdr)
        check_controls(model, picture.has_controls)
        wide = first_primaries is Primaries.BT2020 or bool(model.look and model.look.facts.get("beyond_p3"))
        wide = picture.gamut == "bt2020" if picture.gamut else wide
        peak = picture.peak if model.expands else self.options.highest_nits(picture)
        display = MasteringDisplay(Primaries.BT2020 if wide else Primaries.P3_D65, peak)
        white = min(REFERENCE_WHITE_NITS, picture.peak) if model.sets_own_levels else picture.white
        finds = picture.graphics == "on" or (picture.graphics == "auto" and not model.look)
        controls = Controls(picture.midtones, picture.highlights, picture.saturation)
        nodes = self.model_of(source).nodes
        return Grade(display, white, picture.strength, picture.output_transfer, finds, controls, protects, nodes)


def _model_notices(model: Model, peak_nits: float) -> Iterator[Notice]:
    yield from model.look.notices if model.look else ()
    if model.sets_own_levels or model.look:
        is_exact = model.look and model.look.is_exact
        followers = "only --graphics on follows" if is_exact else "only colour bars and --graphics on follow"
        who, white = ("the look", followers) if model.look else (model.name, "it ignores")
        yield Notice(NoticeKind.INFO, f"{who} sets its own levels: {white} --white, and it is limited to the display")
    if model.look and (reach := model.look.facts.get("peak_nits", 0)) > 1.1 * peak_nits:
        yield Notice(NoticeKind.CHANGED, f"the look reaches {reach:.0f} nits; raise --peak to keep its highlights")
