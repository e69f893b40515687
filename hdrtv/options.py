"""Every option, defined once with its type, default, range and help.

The command line, job files, export recipes and the Python API all come from these tables.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Literal, get_args

from hdrtv.color.spec import HLG_DISPLAY_NITS, PQ_PEAK_NITS, Matrix, Primaries, Transfer
from hdrtv.files.staging import Name
from hdrtv.schema import Spell, Table, key

DEFAULT_CHUNK_SECONDS = 30.0
Preset = Literal[
    "ultrafast", "superfast", "veryfast", "faster", "fast", "medium", "slow", "slower", "veryslow", "placebo"
]
EngineName = Literal["tensorrt", "torch", "cpu"]  # Fastest first.
ModelFiles = tuple[Name, Name | None, Name | None]  # The options model, look and down_lut.
Number = int | float | Fraction | str
_TIME = re.compile(r"(?:(?:([0-9]{1,3}):)?([0-9]{1,4}):)?([0-9]{1,7}(?:\.[0-9]*)?|\.[0-9]+)s?")
_TIMECODE = re.compile(r"[0-9]{1,2}([:;][0-9]{2}){2}[:;][0-9]{2,3}(\.[0-9]{1,2})?|[0-9]{1,2}(\.[0-9]{2}){3}")
TIME_FORMS = "a timecode such as 10:00:01:12; or seconds, MM:SS or HH:MM:SS, with decimals if need be"
BROADCAST = "broadcast"  # The name of the default down-mapping, and of the look that undoes it.
ITU_DOWN_MAPPINGS = ("bt2446a", "bt2446c", "bt2390")  # These take up to 1,000 nits.
LONG_GOP_CODECS = ("hevc", "av1", "h264")
FIELD_CODECS = ("prores", "prores4444", "dnxhr", "ffv1")  # They can hold interlaced frames.
MAX_BITRATE = 800 * 10**6
_BITRATE_FORMS = "from 50k to 800M; a plain number is in Mbit/s"
_SIZES = {"hd": "1920x1080", "uhd": "3840x2160", "720p": "1280x720", "1080p": "1920x1080", "2160p": "3840x2160"}
_LAYOUT_NAMES = {"mono": "mono", "1.0": "mono", "stereo": "stereo", "2.0": "stereo", "5.1": "5.1", "7.1": "7.1"}
_NOT_LIVE = (
    "hdr10plus", "dolby_vision", "loudness", "audio_downmix", "report", "reference", "round_trip", "keep_chunks",
    "chunk_seconds", "start",
)  # fmt: skip
_LOOK_HELP = "A name from hdrtv looks, a look from hdrtv fit, or a .cube from SDR to HDR."
RankedScore = Literal["delta_e_itp", "delta_e_itp_highlights", "ssim", "psnr", "sr_sim", "pu21_psnr", "flicker"]
RANKED_SCORES: tuple[str, ...] = get_args(RankedScore)
MAX_CANDIDATES = 16
MAX_PREVIEWED_LOOKS = 8
MAX_PREVIEWED_FRAMES = 24
_REPLACES_TAG = "Overrule the source's tag."


def parse_seconds(value: Number) -> Fraction | None:
    """Read a time such as 90, "1:30" or "0:01:30.5". Gives None if it is not one."""
    found = _TIME.fullmatch(value.strip().replace(",", ".") if isinstance(value, str) else f"{float(value):f}")
    return 3600 * int(found[1] or 0) + 60 * int(found[2] or 0) + Fraction(found[3]) if found else None


def is_timecode(value: Number) -> bool:
    return isinstance(value, str) and bool(_TIMECODE.fullmatch(value.strip()))


def is_time(value: Number) -> bool:
    return is_timecode(value) or parse_seconds(value) is not None


def parse_bitrate(value: Number) -> int | None:
    """Read a rate such as "25M", "800 kbit/s" or 25, which is in Mbit/s. Gives bits a second, or None."""
    found = re.fullmatch(
        r"([0-9]{1,7}(?:\.[0-9]{1,6})?) ?(?:([km])(?:bps|b/s|bit/s|bit|b)?)?", str(value).strip().lower()
    )
    bits = round(Fraction(found[1]) * (1000 if found[2] == "k" else 10**6)) if found else 0
    return bits if 50_000 <= bits <= MAX_BITRATE else None


def parse_audio_bitrate(value: Number | None) -> int | None:
    """Read a rate such as "192k", or 192, which is in kbit/s. Gives bits a second, or None."""
    found = re.fullmatch(r"([0-9]{1,7}) ?(k(?:bps|b/s|bit/s|bit|b)?)?", str(value).strip().lower())
    bits = int(found[1]) * (1000 if found[2] or int(found[1]) < 8000 else 1) if found else 0
    return bits if 8000 <= bits <= 6_144_000 else None


def parse_layouts(value: str | float) -> list[str]:
    """Read a list such as "5.1, stereo". Gives an empty one if any layout is unknown."""
    names = [_LAYOUT_NAMES.get(each) for each in re.findall(r"[^\s,;+]+", str(value).lower())]
    return list(filter(None, names)) if all(names) else []


def parse_size(value: str) -> tuple[int, int] | None:
    typed = value.strip().lower()
    found = re.fullmatch(r"([0-9]{2,5}) ?[x\u00d7*:] ?([0-9]{2,5})", _SIZES.get(typed, typed))
    width, height = (int(found[1]), int(found[2])) if found else (0, 0)
    return (
        (width, height) if 16 <= min(width, height) <= max(width, height) <= 8192 and not (width | height) & 1 else None
    )


def parse_rate(value: Number) -> Fraction | None:
    """Read a frame rate such as 25, "23.976" or "30000/1001". Gives None if it is not one."""
    text = str(value).strip().replace(",", ".")
    rate = Fraction(text) if re.fullmatch(r"[0-9]{1,7}(\.[0-9]{1,20}|/[1-9][0-9]{0,6})?", text) else Fraction(0)
    if not Fraction(1, 100) <= rate <= 1000:
        return None
    # 23.976, 23.98 and 29.97 are how people write the NTSC rates.
    ntsc = Fraction(round(rate) * 1000, 1001)
    return ntsc if round(rate) in (24, 30, 48, 60, 120) and abs(rate - ntsc) < 0.005 else rate.limit_denominator(1001)


def _track_names(drop: object) -> list[str]:
    return " ".join(map(str, drop if isinstance(drop, list) else [drop])).lower().replace(",", " ").split()


class LutOptions(Table):
    lut_range: Literal["full", "legal", "legal-to-full", "full-to-legal"] | None = key(
        None, "The range of a LUT's signals: full, unless its header says otherwise."
    )
    lut_transfer: Literal["pq", "hlg"] | None = key(None, "The transfer function of a LUT's HDR side: pq by default.")

    @property
    def lut_coding(self) -> tuple[str | None, str | None]:
        return self.lut_range, self.lut_transfer


class _Picture(Table):
    model: Name = key(
        "kunet-fast",
        "kunet-fast, kunet (slow; mends compressed sources), direct, bt2446a, a weights file, or an .onnx.",
    )
    look: Name | None = key(None, _LOOK_HELP, metavar="LOOK")
    peak: float = key(1000.0, "The mastering display's peak, in nits.", within=(100, 10_000))
    white: float = key(203.0, "The level of graphics and of a white frame, in nits.", within=(10, 10_000))
    strength: float = key(1.0, "From 0, the direct mapping, to 1, the whole model.", within=(0, 1))
    midtones: float = key(0.0, "Brighten or darken mid grey by this many stops, from -2 to 2.", within=(-2, 2))
    highlights: float = key(
        0.0, "Raise or lower what is above white, by about this many stops, from -2 to 2.", within=(-2, 2)
    )
    saturation: float = key(1.0, "From 0, which is grey, to 2.", within=(0, 2))
    transfer: Literal["pq", "hlg", "sdr"] = key("pq", "The output's transfer function. sdr makes BT.709 from HDR.")
    gamut: Literal["p3", "bt2020"] | None = key(None, "The display's gamut: p3, unless the source is BT.2020.")
    graphics: Literal["auto", "on", "off"] = key(
        "auto", "Find titles and logos, and hold them at white. auto is on, except under a look."
    )

    @property
    def output_transfer(self) -> Transfer:
        return Transfer.BT1886 if self.transfer == "sdr" else Transfer(self.transfer)

    @property
    def named_down_mapping(self) -> str | None:
        """The down-mapping that `look` chooses for SDR output."""
        name = str(self.look or "none").lower()
        return name if self.transfer == "sdr" and name != "none" else None

    @property
    def has_controls(self) -> bool:
        return (self.midtones, self.highlights, self.saturation) != (0, 0, 1)

    @property
    def files(self) -> list[Name]:
        """The values that may name a file to read."""
        return [self.model, *filter(None, [self.look])]

    def conflicts(self, spell: Spell) -> Iterator[str]:
        yield from super().conflicts(spell)
        if self.white > self.peak:
            yield f"{spell('white')} ({self.white:g} nits) cannot be above {spell('peak')} ({self.peak:g} nits)"
        if self.named_down_mapping not in (None, BROADCAST, *ITU_DOWN_MAPPINGS):
            yield (
                f"with {spell('transfer')} sdr, {spell('look')} is one of {BROADCAST}, {', '.join(ITU_DOWN_MAPPINGS)}, "
                f"not {self.look}; a .cube from HDR to SDR goes in --down-lut"
            )


class PictureOptions(LutOptions, _Picture):
    """How the picture looks. All but `model` and `transfer` may change from frame to frame."""


class OutputOptions(Table):
    codec: Literal["hevc", "av1", "h264", "prores", "prores4444", "dnxhr", "ffv1"] = key(
        "hevc", "The video codec; h264 is for SDR."
    )
    crf: float = key(18.0, "HEVC, AV1 and H.264 quality, 0 to 51. Lower is better.", within=(0, 51))
    bitrate: Number | None = key(
        None, "An average bit rate, in place of --crf.", metavar="RATE", fits=parse_bitrate, wanted=_BITRATE_FORMS
    )
    max_bitrate: Number | None = key(
        None,
        "The highest bit rate of HEVC or H.264, such as 25M.",
        metavar="RATE",
        fits=parse_bitrate,
        wanted=_BITRATE_FORMS,
    )
    keyframe_seconds: float | None = key(None, "Put keyframes exactly this far apart.", within=(0.01, 60))
    hdr10plus: bool = key(False, "Add HDR10+ metadata, measured for each shot.")
    dolby_vision: bool = key(False, "Add Dolby Vision metadata: profile 8.1 on PQ, and 8.4 on HLG.")
    preset: Preset = key("medium", "The encoder's speed.")
    lossless: bool = key(False, "Encode without loss.")
    encoder: Literal["x265", "nvenc"] = key("x265", "The HEVC encoder.")
    encoder_params: str = key("", "More parameters for the encoder.", metavar="A=1:B=2")
    picture_format: Literal["png", "tiff", "exr"] | None = key(None, "What a folder's pictures become.")
    chunk_seconds: float | None = key(
        None, "The length of the chunks that a job resumes from: 30, or 0 for one chunk.", within=(0, 86_400)
    )
    drop: list[str | int] | str | int | None = key(
        None,
        "Leave out audio, subtitles, captions, or a track by its number.",
        metavar="TRACK",
        fits=lambda drop: all(re.fullmatch("audio|subtitles|captions|[0-9]{1,4}", each) for each in _track_names(drop)),
        wanted="audio, subtitles, captions or a track's number",
    )
    keep_location: bool = key(False, "Copy the place where the source was shot, which is otherwise left out.")
    ts_system: Literal["dvb", "atsc"] = key("dvb", "Whose signalling a transport stream has.")
    audio: Literal["copy", "aac", "ac3", "eac3", "opus", "pcm"] = key("copy", "Copy the sound, or encode its mixes.")
    audio_bitrate: Number | None = key(
        None, "Each encoded track's bit rate.", metavar="RATE", fits=parse_audio_bitrate, wanted="from 8k to 6144k"
    )
    audio_layout: str | float | None = key(
        None,
        "The mixes that unlabelled channels make, in order, such as 5.1,stereo.",
        metavar="LAYOUTS",
        fits=parse_layouts,
        wanted="a list of mono, stereo, 5.1 and 7.1, with commas",
    )
    audio_downmix: bool = key(False, "Add a stereo downmix of each surround mix.")
    loudness: float | None = key(None, "Give each mix one gain that takes it to this many LUFS.", within=(-70, -5))

    @property
    def is_live(self) -> bool:
        return False

    @property
    def audio_layouts(self) -> list[str]:
        return parse_layouts(self.audio_layout or "")

    @property
    def counts_seconds(self) -> bool:
        """Whether the encoder must know the frames' real times."""
        return bool(self.bitrate or self.max_bitrate or self.keyframe_seconds)

    @property
    def dropped(self) -> list[str]:
        return [] if self.drop is None else _track_names(self.drop)

    def conflicts(self, spell: Spell) -> Iterator[str]:
        yield from super().conflicts(spell)
        if self.encoder == "nvenc" and self.codec != "hevc":
            yield f"{spell('encoder')} nvenc writes HEVC, not {spell('codec')} {self.codec}"
        if self.lossless and self.codec.startswith(("prores", "dnxhr")):
            name = "DNxHR" if self.codec == "dnxhr" else "ProRes"
            yield f"{name} has no lossless mode; use {spell('codec')} ffv1, or leave out {spell('lossless')}"
        for name in ("bitrate", "max_bitrate", "keyframe_seconds", "hdr10plus"):
            codecs = {"max_bitrate": ("hevc", "h264"), "hdr10plus": ("hevc", "av1")}.get(name, LONG_GOP_CODECS)
            if getattr(self, name) and self.codec not in codecs:
                yield f"{spell(name)} is for {' and '.join(codecs)}, not {spell('codec')} {self.codec}"
            if getattr(self, name) and self.lossless and name.endswith("bitrate"):
                yield f"{spell(name)} cannot go with {spell('lossless')}"
        if self.dolby_vision and self.codec != "hevc":
            yield f"{spell('dolby_vision')} is for hevc, not {spell('codec')} {self.codec}"
        for name in ("audio_bitrate", "audio_downmix", "loudness"):
            if getattr(self, name) and self.audio == "copy":
                yield f"{spell(name)} needs the sound encoded; add {spell('audio')} aac, pcm or another"
        if self.audio_bitrate and self.audio == "pcm":
            yield f"{spell('audio_bitrate')} cannot go with {spell('audio')} pcm"
        if self.max_bitrate and (parse_bitrate(self.bitrate or 0) or 0) > (parse_bitrate(self.max_bitrate) or 0):
            yield f"{spell('bitrate')} is above {spell('max_bitrate')}"


