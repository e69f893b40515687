"""The scenes that are real footage as it was shot, or nearly: false graphics, a film's title, straps and a tilt."""

import cv2
import numpy as np

from harness.gauntlet.bench import H, W, box, direct, grown, luminance, over, step
from hdrtv.color.channels import bottom_of, top_of


def harmed(bench, pictures):
    """For each frame, the share of its highlights that the search for graphics moves by a quarter, or NaN for few."""
    shares = []
    unsought = [top_of(nits[::2, ::2]) for _, nits in bench.convert(pictures(), graphics="off")]
    for (sdr, nits), plain in zip(bench.convert(pictures()), unsought, strict=True):
        bright = top_of(sdr[::2, ::2]) > 0.9
        moved = abs(np.log(top_of(nits[::2, ::2])[bright] / plain[bright])) > np.log(1.25)
        shares.append(100 * moved.mean() if moved.size > 200 else np.nan)
    return np.array(shares)


def at_its_own_size(path):
    """A photograph in a black frame, so that it stays sharp."""
    picture = cv2.imread(str(path))[:H, :W, ::-1]
    frame = np.zeros((H, W, 3), np.float32)
    top = (H - picture.shape[0]) // 2
    left = (W - picture.shape[1]) // 2
    frame[top : top + picture.shape[0], left : left + picture.shape[1]] = picture / 255
    return frame


def harm(bench):
    """Footage and photographs with no graphics in them."""
    count, repeats = (6, 1) if bench.quick else (30, 3)
    clips = [harmed(bench, lambda path=path: bench.shot(path, count)) for path in bench.plain]
    clips = [each for each in clips if not np.isnan(each).all()]
    yield "highlights taken for graphics, in the worst clip, %", max(map(np.nanmean, clips)), 0, 2
    yield "the same, in the worst frame of any clip, %", max(map(np.nanmax, clips)), 0, 5
    shares = harmed(bench, lambda: (each for path in bench.photos for each in [at_its_own_size(path)] * repeats))
    shares = shares[repeats - 1 :: repeats]
    yield "photographs with over 5% of highlights so taken, %", 100 * (shares[~np.isnan(shares)] > 5).mean(), 0, 5


def title(bench):
    """A film's own title: large, soft and mottled. It may be held or expanded, but as a whole."""
    spreads = []
    levels = []
    for sdr, nits in bench.convert(bench.shot(bench.named_clips / "title.mp4", 8 if bench.quick else 40, 24)):
        ink = ~grown(bottom_of(sdr) < 0.85, 2) & (box(330, 110, 670, 350) > 0)
        gains = luminance(nits[ink]) / luminance(direct(sdr)[ink])
        tops = sdr[ink].max(-1)
        gains = gains[abs(tops - np.median(tops)) < 0.01]
        spreads.append(100 * (np.percentile(gains, 90) / np.percentile(gains, 10) - 1))
        levels.append(np.median(gains))
    yield "a real title: the widest spread between its letters, %", max(spreads), 0, 30
    yield "a real title: the largest step between frames, %", step(levels), 0, 10


def straps(bench):
    """A white strap that touches a white surface must not relight the scene."""
    strap = box(110, 560, 740, 80)
    name = bench.text([(bench.words(3), 470, 600)], 40)
    moves = []

    def dress(picture):
        return over(over(picture, strap), name, 0.1)

    def small(plane):
        return cv2.resize(plane, (W // 8, H // 8), interpolation=cv2.INTER_AREA)

    for clip in ("coffee.mp4", "cups.mp4"):
        frames = bench.shot(bench.named_clips / clip, 3 if bench.quick else 12, 30)
        (sdr, without), (_, under) = (list(bench.convert(pictures))[-1] for pictures in (frames, map(dress, frames)))
        clear = (small(top_of(sdr)) > 0.8) & (small(np.float32(grown(strap > 0, 16))) == 0)
        moves.append(100 * np.percentile(abs(small(luminance(under)) / small(luminance(without)) - 1)[clear], 95))
    yield "change of the scene when a strap appears on white, %", max(moves), 0, 10

    def shirt(y):
        return cv2.GaussianBlur(cv2.ellipse(0 * strap, (640, y), (45, 70), 20, 0, 360, 1, -1), (0, 0), 2)

    room = bench.stills(1)[0] * 0.6
    solid = (strap > 0) & ~grown(name > 0, 3)
    passing = (dress(over(room, shirt(y))) for y in range(380, 620, 24 if bench.quick else 8))
    levels = [np.median(luminance(nits[solid])) for _, nits in bench.convert(passing)]
    yield "swing of a strap as a white shirt passes behind it, %", 100 * (max(levels) / min(levels) - 1), 0, 15


def pumping(bench):
    """The camera tilts up to a bright sky and down again, in one shot. Frames are compared by the colours in both."""
    gains = []
    for sdr, nits in bench.convert(bench.shot(bench.named_clips / "tilt.mp4", 60 if bench.quick else 100)):
        bright = (top_of(sdr) > 0.92) & (bottom_of(sdr) > 0.8)
        colours = np.ravel_multi_index((sdr[bright].T * 50 - 40).round().astype(int), (11, 11, 11))
        counts = np.bincount(colours, minlength=1331)
        sums = np.bincount(colours, np.log(luminance(nits[bright]) / luminance(direct(sdr)[bright])), 1331)
        gains.append(np.where(counts > 200, sums / counts.clip(1), np.nan))
    changes = [gains[k] - gains[k - gap] for gap in (6, 12, 25) for k in range(gap, len(gains))]
    worst = max(abs(np.nanmedian(each)) for each in changes if np.isfinite(each).sum() > 2)
    yield "change of one colour within a second of a tilt, %", 100 * np.expm1(worst), 0, 25
