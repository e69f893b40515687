"""Pictures to learn from: HDR stills and videos, alone or paired with their SDR versions. Each is read when needed."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from hdrtv.color.transfer import REFERENCE_WHITE_NITS, as_bt709, pq_to_nits
from hdrtv.compiled.rgb import to_rgb
from hdrtv.errors import InputError
from hdrtv.frames import FrameBatch
from hdrtv.looks.look import SUPER_WHITE_LEAD
from hdrtv.media.container import is_picture, is_video
from hdrtv.media.pictures import is_exr, read_exr
from hdrtv.media.read.decode import decode
from hdrtv.media.read.demux import count_frames
from hdrtv.media.read.info import VideoInfo
from hdrtv.media.read.sequence import paired_files
from hdrtv.media.read.source import probe
from hdrtv.metrics.signal import to_pq
from hdrtv.notices import ignore
from hdrtv.options import Reading
from hdrtv.qc.footage import FOR_MEASURING

_AS_SDR = Reading(deinterlace="off")
_FRAMES_WORTH_A_SEEK = 200
_STRETCHES = 10  # A video is cut into this many groups, so that a part of it can be held out.


@dataclass(frozen=True)
class Shot:
    """One picture. Those of a `group` look alike, so they are all learned from or all held out."""

    name: str
    group: str
    hdr: Callable[[], np.ndarray]  # (H, W, 3), linear BT.2020 in nits.
    sdr: Callable[[], np.ndarray] | None = None  # (H, W, 3), BT.709 R'G'B'.

    def read(self) -> tuple[np.ndarray | None, np.ndarray]:
        sdr = self.sdr() if self.sdr else None
        hdr = self.hdr()
        if sdr is not None and sdr.shape != hdr.shape:
            sizes = [f"{each.shape[1]}x{each.shape[0]}" for each in (sdr, hdr)]
            raise InputError(f"{self.name} is {sizes[0]} in SDR but {sizes[1]} in HDR; they must have one size")
        return sdr, hdr


def is_material(path: Path) -> bool:
    return is_picture(path) or is_exr(path) or is_video(path)


def shots_of(hdr: Path, sdr: Path | None, most_frames: int, in_order: bool = False, highest: float = 1.0) -> list[Shot]:
    """List a picture, or up to `most_frames` frames spread evenly over a video.

    `in_order` promises that one thread reads every shot in turn, so that a video can stay open between them.
    A video's SDR is clipped at `highest`.
    """
    if is_picture(hdr) or is_exr(hdr):
        if sdr and not is_picture(sdr):
            raise InputError(f"{hdr} is a picture, but {sdr} is not an SDR picture")
        return [Shot(hdr.stem, hdr.stem, partial(_read_hdr, hdr), partial(read_sdr_picture, sdr) if sdr else None)]
    hdr_info = _probe_hdr(hdr)
    sdr_info = probe(sdr, _AS_SDR) if sdr else None
    count = count_frames(hdr, hdr_info.stream_index)
    if sdr_info and (other := count_frames(sdr_info.path, sdr_info.stream_index)) != count:
        raise InputError(f"{sdr} has {other} frames but {hdr} has {count}; they must be the same cut")
    taken = min(most_frames, count)
    numbers = [(2 * index + 1) * count // (2 * taken) for index in range(taken)]
    stays_open = in_order and count < taken * _FRAMES_WORTH_A_SEEK

    def readers(info: VideoInfo, unpack: Callable[[FrameBatch], np.ndarray]) -> list[Callable[[], np.ndarray]]:
        if not stays_open:
            return [partial(_read_frame, info, number, unpack) for number in numbers]
        wanted = _frames_numbered(info, numbers)
        return [lambda: unpack(next(wanted))] * taken

    sdrs = readers(sdr_info, partial(_as_bt709, highest=highest)) if sdr_info else [None] * taken
    return [
        Shot(f"{hdr.stem} frame {number}", f"{hdr.stem} part {number * _STRETCHES // count}", read_hdr, read_sdr)
        for number, read_hdr, read_sdr in zip(numbers, readers(hdr_info, _as_nits), sdrs, strict=True)
    ]


def paired_shots(sdr: Path, hdr: Path, most_frames: int, in_order: bool = False, highest: float = 1.0) -> list[Shot]:
    """List shots from two files, or from two folders whose files pair by name. `most_frames` is for each video."""
    if sdr.is_dir() != hdr.is_dir():
        raise InputError(f"{sdr} and {hdr} must be two files or two folders")
    pairs = paired_files([sdr, hdr], is_material) if sdr.is_dir() else [(sdr, hdr)]
    return [shot for one, other in pairs for shot in shots_of(other, one, most_frames, in_order, highest)]


def _frames_numbered(info: VideoInfo, numbers: list[int]) -> Iterator[FrameBatch]:
    with closing(decode(info, 1, ignore)) as batches:
        for number, batch in enumerate(batches):
            if number == numbers[-1]:
                break
            if number in numbers:
                yield batch
        else:
            raise InputError(f"{info.path} has fewer frames than it lists")
    yield batch


def sdr_frame_pairs(path: Path, apart: int, most_pixels: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Read pairs of frames, `apart` frames apart, from all over an SDR video, as 8-bit BT.709 R'G'B'."""
    info = probe(path, _AS_SDR)
    count = count_frames(path, info.stream_index)
    wanted = most_pixels // (2 * info.format.width * info.format.height)
    firsts = range(0, count - apart, max(apart + 1, count // max(1, wanted)))
    numbers = [number for first in firsts for number in (first, first + apart)]
    frames = (
        [(255 * _as_bt709(batch) + 0.5).astype(np.uint8, "C") for batch in _frames_numbered(info, numbers)]
        if numbers
        else []
    )
    return list(zip(frames[::2], frames[1::2], strict=True))


def read_sdr_picture(path: Path) -> np.ndarray:
    return _read_frame(probe(path, _AS_SDR), 0, _as_bt709)


def read_stored_codes(path: Path) -> tuple[np.ndarray, int]:
    """Read a picture's codes as (H, W, 3) in 0..1, ignoring its colour tags, and give its bit depth too."""
    [batch] = decode(probe(path, FOR_MEASURING), 1, ignore)
    return np.moveaxis(to_rgb(batch.frames[0].planes, batch.format), 0, -1), batch.format.bits


def _read_hdr(path: Path) -> np.ndarray:
    if is_exr(path):
        return read_exr(path, REFERENCE_WHITE_NITS).clip(0, None)
    return _read_frame(_probe_hdr(path), 0, _as_nits)


def _probe_hdr(path: Path) -> VideoInfo:
    info = probe(path, FOR_MEASURING)
    if not info.format.color.is_hdr:
        raise InputError(f"{path} is SDR, where PQ or HLG is needed")
    return info


def _read_frame(info: VideoInfo, number: int, unpack: Callable[[FrameBatch], np.ndarray]) -> np.ndarray:
    if number:  # Half a frame early, so that a coarse clock cannot tip it to the next.
        start = info.first_frame_seconds - info.start_seconds + (2 * number - 1) / (2 * info.frame_rate)
        info = replace(info, reading=replace(info.reading, start=start))
    with closing(decode(info, 1, ignore)) as batches:
        return unpack(next(batches))


def _as_nits(batch: FrameBatch) -> np.ndarray:
    return pq_to_nits(np.moveaxis(to_pq(batch.frames[0].planes, batch.format), 0, -1))


def _as_bt709(batch: FrameBatch, highest: float = 1.0) -> np.ndarray:
    rgb = to_rgb(batch.frames[0].planes, batch.format, None, highest, SUPER_WHITE_LEAD)
    return as_bt709(np.moveaxis(rgb, 0, -1), batch.format.color, highest)