@dataclass(frozen=True)
class Reading:
    """The source options, parsed. Colour values replace the source's tags. `start` is seconds into the file."""

    matrix: Matrix | None = None
    primaries: Primaries | None = None
    transfer: Transfer | None = None
    full_range: bool | None = None
    deinterlace: Literal["auto", "on", "frame", "film", "off"] = "auto"
    size: tuple[int, int] | None = None
    field_order: Literal["tff", "bff"] | None = None
    programme: int | str | None = None
    start: Fraction | None = None
    duration: Fraction | None = None
    timecodes: tuple[str | None, str | None] = (None, None)  # A start and a duration that only the source can explain.
    fps: Fraction | None = None
    salvage: bool = False
    decoder: Literal["auto", "cpu", "nvdec"] = "auto"
    trusts_source: bool = False
    keeps_alpha: bool = False  # Otherwise a picture with transparency is laid over black.
    keeps_fields: bool = False  # Otherwise frames that are only flagged as interlaced can pass for progressive.
    allows_hdr: bool = False
    source_peak: float | None = None  # How bright a PQ source gets, in nits.
    output_peak: float = PQ_PEAK_NITS  # An HDR source that is brighter than this is rolled off.
    for_measuring: bool = False  # Accept HDR, and take untagged pictures of more than 8 bits as PQ BT.2020.

    @property
    def subject(self) -> str:
        """What notices call the file."""
        return "the file" if self.for_measuring else "the source"

    @property
    def is_excerpt(self) -> bool:
        return bool(self.start or self.duration)


