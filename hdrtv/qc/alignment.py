"""Finding how a conversion differs from its reference in time, size, bars, crop and transfer, for --align."""

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice

import numpy as np

from hdrtv.errors import InputError
from hdrtv.metrics.motion import MOST_STILL_FRAMES, coarse, has_moved
from hdrtv.metrics.openings import Openings
from hdrtv.metrics.registration import IN_PLACE, ActivePicture, Fit, Placing, inside_bars
from hdrtv.qc.footage import Footage, lag_text
from hdrtv.qc.overlap import Area, Side, sides_along
from hdrtv.threads import in_thread

MAX_OFFSET = 100
_MOVING_FRAMES = 200
_THUMBNAIL = (72, 128)
_ROWS_READ = 216
_NEAR_FRAMES = 2
_FINEST_WIDTH = 1280
_LEAST_LIKENESS = 0.5
_PLAINLY_BETTER = 0.8  # A plainer placing is kept unless another leaves only this share of its misfit.


@dataclass(frozen=True)
class Alignment:
    """How many frames the conversion runs behind, and its `Side` and the reference's, down and then across."""

    offset: int
    own: tuple[Side, Side]
    reference: tuple[Side, Side]

    @property
    def size(self) -> tuple[int, int]:
        """The size that both are scored at, which is that of the common part in the reference."""
        height, width = (round(side.common[1] - side.common[0]) for side in self.reference)
        return width, height

    def area(self, sides: tuple[Side, Side]) -> Area:
        (top, bottom), (left, right) = (side.common for side in sides)
        return Area((left, top, right, bottom), self.size)

    @property
    def scale(self) -> list[float]:
        """How many times as wide and as high things are in the conversion."""
        left, top, right, bottom = self.area(self.own).box
        return [
            round(float(length / side), 3) for length, side in zip((right - left, bottom - top), self.size, strict=True)
        ]

    def facts(self, converted: Footage, reference: Footage) -> dict[str, object]:
        def of(footage: Footage, sides: tuple[Side, Side]) -> dict[str, object]:
            margins = {name: _margins(sides, name) for name in ("bars", "crop")}
            return {"size": footage.size_text, "transfer": footage.transfer, **margins}

        return {
            "offset": self.offset,
            "scale": self.scale,
            "converted": of(converted, self.own),
            "reference": of(reference, self.reference),
        }

    def statements(self, converted: Footage, reference: Footage) -> Iterator[str]:
        own = converted.name
        other = reference.name
        if self.offset:
            yield f"aligned the frame offset: {lag_text(own, self.offset, other)}"
        if self.scale != [1, 1]:
            times = " by ".join(f"{each:g}" for each in dict.fromkeys(self.scale))
            yield (
                f"aligned the size: {own} ({converted.size_text}) is scaled by {times} against {other} "
                f"({reference.size_text}), and was scaled back"
            )
        for name, whose, sides in (own, other, self.own), (other, own, self.reference):
            if bars := _margins_text(sides, "bars"):
                yield f"aligned the black bars: {name} has bars of {bars}"
            if crop := _margins_text(sides, "crop"):
                yield f"aligned the crop: {name} is cropped by {crop}, in the pixels of {whose}"
        if converted.transfer != reference.transfer:
            transfers = f"{own} is {converted.transfer} and {other} is {reference.transfer}"
            yield f"aligned the transfer: {transfers}, so both were taken to display light"


def _margins(sides: tuple[Side, Side], kind: str) -> dict[str, int]:
    amounts = [int(amount) for side in sides for amount in getattr(side, kind)]
    return dict(zip(("top", "bottom", "left", "right"), amounts, strict=True))


def _margins_text(sides: tuple[Side, Side], kind: str) -> str:
    return ", ".join(f"{amount} at the {edge}" for edge, amount in _margins(sides, kind).items() if amount)


