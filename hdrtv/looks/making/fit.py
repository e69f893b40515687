"""`hdrtv.fit`: a look, from material that exists in both SDR and HDR."""

from collections.abc import Iterator
from itertools import product
from os import fspath
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from hdrtv.color.transfer import nits_to_pq
from hdrtv.color.ycbcr import SUPER_WHITE
from hdrtv.converter import Converter
from hdrtv.derender.pairs import MIN_PAIRS
from hdrtv.errors import InputError
from hdrtv.files.inputs import spare_inputs, with_members
from hdrtv.files.staging import Name, as_text, staged_file
from hdrtv.kinds.catalog import load_model
from hdrtv.looks.look import range_facts
from hdrtv.looks.making.regression import Samples, fit_look, sample_pairs
from hdrtv.media.container import is_picture
from hdrtv.media.read.scan import Scan
from hdrtv.media.read.sequence import paired_files, visible_entries
from hdrtv.media.read.source import probe
from hdrtv.metrics.itp import delta_e_itp
from hdrtv.models.highlights import NOMINAL_PEAK_NITS
from hdrtv.notices import OnProgress, Progress, ignore
from hdrtv.options import PictureOptions, Reading
from hdrtv.qc.footage import Footage, lag_text
from hdrtv.qc.material import Shot, is_material, paired_shots
from hdrtv.qc.pairing import detect_offset
from hdrtv.threads import usable_cores

RESULT_VERSION = 1
MAX_FRAMES = 48
MIN_FRAMES_PER_VIDEO = 4
MAX_PICTURES = 120
MAX_SIDE = 720  # Larger frames are sampled down to this.
MIN_LIKENESS = 0.6
_MIN_DETAIL = 1 / 255


class _Frame(NamedTuple):
    group: str
    sdr: np.ndarray
    pq: np.ndarray
    samples: Samples


def fit(
    sdr: Name, hdr: Name, look: Name, *, overwrite: bool = False, on_progress: OnProgress = ignore
) -> dict[str, Any]:
    """Learn a look from two videos, two pictures or two folders, and give its error on held-out frames."""
    spare_inputs([as_text(look)], with_members(as_text(sdr), as_text(hdr)))
    with staged_file(Path(look), overwrite) as staged:
        frames = list(_frames(_shots(Path(sdr), Path(hdr)), on_progress))
        if (count := sum(len(frame.samples.rgb) for frame in frames)) < MIN_PAIRS:
            raise InputError(
                f"{fspath(sdr)} gives only {count} distinct colour pairs; a look needs at least {MIN_PAIRS}"
            )
        groups = list(dict.fromkeys(frame.group for frame in frames))
        held_out = groups[2::5] or groups[-1:]
        known = [frame.samples for frame in frames if frame.group not in held_out]
        tested = [frame for frame in frames if frame.group in held_out]
        default = load_model(PictureOptions().model)
        facts: dict[str, Any] = {"version": RESULT_VERSION, "frames": len(frames), "pairs": count}
        facts |= range_facts(np.concatenate([frame.samples.pq for frame in frames]))
        with staged.open("wb") as file:  # A trial, which has not seen the held-out frames.
            fit_look(known, default, facts, usable_cores()).write(file)
        error = _mean_delta_e(tested, look=staged, peak=min(max(facts["peak_nits"], NOMINAL_PEAK_NITS), 10_000))
        facts |= {"held_out_frames": len(tested), "delta_e_itp": error, "default_delta_e_itp": _mean_delta_e(tested)}
        with staged.open("wb") as file:
            fit_look([frame.samples for frame in frames], default, facts, usable_cores()).write(file)
    return facts