class ColorOptions(Table):
    source_matrix: Literal["bt601", "bt709", "smpte240", "bt2020"] | None = key(None, _REPLACES_TAG)
    source_primaries: Literal["bt709", "bt601-625", "bt601-525", "p3-d65", "adobe-rgb", "bt2020"] | None = key(
        None, _REPLACES_TAG
    )
    source_transfer: Literal["bt1886", "srgb", "gamma22", "pq", "hlg"] | None = key(None, _REPLACES_TAG)
    source_range: Literal["limited", "full"] | None = key(None, _REPLACES_TAG)

    @property
    def reading(self) -> Reading:
        return Reading(
            matrix=Matrix(self.source_matrix) if self.source_matrix else None,
            primaries=Primaries(self.source_primaries) if self.source_primaries else None,
            transfer=Transfer(self.source_transfer) if self.source_transfer else None,
            full_range=self.source_range == "full" if self.source_range else None,
        )


class RouteOptions(ColorOptions, PictureOptions):
    """The picture options, with those for sources that are HDR already."""

    allow_hdr: bool = key(False, "Take an HDR source to the output's transfer, without expanding it.")
    source_peak: float | None = key(None, "How bright a PQ source gets, in nits.", within=(100, 10_000))
    down_lut: Name | None = key(None, "Make SDR with this LUT from HDR to SDR.", metavar="CUBE")

    @property
    def model_files(self) -> ModelFiles:
        return self.model, self.look, self.down_lut

    @property
    def files(self) -> list[Name]:
        return [*super().files, *filter(None, [self.down_lut])]

    def highest_nits(self, picture: PictureOptions) -> float:
        """Give the most light that the output can take of an HDR source, under these or a frame's picture options."""
        takes_hlg = self.lut_transfer == "hlg" if self.down_lut else picture.named_down_mapping in ITU_DOWN_MAPPINGS
        if self.transfer == "pq" or picture.peak < HLG_DISPLAY_NITS:
            return picture.peak
        return HLG_DISPLAY_NITS if self.transfer == "hlg" or takes_hlg else PQ_PEAK_NITS

    @property
    def reading(self) -> Reading:
        hdr = replace(super().reading, allows_hdr=self.allow_hdr or self.transfer == "sdr")
        return replace(hdr, source_peak=self.source_peak, output_peak=self.highest_nits(self))

    def conflicts(self, spell: Spell) -> Iterator[str]:
        yield from super().conflicts(spell)
        if self.source_transfer in ("pq", "hlg") and not self.reading.allows_hdr:
            yield f"{spell('source_transfer')} {self.source_transfer} is HDR, so it needs {spell('allow_hdr')}"
        if self.down_lut and self.named_down_mapping:
            yield f"{spell('look')} and {spell('down_lut')} each choose how SDR is made; give one of them"


