"""HDR pictures as an SDR screen can show them. Each view is 8-bit RGB, (H, W, 3)."""

import io
from collections.abc import Sequence
from fractions import Fraction

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from hdrtv.color.channels import top_of
from hdrtv.color.gamut import convert_gamut, desaturate_into_gamut, gamut_matrix
from hdrtv.color.spec import Primaries
from hdrtv.color.transfer import (
    REFERENCE_WHITE_NITS,
    SDR_GAMMA,
    display_light,
    linear_to_bt1886,
    nits_to_pq,
    pq_to_nits,
    shoulder,
)
from hdrtv.compiled.curves import to_nits
from hdrtv.frames import FrameBatch, FrameFormat, Planes
from hdrtv.metrics.signal import to_pq

VIEW_SIDE = 560
_STRIP_ROWS = 32
_MARK = (255, 40, 200)
_KNEE = 0.45  # Where tone mapping starts to compress, relative to reference white.
_SHOWN_PEAK = 1000 / REFERENCE_WHITE_NITS  # The level that becomes the screen's white, on the same scale.

Scale = Sequence[tuple[float, str]]  # Where each band starts, and its colour.
NITS_SCALE: Scale = (
    (0, "#14141c"), (1, "#27306b"), (10, "#2a6fb0"), (50, "#2fa39a"), (100, "#6cc05a"),
    (204, "#f2df4a"), (400, "#f59a2e"), (700, "#e0412f"), (1010, "#f07ae8"), (4000, "#ffffff"),
)  # fmt: skip
DELTA_E_SCALE: Scale = (
    (0, "#0c0a1e"),
    (1, "#3a1466"),
    (3, "#7a2175"),
    (10, "#c23d5a"),
    (30, "#f5851e"),
    (100, "#fbf3a0"),
)


def shrunk(planes: np.ndarray, pixel_aspect: Fraction = Fraction(1)) -> np.ndarray:
    """Resize float planes (C, H, W) to the size of a view, with square pixels."""
    size = _view_size(planes.shape[2], planes.shape[1], pixel_aspect)
    return np.stack([resized(plane, size) for plane in planes])