def _shots(sdr: Path, hdr: Path) -> list[Shot]:
    files = len(visible_entries(sdr)) if sdr.is_dir() else 1
    shots = paired_shots(
        sdr, hdr, max(MIN_FRAMES_PER_VIDEO, MAX_FRAMES // max(1, files)), in_order=True, highest=SUPER_WHITE
    )
    for one, other in paired_files([sdr, hdr], is_material) if sdr.is_dir() else [(sdr, hdr)]:
        if is_picture(one):
            continue
        # As a source it is read much faster, but it would also be deinterlaced, which the HDR is not.
        as_source = probe(one, Reading()).scan is not Scan.INTERLACED
        if offset := detect_offset(Footage(one, ignore, sdr=as_source), Footage(other, ignore)):
            raise InputError(f"{one} does not line up: {lag_text('it', offset, other)}")
    pictures = [shot for shot in shots if shot.name == shot.group]
    kept = {shot.name for shot in pictures[:: -(-len(pictures) // MAX_PICTURES) or 1]}
    return [shot for shot in shots if shot.name != shot.group or shot.name in kept]


def _frames(shots: list[Shot], on_progress: OnProgress) -> Iterator[_Frame]:
    for number, shot in enumerate(shots):
        on_progress(Progress(number, len(shots)))
        sdr, nits = shot.read()
        assert sdr is not None
        step = -(-max(sdr.shape[:2]) // MAX_SIDE)
        sdr = sdr[::step, ::step].copy()
        pq = nits_to_pq(nits[::step, ::step])
        _check_alignment(shot.name, sdr, pq)
        # A lone picture is scored on a part of itself.
        strips = [np.array_split(each, 5 if len(shots) == 1 else 1, 1) for each in (sdr, pq)]
        for part, (own_sdr, own_pq) in enumerate(zip(*strips, strict=True)):
            yield _Frame(
                f"{shot.group} {part}",
                own_sdr.astype(np.float16),
                own_pq.astype(np.float16),
                sample_pairs(own_sdr, own_pq),
            )


def _check_alignment(name: str, sdr: np.ndarray, pq: np.ndarray) -> None:
    """Refuse a pair whose fine detail does not line up. A grade changes levels, but leaves detail where it is."""
    if min(sdr.shape[:2]) < 16:
        raise InputError(f"{name} is too small to learn from; each side needs 16 pixels")
    greys = [each.mean(-1) for each in (sdr, pq)]
    # Both are brought to the SDR's own tones, so that clipping and crushed blacks hide the same detail in each.
    greys[1] = np.interp(greys[1], *(np.quantile(each, np.linspace(0, 1, 65)) for each in greys[::-1]))
    first, second = (ndimage.gaussian_filter(each, 0.7) - ndimage.gaussian_filter(each, 3) for each in greys)
    if first.std() < _MIN_DETAIL:
        if greys[0].std() > 4 * _MIN_DETAIL and np.abs(greys[0] - greys[1]).mean() > 0.5 * greys[0].std():
            raise InputError(f"{name} does not line up: its SDR and HDR show different pictures")
        return
    scale = float(np.linalg.norm(first) * np.linalg.norm(second)) + 1e-12
    likeness = {
        shift: float(np.vdot(first, np.roll(second, shift, (0, 1)))) / scale for shift in product((0, -1, 1), repeat=2)
    }
    if max(likeness.values()) > likeness[0, 0] + 0.02 and max(likeness.values()) > MIN_LIKENESS / 2:
        raise InputError(f"{name} does not line up: its SDR and HDR are shifted against each other")
    if likeness[0, 0] < MIN_LIKENESS:
        raise InputError(f"{name} does not line up: its SDR and HDR show different pictures")


def _mean_delta_e(frames: list[_Frame], **options: Any) -> float:
    """Convert the frames, and measure the mean Delta E ITP from their HDR, with no exposure matching."""
    with Converter(engine="cpu", **options) as converter:
        pairs = ((converter.convert(frame.sdr), frame.pq) for frame in frames)
        planar = ([np.moveaxis(each, -1, 0).astype(np.float32, order="C") for each in pair] for pair in pairs)
        return round(float(np.mean([delta_e_itp(*pair).mean(dtype=float) for pair in planar])), 2)