class SourceOptions(ColorOptions):
    deinterlace: Literal["auto", "on", "frame", "film", "off"] = key(
        "auto", "auto follows the source. on gives a frame for each field, frame for each frame; film undoes pulldown."
    )
    size: str | None = key(
        None,
        "Scale to hd, uhd or WIDTHxHEIGHT, with the shape kept.",
        metavar="SIZE",
        fits=parse_size,
        wanted="hd, uhd, or an even width and height from 16 to 8192, such as 1920x1080",
    )
    field_order: Literal["auto", "tff", "bff"] = key("auto", "Which field comes first: the top or the bottom.")
    programme: int | str | None = key(None, "The number or the name of a programme in a multiplex.", metavar="NUMBER")
    start: Number | None = key(
        None,
        "Where to start: a timecode, seconds or HH:MM:SS.",
        metavar="TIME",
        fits=is_time,
        wanted=TIME_FORMS,
    )
    duration: Number | None = key(
        None,
        "How much to convert.",
        metavar="TIME",
        fits=lambda time: parse_seconds(time) or (is_timecode(time) and re.search("[1-9]", time)),
        wanted=f"more than zero, in {TIME_FORMS}",
    )
    fps: Number | None = key(
        None,
        "The frame rate of numbered pictures.",
        metavar="RATE",
        fits=parse_rate,
        wanted="a rate from 0.01 to 1000, such as 25, 23.976 or 30000/1001",
    )
    salvage: bool = key(False, "Convert what is left of a damaged source, and list the damage.")
    decoder: Literal["auto", "cpu", "nvdec"] = key("auto", "What decodes the source. nvdec keeps frames on the GPU.")
    trust_source: bool = key(False, "With NVDEC, skip the software decode that looks for damage inside frames.")

    @property
    def reading(self) -> Reading:
        start, duration = (None if time is None else parse_seconds(time) for time in (self.start, self.duration))
        first, length = (str(time) if time and is_timecode(time) else None for time in (self.start, self.duration))
        timing = replace(
            super().reading, timecodes=(first, length), start=start, duration=duration, fps=parse_rate(self.fps or 0)
        )
        order = None if self.field_order == "auto" else self.field_order
        fields = replace(timing, deinterlace=self.deinterlace, field_order=order, size=parse_size(self.size or ""))
        decoding = replace(fields, decoder=self.decoder, trusts_source=self.trust_source)
        return replace(decoding, programme=self.programme, salvage=self.salvage)


