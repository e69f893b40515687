"""The scenes that draw on any pictures and clips: white grounds, graphics, fades, bars, grain, pans and lamps."""

from itertools import chain

import cv2
import numpy as np

from harness.gauntlet.bench import H, W, box, codes, direct, grown, luminance, over, step
from hdrtv.color.channels import bottom_of, top_of


def blotches(sdr, nits):
    """How far, in ten-bit codes, the largest smooth bright area departs from any one mapping of its colours."""
    small, light = (cv2.resize(p, (W // 4, H // 4), interpolation=cv2.INTER_AREA) for p in (sdr, luminance(nits)))
    top = top_of(small)
    smooth = ~grown((top < 0.8) | (cv2.morphologyEx(top, cv2.MORPH_GRADIENT, np.ones((3, 3))) > 0.03), 1)
    count, labels, stats, _ = cv2.connectedComponentsWithStats(smooth.astype(np.uint8), connectivity=4)
    if count < 2 or stats[1:, 4].max() < 0.02 * top.size:
        return 0.0
    area = labels == 1 + stats[1:, 4].argmax()
    x = small[area]
    knots = np.linspace(0.8, 0.99, 12)
    terms = np.column_stack(
        [np.ones(len(x)), x, x * x, *((level[:, None] - knots).clip(0) for level in (top_of(x), bottom_of(x)))]
    )
    target = codes(light[area])
    return float(np.percentile(abs(terms @ np.linalg.lstsq(terms, target, rcond=None)[0] - target), 99))


def whites(bench):
    subject, photograph, ground = bench.stills(3, all_needed=True)
    oval = cv2.ellipse(np.zeros((H, W), np.float32), (W // 2, 400), (250, 330), 0, 0, 360, 1, -1)
    inset = box(640, 210, 560, 360)[..., None]
    slide = over(np.ones_like(subject), bench.text([(bench.words(3), 300, 200 + 60 * k) for k in range(7)], 30), 0.05)
    drawn = [
        over(subject, 1 - oval),
        over(subject, 1 - oval, 0.94),
        slide * (1 - inset) + photograph * inset,
        over(ground, box(700, 80, 500, 480)),
    ]
    results = list(bench.convert((picture for picture in drawn for _ in range(12)), first=11, every=12))
    yield "unevenness of drawn white grounds, codes", max(blotches(*result) for result in results), 0, 4
    yield (
        "a white backdrop or slide, nits",
        max(np.median(luminance(nits)[bottom_of(sdr) > 0.98]) for sdr, nits in results[0:3:2]),
        170,
        300,
    )
    real = bench.convert((frame for path in bench.clips for frame in bench.shot(path, 16, 4)), first=3, every=4)
    yield (
        "unevenness of real white surfaces, codes",
        max(blotches(*result) for result in real),
        0,
        6,
    )


def graphics(bench):
    x, y = bench.rng.integers(0, 40, 2)
    panel = box(50 + x, 30 + y, 420, 50)
    score = bench.text([("HOME 2 - 1 AWAY  67:12", 260 + x, 55 + y)], 28)
    logo = bench.text([("TV1", 1150 - x, 60 + y)], 54)
    strap = box(100, 590 - y, 740, 66)
    name = bench.text([(bench.words(3), 470, 623 - y)], 36)
    lines = [(bench.words(6), 640, 170 + y), (bench.words(4), 640, 215 + y)]
    subtitle = bench.text(lines, 36)
    edge = bench.text(lines, 36, 3)
    roll = bench.text([(bench.words(4), 640, 30 + 60 * k) for k in range(16)], 32, height=H + 200)
    shots = [bench.shot(path, 8, 10) for path in bench.clips[:4]] + [[still] * 8 for still in bench.stills(4)]
    frames = [frame for shot in shots for frame in shot]

    def dress(frame):
        layers = (panel, (0.05, 0.1, 0.4)), (score, 1), (logo, 1), (strap, 1), (name, 0.05), (edge, 0), (subtitle, 1)
        for alpha, colour in layers:
            frame = over(frame, alpha, colour)
        return frame

    kept = {"scoreboard": score, "logo": logo, "subtitle": subtitle, "strap": strap * ~grown(name > 0, 3)}

    def rolled(k):
        return roll[3 * k : 3 * k + H]

    medians = {}
    excess = []
    for pictures, masks in (
        (map(dress, frames), lambda k: kept),
        ((over(f, rolled(k)) for k, f in enumerate(frames)), lambda k: {"credits": rolled(k)}),
    ):
        for k, ((_, nits), ground) in enumerate(zip(bench.convert(pictures), frames, strict=True)):
            light = luminance(nits)
            clear = ~grown(top_of(ground) > 0.78, 40)
            outside = ~grown(sum(masks(k).values()) > 0, 4)
            around = np.maximum(cv2.dilate(np.float32(light * outside), np.ones((161, 161), np.uint8)), 203)
            for kind, mask in masks(k).items():
                # An outline or a panel shuts the picture out. A bare graphic may rise with a highlight that it lies on.
                is_bare = kind not in ("scoreboard", "subtitle")
                inked = mask > 0.99
                if (solid := inked & clear if is_bare else inked).sum() > 300:
                    medians.setdefault(kind, []).append(np.median(light[solid]))
                excess.append(np.percentile(light[inked] / (around[inked] if is_bare else 203), (50, 90)))
    for kind, values in medians.items():
        yield f"{kind}: the brightest frame's median, nits", max(values), 170, 260
    yield (
        "the widest swing of one graphic over cuts, %",
        max(100 * (max(v) / min(v) - 1) for v in medians.values()),
        0,
        25,
    )
    middle, high = 100 * (np.array(excess).T - 1)
    yield "median over white or its ground, in the worst case, %", middle.max(), -20, 25
    yield "the same for the 90th percentile, in 19 of 20 cases, %", np.percentile(high, 95), -20, 50


def neighbours(bench):
    lines = [(bench.words(6), 640, 110)]
    subtitle = bench.text(lines, 36)
    edge = bench.text(lines, 36, 3)
    inside = box(0, 92, W, H - 184)
    stills = bench.stills(4, 0.03)

    def versions(p):
        return (p, over(over(p, edge, 0), subtitle), p * inside[..., None])

    pictures = (version for still in stills for version in versions(still) for _ in range(10))
    results = [luminance(nits) for _, nits in bench.convert(pictures, first=9, every=10)]
    for offset, what, clear in (
        (1, "a subtitle appears", ~grown(edge > 0, 16)),
        (2, "letterboxed", ~grown(inside == 0, 16)),
    ):
        moves = []
        for k, still in enumerate(stills):
            if (bright := (top_of(still) > 0.9) & clear).sum() > 1000:
                moves.append(100 * abs(results[3 * k + offset][bright].mean() / results[3 * k][bright].mean() - 1))
        yield f"change of highlights when {what}, %", max(moves), 0, 4


def fades(bench):
    falls = []
    averages = []
    for still in bench.stills(2):
        shares = np.float32([*[0] * 8, *np.linspace(0, 1, 20), *[1] * 4, *np.linspace(1, 0, 20)])
        flash = [still] * 6 + [still * 3 + 0.4] + [still] * 3
        means = np.array(
            [
                top_of(nits).mean()
                for _, nits in bench.convert(chain((still + share * (1 - still) for share in shares), flash))
            ]
        )
        for rising in (means[8:30], means[30:52][::-1]):
            falls.append(100 * (1 - rising / np.maximum.accumulate(rising)).max())
        averages.append(means.max())
    yield "overshoot of a fade to or from white, %", max(falls), 0, 3
    yield "the brightest frame average of a fade or a flash, nits", max(averages), 0, 300
    yield "a white frame, nits", means[30], 193, 260


def bars(bench):
    colours = np.float32([(r, g, b) for g in (1, 0) for r in (1, 0) for b in (1, 0)])
    full = colours[np.arange(W) * 8 // W][None].repeat(H, 0)
    ebu = np.where(full.min(-1, keepdims=True) == 1, full, full * 0.75)
    results = list(bench.convert([full] * 10 + [ebu] * 10, first=9, every=10))
    patches = np.s_[H // 2, W // 16 :: W // 8]
    yield (
        "colour bars against BT.2408, codes",
        max(abs(codes(nits[patches] + 1) - codes(direct(sdr)[patches] + 1)).max() for sdr, nits in results),
        0,
        3,
    )


def grain(bench):
    ratios = []
    for still in bench.stills(3, 0.04):
        flat = (cv2.blur(top_of(still), (9, 9)) > 0.85) & (
            cv2.morphologyEx(top_of(still), cv2.MORPH_GRADIENT, np.ones((7, 7))) < 0.03
        )
        noisy = (still + bench.rng.standard_normal((H, W, 1), np.float32) * 0.008 for _ in range(14))
        series = np.array(
            [
                (codes(luminance(nits[flat])), codes(luminance(direct(sdr)[flat])))
                for sdr, nits in bench.convert(noisy, 10, first=6)
            ]
        )
        ratios += [series[:, 0].std(0).mean() / series[:, 1].std(0).mean()] if flat.sum() > 2000 else []
    yield "grain in smooth highlights, over that of BT.2408", max(ratios, default=np.nan), 0, 2


def pans(bench):
    """A still moves by whole pixels, so any change beyond the source's own is the converter's."""
    flickers = []
    for still in bench.stills(2) + [bench.shot(path, 1, 20)[0] for path in bench.clips[1:3]]:
        wide = np.pad(still, ((0, 20), (0, 60), (0, 0)), "reflect")

        def blocks(plane, k):
            return cv2.resize(
                plane[20 - k : H - 20 - k, 60 - 3 * k : W - 60 - 3 * k],
                None,
                fx=0.25,
                fy=0.25,
                interpolation=cv2.INTER_AREA,
            )

        results = enumerate(bench.convert((wide[k : k + H, 3 * k : 3 * k + W] for k in range(20)), 10, first=8), 8)
        series = np.array(
            [
                (blocks(luminance(nits) / (luminance(direct(sdr)) + 1), k), blocks(top_of(sdr), k))
                for k, (sdr, nits) in results
            ]
        )
        gains = series[:, 0, series[:, 1].min(0) > 0.85]
        flickers += [100 * np.percentile(abs(np.diff(np.log(gains), axis=0)), 99)] if gains.shape[1] > 100 else []
    yield "flicker of highlights: 99th percentile of 4x4 blocks, %", max(flickers), 0, 6


def lamps(bench):
    room = bench.stills(1)[0] ** 2.4 * 0.3
    yy, xx = np.mgrid[:H, :W].astype(np.float32)

    def lit(x, y, radius, colour):
        distance = np.hypot(xx - x, yy - y)
        return (room + (20 / (1 + (distance / radius * 1.7) ** 4) ** 0.9)[..., None] * np.float32(colour)).clip(
            0, 1
        ) ** (1 / 2.4), distance < radius / 2

    moving = [lit(150 + 24 * k, 90 + 14 * k, 16, (1, 0.9, 0.75)) for k in range(40)]
    levels = [
        luminance(nits[core]).mean()
        for (_, nits), (_, core) in zip(bench.convert(p for p, _ in moving), moving, strict=True)
    ]
    yield "a moving lamp: its dimmest frame, nits", min(levels), 600, 1010
    yield "a moving lamp: the largest step between frames, %", step(levels), 0, 4
    lamp, core = lit(1100, 150, 16, (1, 0.9, 0.75))
    door = (over(lamp, cv2.blur(box(0, 0, 1 + 16 * k, H), (25, 1)), 0.97) for k in range(40))
    yield (
        "a lamp, as a bright wall slides in: the largest step, %",
        step([luminance(nits[core]).mean() for _, nits in bench.convert(door)]),
        0,
        5,
    )
    flame, core = lit(640, 360, 40, (0.5, 0.03, 0.002))
    yield (
        "an orange flame: its red channel, nits",
        next(bench.convert([flame] * 10, first=9))[1][core].max(-1).mean(),
        300,
        1010,
    )