def find_alignment(converted: Footage, reference: Footage, offset: int | None) -> Alignment:
    """Align two videos by their openings, or two pictures. With `offset`, only the geometry is sought."""
    first, own, others = _thumbnails(converted, reference, offset or 0)
    openings = Openings(own, others, MAX_OFFSET if offset is None else 0)
    lag, placing = openings.aligned()
    numbers = [first + each for each in openings.telling_frames(lag)]
    later = (offset or 0) + lag
    # A slow pan can pass for a shift in thumbnails, so the frames on either side are tried at full size too.
    shifts = sorted(range(-_NEAR_FRAMES, _NEAR_FRAMES + 1), key=abs) if offset is None else [0]
    owns = _whole_frames(converted, {each + later + shift for each in numbers for shift in shifts})
    truths = _whole_frames(reference, set(numbers))
    wholes = [owns[each + later] for each in numbers], list(truths.values())
    own_inside, inside = map(inside_bars, wholes)

    def fit_at(number: int, shift: int) -> Fit:
        return Fit(ActivePicture(owns[number + later + shift], own_inside), ActivePicture(truths[number], inside))

    with_neighbours = [each for each in numbers if all(each + later + shift in owns for shift in shifts)]
    clearest = max(with_neighbours or numbers, key=lambda each: fit_at(each, 0).likeness(placing, _THUMBNAIL[1]))
    fits = {shift: fit_at(clearest, shift) for shift in (shifts if with_neighbours else [0])}
    shift, placing = _best_placing(fits, placing)
    fit = fits[shift]
    if fit.likeness(placing, _THUMBNAIL[1]) < _LEAST_LIKENESS:
        if min(max(each.std() for each in side) for side in wholes) > 1:
            raise InputError(f"{converted.path} cannot be aligned with {reference.path}: they show different pictures")
        placing = fit.plain
    down, across = map(sides_along, placing, own_inside, converted.size[::-1], inside, reference.size[::-1])
    return Alignment(later + shift, (down[0], across[0]), (down[1], across[1]))


def _best_placing(fits: dict[int, Fit], rough: Placing) -> tuple[int, Placing]:
    """Refine a placing at full size on frames that are so many apart, and give the plainest that fits well."""

    def misfit(shift: int, placing: Placing, complications: int) -> float:
        return (1.001 - fits[shift].likeness(placing, _FINEST_WIDTH)) / _PLAINLY_BETTER**complications

    refined = {shift: fit.refined(rough, _FINEST_WIDTH, _THUMBNAIL[1]) for shift, fit in fits.items()}
    shift = min(sorted(fits), key=lambda each: misfit(each, refined[each], each != 0))
    plainest_first = IN_PLACE, fits[shift].plain, refined[shift]
    misfits = [misfit(shift, each, rank) for rank, each in enumerate(plainest_first)]
    return shift, plainest_first[int(np.argmin(misfits))]


def _thumbnails(converted: Footage, reference: Footage, offset: int) -> tuple[int, list[np.ndarray], list[np.ndarray]]:
    """Read small pictures of both, past any slate. Also give the reference's number for the first of them."""

    def of(footage: Footage, skipped: int) -> Generator[np.ndarray, None, None]:
        height = footage.size[1]
        rows = ((np.arange(min(_ROWS_READ, height)) + 0.5) * height / min(_ROWS_READ, height)).astype(int)
        with closing(footage.stills()) as stills:
            for still in islice(stills, skipped, skipped + MOST_STILL_FRAMES):
                yield coarse(still.signal.at(rows), _THUMBNAIL).astype(np.float32)

    own: list[np.ndarray] = []
    others: list[np.ndarray] = []
    moving = 0
    with (
        in_thread(of(converted, max(offset, 0)), "decode") as own_frames,
        closing(of(reference, max(-offset, 0))) as other_frames,
    ):
        while moving < _MOVING_FRAMES:
            one = next(own_frames, None)
            other = next(other_frames, None)
            if one is None and other is None:
                break
            if one is not None:
                own.append(one)
            if other is not None:
                others.append(other)
            moving += bool(moving or (len(others) > 1 and has_moved(*others[-2:])))
    start = max(0, min(len(own), len(others)) - _MOVING_FRAMES - MAX_OFFSET)
    if not (own and others):
        raise InputError(f"--offset {offset} leaves no frames that {converted.path} and {reference.path} both have")
    return start + max(-offset, 0), own[start:], others[start:]


def _whole_frames(footage: Footage, numbers: set[int]) -> dict[int, np.ndarray]:
    """Read the luma of those of these frames that exist."""
    with closing(footage.stills()) as stills:
        wanted = ((number, still) for number, still in enumerate(islice(stills, max(numbers) + 1)) if number in numbers)
        return {number: coarse(still.signal.whole(), footage.size[::-1]).astype(np.float32) for number, still in wanted}