class EngineOptions(Table):
    engine: Literal["auto", EngineName] = key("auto", "What runs the model.")
    device: str | None = key(
        None, "cpu, cuda or cuda:N.", fits=re.compile(r"cpu|cuda(:[0-9]{1,3})?").fullmatch, wanted="cpu, cuda or cuda:N"
    )
    precision: Literal["fp16", "fp32"] = key("fp16", "The precision of a full-size network on a GPU.")

    @property
    def gpu(self) -> int | None:
        """The GPU's index, if `device` is given as cuda:N."""
        return int(self.device[5:]) if self.device and ":" in self.device else None

    def conflicts(self, spell: Spell) -> Iterator[str]:
        yield from super().conflicts(spell)
        if self.device and self.engine == ("tensorrt" if self.device == "cpu" else "cpu"):
            yield f"{spell('engine')} {self.engine} cannot run on {spell('device')} {self.device}"


class _Threads(Table):
    threads: int | None = key(None, "How many CPU threads each conversion uses.", within=(1, 512))


class _Overwrite(Table):
    overwrite: bool = key(False, "Replace an existing output.")


class ConverterOptions(_Threads, EngineOptions, RouteOptions):
    """The keywords of `hdrtv.Converter`."""


class TrimsOption(Table):
    trims: Name | None = key(None, "Picture options for stretches of the programme.", metavar="FILE.toml")