def shrunk_frame(batch: FrameBatch, pixel_aspect: Fraction) -> np.ndarray:
    """Convert a batch's first frame to PQ (3, H, W) at the size of a view.

    It works in strips, since a whole frame at once can take gigabytes.
    """
    format = batch.format
    strips = []
    size = _view_size(format.width, format.height, pixel_aspect)
    for rows in np.array_split(np.arange(format.height), -(-format.height // _STRIP_ROWS)):
        strips.append([resized(plane, (size[0], len(rows))) for plane in to_pq(batch.frames[0].planes, format, rows)])
    return np.stack([resized(plane, size) for plane in np.concatenate(strips, 1)])


def _view_size(width: int, height: int, pixel_aspect: Fraction) -> tuple[int, ...]:
    sides = width * float(pixel_aspect), height
    return tuple(max(1, round(side * VIEW_SIDE / max(sides))) for side in sides)


def resized(plane: np.ndarray, size: Sequence[int]) -> np.ndarray:
    """Resize a float32 plane to `size`, which is (width, height), with a box filter."""
    return np.asarray(Image.fromarray(plane).resize((size[0], size[1]), Image.Resampling.BOX))


def for_this_screen(pq: np.ndarray, format: FrameFormat) -> np.ndarray:
    """Show a PQ picture (3, H, W) that came from a frame of this format: SDR as it was, and HDR tone-mapped."""
    return tone_mapped(pq) if format.color.is_hdr else _codes(to_nits(pq) / REFERENCE_WHITE_NITS)


def tone_mapped(pq: np.ndarray) -> np.ndarray:
    """Tone-map a PQ picture (3, H, W) for an SDR screen.

    Mid-tones stay as the direct mapping has them, and a shoulder takes 1,000 nits to the screen's white.
    """
    relative = to_nits(pq) / REFERENCE_WHITE_NITS
    top = top_of(relative)[..., None].clip(_KNEE, None)
    return _codes(relative * shoulder(top, _KNEE, _SHOWN_PEAK) / top)


def _codes(relative: np.ndarray) -> np.ndarray:
    linear = desaturate_into_gamut(convert_gamut(relative, Primaries.BT2020, Primaries.BT709), Primaries.BT709)
    return (255 * linear_to_bt1886(linear / top_of(linear)[..., None].clip(1, None)) + 0.5).astype(np.uint8)


def banded(values: np.ndarray, scale: Scale) -> np.ndarray:
    colours = np.array([list(bytes.fromhex(colour[1:])) for _, colour in scale], np.uint8)
    return colours[np.searchsorted([start for start, _ in scale[1:]], values, "right")]


def false_colour(pq: np.ndarray) -> np.ndarray:
    """Colour each pixel of a PQ picture (3, H, W) by the band of nits that its max(R, G, B) is in."""
    return banded(top_of(to_nits(pq)), NITS_SCALE)


def marked(view: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Dim a view to grey, and paint a mask (H, W) over it in magenta. Even a thin stroke shows in full."""
    grey = 0.6 * view.mean(-1, keepdims=True)
    share = (2 * mask[..., None]).clip(0, 1)
    return (grey + share * (np.array(_MARK) - grey)).astype(np.uint8)


def thumbnail(planes: Planes, format: FrameFormat, side: int) -> np.ndarray:
    """Make a small tone-mapped view of an HDR frame, from a sample of its pixels."""
    pq = nits_to_pq(display_light(format.sampled_rgb(planes, side), format.color))
    return tone_mapped(np.moveaxis(pq, -1, 0))


def for_a_page() -> dict[str, object]:
    """Give what the review page's script needs to draw these views. The tables are indexed by 12-bit PQ code."""
    nits = pq_to_nits((np.arange(4096) + 0.5) / 4096)
    top = (nits / REFERENCE_WHITE_NITS).clip(_KNEE, None)
    return {
        "nits": nits.astype(np.float32).round(5).tolist(),
        "gains": (shoulder(top, _KNEE, _SHOWN_PEAK) / top / REFERENCE_WHITE_NITS).round(8).tolist(),
        "matrix": gamut_matrix(Primaries.BT2020, Primaries.BT709).ravel().tolist(),
        "gamma": SDR_GAMMA,
        "mark": _MARK,
        "scale": [{"from": start, "colour": colour, "label": band_label(start)} for start, colour in NITS_SCALE],
    }


def band_label(start: float) -> str:
    """Label a band of a scale by its start.

    The bands for 203 and 1,000 nits start just above those levels, so that exactly that level falls in the band below.
    """
    return {204: "203", 1010: "1000"}.get(int(start), f"{start:g}") + "+"


def jpeg(view: np.ndarray) -> bytes:
    file = io.BytesIO()
    Image.fromarray(view).save(file, "JPEG", quality=88, subsampling=0)
    return file.getvalue()


def contact_sheet(
    headings: Sequence[str], rows: Sequence[tuple[str, Sequence[np.ndarray]]], keys: Sequence[str] = ("nits",)
) -> Image.Image:
    """Draw rows of views of one size, each row under its caption, above the colour keys that `keys` names."""
    height, width, _ = rows[0][1][0].shape
    line = 26
    gap = 8
    pitch = max(width, 300) + gap
    scales = {"nits": NITS_SCALE, "Delta E ITP": DELTA_E_SCALE}
    size = len(headings) * pitch + gap, len(rows) * (height + line) + (2 + len(keys)) * line
    sheet = Image.new("RGB", size, "#202020")
    draw = ImageDraw.Draw(sheet)
    font = ImageFont.load_default(15)
    for column, heading in enumerate(headings):
        draw.text((gap + column * pitch, gap), heading, "white", font)
    for index, (caption, views) in enumerate(rows):
        top = 2 * line + index * (height + line)
        draw.text((gap, top - line + 6), caption, "#b8b8b8", font)
        for column, view in enumerate(views):
            sheet.paste(Image.fromarray(view), (gap + column * pitch, top))
    for row, name in enumerate(keys):
        top = sheet.height - (len(keys) - row) * line - gap
        draw.text((gap, top), name, "white", font)
        for index, (start, colour) in enumerate(scales[name]):
            left = 100 + 80 * index
            draw.rectangle((left, top, left + 18, top + 18), colour, "#808080")
            draw.text((left + 24, top), band_label(start), "white", font)
    return sheet
