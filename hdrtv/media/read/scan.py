"""Deciding once for a file whether it is progressive, interlaced or film with soft pulldown, and its field order."""

from collections import Counter
from dataclasses import dataclass, replace
from enum import Enum
from fractions import Fraction
from itertools import pairwise
from statistics import median

from hdrtv.media.read.combing import Order
from hdrtv.media.read.samples import Sample
from hdrtv.options import Reading

_HEADER_ORDERS: dict[int, Order] = {2: "tff", 4: "tff", 3: "bff", 5: "bff"}  # By FFmpeg's numbers.
_NTSC_FIELD_SECONDS = 1001 / 60000
MAX_INTERLACED_RATE = 31
LEAST_SIGHTINGS = 2
_LEAST_SHARE = 0.3  # The share of frames that must show an order. Hard pulldown combs two in five.


class Scan(Enum):
    PROGRESSIVE = "progressive"
    INTERLACED = "interlaced"
    PULLDOWN = "pulldown"
    FRAMES = "frames"  # Interlaced, and deinterlaced to one frame for each frame.
    TELECINE = "telecine"  # Film with hard pulldown.


ASKED_FOR = {"on": Scan.INTERLACED, "frame": Scan.FRAMES, "film": Scan.TELECINE, "off": Scan.PROGRESSIVE}


@dataclass(frozen=True)
class Interlacing:
    scan: Scan = Scan.PROGRESSIVE
    order: Order | None = None  # None follows each frame's flag.
    is_doubtful: bool = False  # The flags are wrong or missing, so each frame's order is sought in its picture first.
    top_field_leads: bool | None = None  # Set if each coded picture is a single field.
    kept: Order | None = None  # Set if the source is interlaced and its frames are left so.
    combs: bool = False  # Whether its pictures show interlace.
    is_flagged: bool = False


def find_interlacing(runs: list[list[Sample]], header_order: int, rate: Fraction, reading: Reading) -> Interlacing:
    """Weigh the options, the header's field order, the frames' flags, and what the pictures show."""
    samples = [sample for run in runs for sample in run]
    flagged = any(sample.flagged for sample in samples)
    declared = _HEADER_ORDERS.get(header_order)
    sightings = [sample for run in runs for sample in _sightings(run)]
    combs = bool(sightings) and rate <= MAX_INTERLACED_RATE
    is_flagged = bool(flagged or declared)
    film = [_is_pulldown(run) for run in runs if len(run) > 3]
    if reading.deinterlace in ("auto", "film") and sum(film) > len(film) / 2:
        scan = Scan.PULLDOWN  # Film on disc has a few interlaced frames, at edits and in titles.
    elif reading.deinterlace == "auto":
        scan = Scan.INTERLACED if is_flagged or combs or reading.field_order else Scan.PROGRESSIVE
    else:
        scan = ASKED_FOR[reading.deinterlace]
    told = None if flagged else declared
    if reading.field_order:
        found = Interlacing(scan, reading.field_order)
    elif all(sample.seen_order == (sample.flagged_order or told) for sample in sightings):
        found = Interlacing(scan, told, not is_flagged)
    else:
        found = Interlacing(scan, Counter(sample.seen_order for sample in sightings).most_common(1)[0][0], True)
    order = found.order or next((sample.flagged_order for sample in samples if sample.flagged_order), None)
    if scan is Scan.TELECINE:
        return replace(found, order=order or "tff", is_doubtful=False)
    is_interlaced = combs or (reading.keeps_fields and bool(is_flagged or reading.field_order))
    is_kept = is_interlaced and reading.deinterlace == "off" and not reading.for_measuring
    return replace(found, kept=order if is_kept else None, combs=combs, is_flagged=is_flagged)


def _sightings(run: list[Sample]) -> list[Sample]:
    """The frames of a run that show a field order, if enough in a row agree for that to be no chance."""
    found = []
    for start in range(max(1, len(run) - 5)):
        window = run[start : start + 6]
        seen = [sample for sample in window if sample.seen_order]
        if len(seen) >= max(min(LEAST_SIGHTINGS, len(run) - 1), _LEAST_SHARE * len(window)):
            found += seen if len({sample.seen_order for sample in seen}) == 1 else []
    return found


def counts_fields(runs: list[list[Sample]], rate: Fraction) -> bool:
    """Whether a nominal rate is that of the fields, as where a container holds each in a packet of its own."""
    pairs = [(one.seconds, other.seconds) for run in runs for one, other in pairwise(run) if one.flagged]
    steps = [later - earlier for earlier, later in pairs if earlier is not None and later is not None]
    return rate > MAX_INTERLACED_RATE and bool(steps) and abs(median(steps) * rate - 2) < 0.2


def _is_pulldown(run: list[Sample]) -> bool:
    """Whether frames last two and three fields in turn, by their times or else by their durations."""
    run = run[:7]
    steps = [later.seconds - earlier.seconds for earlier, later in pairwise(run) if earlier.seconds and later.seconds]
    for seconds in (steps, [sample.duration_seconds for sample in run]):
        fields = [round(each / _NTSC_FIELD_SECONDS, 1) for each in seconds]
        if len(fields) > 2 and all(abs(a + b - 5) < 0.2 and abs(a - b) > 0.8 for a, b in pairwise(fields)):
            return True
    return False