class FileOptions(TrimsOption, EngineOptions, SourceOptions, OutputOptions, RouteOptions):
    """All that a job file can set for a file. The order of the keys is part of a stored chunk's fingerprint."""

    title: str | None = key(None, "The programme's name in its report: by default, the source's own.")
    keep_chunks: bool = key(False, "Keep the chunks, so that a rerun encodes only those whose trims changed.")
    round_trip: bool = key(False, "Report how far the output's SDR version is from the source.")

    def conflicts(self, spell: Spell) -> Iterator[str]:
        yield from super().conflicts(spell)
        if self.hdr10plus and self.transfer != "pq":
            yield f"{spell('hdr10plus')} is for PQ, not {spell('transfer')} {self.transfer}"
        if self.dolby_vision and self.transfer == "sdr":
            yield f"{spell('dolby_vision')} is for PQ and HLG, not {spell('transfer')} sdr"
        if self.codec == "h264" and self.transfer != "sdr":
            yield f"{spell('codec')} h264 is for {spell('transfer')} sdr; few devices show it as HDR"
        if self.round_trip and self.transfer == "sdr":
            yield f"{spell('round_trip')} is for HDR output, not {spell('transfer')} sdr"
        if self.down_lut and not (self.round_trip or self.transfer == "sdr"):
            yield f"{spell('down_lut')} needs {spell('transfer')} sdr or {spell('round_trip')}"
        if self.decoder == "nvdec" and "cpu" in (self.engine, self.device):
            yield f"{spell('decoder')} nvdec needs an engine on a GPU"

    @property
    def files(self) -> list[Name]:
        return [*super().files, *filter(None, [self.trims])]


class Options(_Overwrite, FileOptions):
    """All that applies to the conversion of one file."""

    @property
    def reading(self) -> Reading:
        return replace(super().reading, keeps_alpha=self.codec == "prores4444", keeps_fields=self.codec in FIELD_CODECS)

    @property
    def may_be_reported(self) -> bool:
        """Whether to measure what only a report needs. A batch writes one for every file."""
        return True

    def uses_gpu(self, engine: str) -> bool:
        """Whether the encoder, or `engine` in place of the option of that name, may use a GPU."""
        return self.encoder == "nvenc" or "cpu" not in (engine, self.device)


