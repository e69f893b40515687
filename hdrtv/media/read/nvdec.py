"""Choosing NVDEC for a source, and opening it. No part of this has run on a GPU."""

from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import av
import numpy as np
from av.codec.hwaccel import HWAccel
from av.container import InputContainer

from hdrtv.errors import EngineError, InputError
from hdrtv.frames import FrameFormat, Gpu
from hdrtv.media.container import INDEXED, family, open_input
from hdrtv.media.pixels import is_on_gpu, planar_format, planes_of
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.read.orientation import Orientation
from hdrtv.media.read.samples import some_frames
from hdrtv.media.read.scan import Scan
from hdrtv.media.tags import ColorTags
from hdrtv.notices import Notice, NoticeKind, Notify

# This many frames are compared at the start, and again in the middle, since a programme often opens on black.
TRIAL_FRAMES = 4
_EXACT_CODECS = ("h264", "hevc", "vp8", "vp9")  # Their standards fix every code, so all decoders give one picture.


class Nvdec(NamedTuple):
    """NVDEC, for a source whose first frames it decodes as software does."""

    gpu: Gpu
    sample: av.VideoFrame  # One of those frames, from the software decoder. FFmpeg can describe only such a frame.
    layout: object  # `layout_of` the same frame from NVDEC.

    def can_keep(self, frame: av.VideoFrame, decoder: av.VideoCodecContext) -> bool:
        """Whether a frame is like the sample, and so needs nothing of the host."""
        return layout_of(frame, decoder) == self.layout and not frame.interlaced_frame


class _NeedsSoftwareDecoder(Exception):
    """This source takes the software decoder, for the reason given."""


def layout_of(frame: av.VideoFrame, decoder: av.VideoCodecContext) -> object:
    return frame.width, frame.height, decoder.sw_format and decoder.sw_format.name, ColorTags.of(frame)


def downloaded(frame: av.VideoFrame, decoder: av.VideoCodecContext) -> av.VideoFrame:
    assert decoder.sw_format
    return frame.reformat(format=planar_format(decoder.sw_format))


def accelerator(gpu: Gpu) -> HWAccel:
    """NVDEC in the engine's CUDA context, for this thread. Asking for the primary context fails once PyTorch runs."""
    gpu.make_current()
    return HWAccel("cuda", str(gpu.index), options={"primary_ctx": "0", "current_ctx": "1"}, is_hw_owned=True)


def decoder_on_gpu(stream: av.VideoStream) -> av.VideoCodecContext:
    stream.codec_context.thread_count = 1  # Each thread would take one of NVDEC's few surfaces.
    return stream.codec_context


def choose_nvdec(info: VideoInfo, gpu: Gpu | None, output: FrameFormat, notify: Notify) -> Nvdec | None:
    """Choose the decoder as --decoder asks.

    None means the software decoder, which a source also gets if it needs filters that run on the CPU.
    """
    is_named = info.reading.decoder == "nvdec"
    if gpu is None and is_named:
        raise EngineError("--decoder nvdec needs an engine on a GPU, and none is in use; hdrtv doctor says why")
    if gpu is None or info.reading.decoder == "cpu":
        return None
    try:
        _check_fit(info, output)
        return _verified_nvdec(info, gpu)
    except _NeedsSoftwareDecoder as reason:
        if is_named:
            notify(Notice(NoticeKind.ENGINE, f"decoded on the CPU, since {reason}"))
    except EngineError as error:
        if is_named:
            raise
        notify(Notice(NoticeKind.ENGINE, f"decoded on the CPU, since {error}"))
    return None


def _check_fit(info: VideoInfo, output: FrameFormat) -> None:
    stored = info.stored
    interlacing = info.interlacing
    sizes = {(each.width, each.height) for each in (stored, info.format, output)}
    is_progressive = info.scan is Scan.PROGRESSIVE and not interlacing.kept and interlacing.top_field_leads is None
    reasons = {
        "the source is not one file": not info.is_one_file,
        "--salvage needs the software decoder": info.reading.salvage,
        "the source is not progressive": not is_progressive,
        "the source has alpha": info.has_alpha,
        "the source is not 4:2:0 at 8 or 10 bits": stored.chroma_step != (2, 2) or stored.bits not in (8, 10),
        "the frames are turned": info.orientation != Orientation(),
        "the frames are cropped, scaled or padded": len(sizes) > 1 or info.pixel_aspect != info.stored_aspect,
    }
    if reason := next((reason for reason, holds in reasons.items() if holds), None):
        raise _NeedsSoftwareDecoder(reason)


def _verified_nvdec(info: VideoInfo, gpu: Gpu) -> Nvdec:
    with open_input(info.path) as container:
        decoder = _video_of(container, info).codec_context
        if decoder.name not in _EXACT_CODECS:
            raise _NeedsSoftwareDecoder(f"NVDEC is used only for {', '.join(_EXACT_CODECS)}")
        expected = _trial_frames(container, info, decoder)
    if {(frame.width, frame.height) for frame in expected} != {(info.stored.width, info.stored.height)}:
        raise _NeedsSoftwareDecoder("the frames change their size")
    try:
        container = open_input(info.path, hwaccel=accelerator(gpu))
    except InputError as error:  # The same file has just opened without it.
        raise EngineError(f"NVDEC does not start (FFmpeg says: {error.__cause__})") from error
    with container:
        decoder = decoder_on_gpu(_video_of(container, info))
        found = _trial_frames(container, info, decoder)
        if not (found and all(map(is_on_gpu, found))):  # FFmpeg falls back to software without a word.
            raise _NeedsSoftwareDecoder("this GPU cannot decode the source")
        if len(found) != len(expected) or not all(
            map(_are_identical, (downloaded(each, decoder) for each in found), expected)
        ):
            raise EngineError(f"NVDEC does not decode {info.path} as the software decoder does")
        return Nvdec(gpu, expected[-1], layout_of(found[-1], decoder))


def _video_of(container: InputContainer, info: VideoInfo) -> av.VideoStream:
    return next(stream for stream in container.streams.video if stream.index == info.stream_index)


def _trial_frames(container: InputContainer, info: VideoInfo, decoder: av.VideoCodecContext) -> list[av.VideoFrame]:
    stream = _video_of(container, info)
    frames = list(islice(some_frames(container.demux(stream), decoder), TRIAL_FRAMES))
    if family(container) in INDEXED and container.duration:
        with suppress(av.FFmpegError):
            container.seek((container.start_time or 0) + container.duration // 2)
            frames += islice(some_frames(container.demux(stream), decoder), TRIAL_FRAMES)
    return frames


def _are_identical(one: av.VideoFrame, other: av.VideoFrame) -> bool:
    return one.pts == other.pts and all(map(np.array_equal, planes_of(one), planes_of(other)))