class ConvertOptions(Options):
    """The keywords of `hdrtv.convert`."""

    report: list[Name] | Name | None = key(None, "Write a report, as .html, .json or .csv.", metavar="FILE")
    reference: Name | None = key(None, "Audit the output against this ground truth.", metavar="HDR")
    format: Literal["y4m", "ts"] | None = key(None, "What - writes: y4m, or a live transport stream.")

    @property
    def is_live(self) -> bool:
        return self.format == "ts"

    @property
    def reading(self) -> Reading:
        return replace(super().reading, salvage=self.salvage or self.is_live)

    @property
    def may_be_reported(self) -> bool:
        return bool(self.has_report or self.keep_chunks)

    @property
    def has_report(self) -> bool:
        return bool(self.report or self.reference or self.round_trip)

    def conflicts(self, spell: Spell) -> Iterator[str]:
        yield from super().conflicts(spell)
        for name in (each for each in _NOT_LIVE if self.is_live and getattr(self, each)):
            yield f"{spell(name)} needs the whole programme, which the live {spell('format')} ts cannot wait for"
        if self.is_live and self.codec not in ("hevc", "h264"):
            yield f"{spell('format')} ts holds hevc or h264, not {spell('codec')} {self.codec}"
        if self.reference and self.transfer == "sdr":
            yield f"{spell('reference')} audits HDR, not {spell('transfer')} sdr"


class SheetOptions(_Overwrite):
    frames: int = key(4, "How many frames to show.", within=(1, MAX_PREVIEWED_FRAMES))
    at: list[Number] | Number | None = key(
        None,
        "Show the frame at this timecode or time. It may be repeated.",
        metavar="TIME",
        fits=lambda at: (
            0 < len(at) <= MAX_PREVIEWED_FRAMES and all(map(is_time, at)) if isinstance(at, list) else is_time(at)
        ),
        wanted=f"up to {MAX_PREVIEWED_FRAMES} times, each {TIME_FORMS}",
    )


class SeveralLooks(Table):
    look: list[Name] | Name | None = key(
        None,
        f"{_LOOK_HELP} Repeat it to compare several; none is the plain model.",
        metavar="LOOK",
        fits=lambda looks: not isinstance(looks, list) or len(looks) <= MAX_PREVIEWED_LOOKS,
        wanted=f"at most {MAX_PREVIEWED_LOOKS} looks",
    )


class PreviewOptions(SheetOptions, Options):
    """The keywords of `hdrtv.preview`. It takes all those of a conversion, so that one set can be passed to both."""


class CutsOption(Table):
    edl: Name | None = key(None, "Take the cuts from this CMX 3600 edit decision list.", metavar="FILE")


class ShotFiles(_Overwrite):
    csv: Name | None = key(None, "Also write the shots as a table.", metavar="FILE")
    write_edl: Name | None = key(None, "Also write them as a CMX 3600 edit decision list.", metavar="FILE")


class ShotsOptions(ShotFiles, CutsOption, Options):
    """The keywords of `hdrtv.find_shots`."""


class PageOptions(Table):
    port: int = key(0, "The port to listen on. By default, any that is free.", within=(0, 65535))
    no_browser: bool = key(False, "Only print the page's address.")


class ReviewOptions(PageOptions, CutsOption, Options):
    """The options of `hdrtv review`."""

    def conflicts(self, spell: Spell) -> Iterator[str]:
        yield from super().conflicts(spell)
        if self.start or self.duration:
            yield f"review shows the whole programme, so leave out {spell('start')} and {spell('duration')}"
        if self.reading.allows_hdr:
            yield "review shows how SDR is expanded; for an HDR source or SDR output, use hdrtv preview"


class _Rendering(Table):
    down_lut: Name | None = key(None, "Invert this LUT from HDR to SDR.", metavar="CUBE")
    sdr_lut: Name | None = key(None, "The SDR one of two LUTs that take the same input.", metavar="CUBE")
    hdr_lut: Name | None = key(None, "The HDR one.", metavar="CUBE")
    ocio: Name | None = key(None, "An OpenColorIO config, or a name such as ocio://default.", metavar="CONFIG")
    sdr_view: str | None = key(None, "Its SDR view.", metavar="DISPLAY/VIEW")
    hdr_view: str | None = key(None, "Its HDR view.", metavar="DISPLAY/VIEW")


class RenderingOptions(_Overwrite, LutOptions, _Rendering):
    """The keywords of `hdrtv.fit_rendering`."""

    def conflicts(self, spell: Spell) -> Iterator[str]:
        ways = (["down_lut"], ["sdr_lut", "hdr_lut"], ["ocio", "sdr_view", "hdr_view"])
        if [name for name, value in self.part(_Rendering).items() if value] not in ways:
            yield "give " + "; or ".join(" and ".join(map(spell, way)) for way in ways)


class RunOptions(_Threads):
    """The keywords that `hdrtv.run_batch` adds to `Options`."""

    dry_run: bool = key(False, "Show the plan, name collisions and a disk estimate.")
    name: str | None = key(None, "Each output's name, such as {folder}/{stem}_hdr10.{ext}.")
    references: Name | None = key(None, "Audit against the files of the same names in here.", metavar="FOLDER")
    check: bool = key(False, "Run hdrtv check on each output.")
    watch: bool = key(False, "Keep running, and convert files as they arrive.")
    settle: float = key(10.0, "How many seconds an arriving file must stay unchanged.", within=(0, 86_400))
    workers: int | None = key(None, "How many processes to run on this machine.", within=(1, 512))
    scheduler: str | None = key(None, "Run on this Dask cluster.", metavar="ADDRESS")
    tls_ca: Name | None = key(None, "The authority's certificate, for a tls:// scheduler.", metavar="PEM")
    tls_cert: Name | None = key(None, "This machine's certificate.", metavar="PEM")
    tls_key: Name | None = key(None, "This machine's private key.", metavar="PEM")


class Thresholds(Table):
    """Limits on the mean scores of an audit."""

    max_delta_e: float | None = key(None, "Fail if Delta E ITP is above this.")
    max_delta_e_p99: float | None = key(None, "Fail if its 99th percentile is above this.")
    max_delta_e_highlights: float | None = key(None, "Fail if it is above this in highlights.")
    max_flicker: float | None = key(None, "Fail if flicker is above this.")
    min_ssim: float | None = key(None, "Fail if SSIM is below this.")
    min_psnr: float | None = key(None, "Fail if PSNR is below this.")
    min_sr_sim: float | None = key(None, "Fail if SR-SIM is below this.")


class _Pairing(Table):
    match_exposure: bool = key(False, "Scale each frame to the reference's mid-tones.")
    align: bool = key(False, "Find and undo a difference of frame offset, size, bars, crop or transfer.")
    offset: int | None = key(None, "How many frames a conversion runs behind REFERENCE.")
    every: int = key(1, "Score every Nth frame or picture.", within=(1, 10**9), metavar="N", wanted="at least 1")


class ScoringOptions(_Pairing, Thresholds):
    """All that a job file can set for an audit."""


class Measuring(_Pairing):
    """How `audit` and `compare` score a conversion."""

    source: Name | None = key(None, "The SDR source, from which to pick mid-tones and highlights.", metavar="SDR")
    read_as: Literal["pq", "hlg"] | None = key(None, "Overrule the HDR files' transfer tags.")
    cvvdp: bool = key(False, "Add ColorVideoVDP, which needs the cvvdp extra.")


class AuditOptions(Measuring, Thresholds):
    """The keywords of `hdrtv.audit`."""


class CompareOptions(Measuring):
    """The keywords of `hdrtv.compare`."""

    model: list[Name] | Name | None = key(None, "Add this model's conversion of --source. Repeat it.", metavar="MODEL")
    look: list[Name] | Name | None = key(None, "Add the conversion under this look. Repeat it.", metavar="LOOK")
    rank_by: RankedScore = key("delta_e_itp", "The score to rank by.")

    @property
    def conversions(self) -> list[tuple[str, Name]]:
        """The option and the value of each candidate that hdrtv makes itself."""
        given = {"model": self.model, "look": self.look}
        lists = {name: value if isinstance(value, list) else [value] for name, value in given.items() if value}
        return [(name, value) for name, values in lists.items() for value in values]

    def conflicts(self, spell: Spell) -> Iterator[str]:
        if self.conversions and not self.source:
            yield f"{spell(self.conversions[0][0])} needs {spell('source')}, the SDR to convert"
