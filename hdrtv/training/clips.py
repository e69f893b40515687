"""Examples for `kunet`: a graded picture is set in motion, coded as an archive's video is, and cut into crops.

Pictures are planes (3, H, W) of BT.709 R'G'B' in 0..1.
"""

from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from hdrtv.color.spec import ColorSpec
from hdrtv.color.ycbcr import codes_to_rgb
from hdrtv.compiled.rgb import to_rgb
from hdrtv.frames import FrameFormat, Planes
from hdrtv.media.recode import recoded
from hdrtv.training import damage, graphics
from hdrtv.training.fonts import Fonts

CROPS_PER_CLIP = 4
CLIP_FRAMES = 5  # Enough for a keyframe, a predicted frame and B-frames between them.
CLIP_SIZE = (208, 320)  # The greatest height and width of a clip, unless a crop is larger.
BLOCK = 16  # Most crops start on the codecs' grid, as whole frames do.

# Each codec's share, and the range of its CRF or quantiser.
CODECS = {"h264": (0.66, 12, 34), "hevc": (0.17, 17, 34), "mpeg2video": (0.17, 2, 12)}
CAMERA_CODECS = {"h264": (1.0, 16, 26)}
PRESETS = {"h264": ("veryfast", "fast", "medium", "medium"), "hevc": ("superfast", "fast"), "mpeg2video": ("",)}

_TO_RGB = codes_to_rgb(ColorSpec(), 8).astype(np.float32)
_BICUBIC = Image.Resampling.BICUBIC


def clip_crops(
    picture: np.ndarray, size: int, coded_share: float, fonts: Fonts, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Make a clip from a picture (H, W, 3), and yield pairs of crops (size, size, 3): damaged and undamaged."""
    coded = rng.random() < coded_share
    picture = _with_tinted_patches(picture, rng) if rng.random() < 0.25 else picture
    # Pixel for pixel, HD video is much softer than these pictures, and SD about as sharp.
    scale = rng.choice([1.0, rng.uniform(0.55, 1), rng.uniform(1, 3)], p=(0.35, 0.3, 0.35))
    if rng.random() < (0.05 if coded else 0.3):
        # A master that was shrunk from a camera's coded file has soft chroma, and yet is what its makers approved.
        [recorded] = arrived([np.moveaxis(picture.clip(0, 1), -1, 0)], True, rng, CAMERA_CODECS)
        picture = np.moveaxis(recorded, 0, -1)
        scale = rng.uniform(0.5, 0.7)
    frames = _pan_and_zoom(picture, scale, size, CLIP_FRAMES if coded and rng.random() < 0.5 else 1, rng)
    frames = _with_finishing(frames, fonts, rng)
    chosen = rng.permutation(max(len(frames), CROPS_PER_CLIP))[:CROPS_PER_CLIP] % len(frames)
    damaged = arrived(frames, coded, rng)
    step = BLOCK if rng.random() < 0.9 else 1
    for index in chosen:
        top, left = step * rng.integers(np.subtract(frames[0].shape[1:], size) // step + 1)
        window = np.s_[:, top : top + size, left : left + size]
        yield np.moveaxis(damaged[index][window], 0, -1), np.moveaxis(frames[index][window], 0, -1)


def _with_tinted_patches(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Tint sharp-edged patches, as the open pictures are mostly landscapes with few clothes, props or signs."""
    size = 2 * np.array(picture.shape[1::-1])
    tints = Image.new("RGB", tuple(size), (200,) * 3)
    draw = ImageDraw.Draw(tints)
    for _ in range(rng.integers(10, 80)):
        centre = rng.uniform(0, size)
        reach = 2 ** rng.uniform(2, 7.5, 2)
        colour = tuple(map(int, 255 * rng.uniform(0.5, 1) * rng.uniform(0.1, 1, 3) ** rng.uniform(0.2, 1)))
        if rng.random() < 0.5:
            draw.polygon((centre + reach * rng.uniform(-1, 1, (4, 2))).ravel().tolist(), colour)
        else:
            (draw.ellipse if rng.random() < 0.6 else draw.rectangle)([*centre, *(centre + reach)], colour)
    tints = tints.filter(ImageFilter.BoxBlur(rng.uniform(0, 2))).reduce(2)
    matt = np.float32(rng.uniform(0, 0.9))  # Paint hides what is under it.
    gains = np.asarray(tints, np.float32) / 200
    paint = picture.mean(dtype=np.float32) + np.float32(0.2)
    return (picture + matt * (1 - gains.min(-1, keepdims=True)).clip(0, 0.25) * 4 * (paint - picture)) * gains


def _pan_and_zoom(
    picture: np.ndarray, scale: float, least: int, count: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Make the frames of a pan and zoom, at times with a crossing object. Each side has `least` pixels or more."""
    size = np.maximum(np.minimum(CLIP_SIZE, np.multiply(picture.shape[:2], scale) // BLOCK * BLOCK), least).astype(int)
    moves = count > 1 and rng.random() < 0.85
    speed = moves * rng.normal(0, rng.choice([0.5, 3]), 2)
    zoom = 1 + moves * rng.normal(0, 0.002)
    corner = rng.uniform(0, np.maximum(0, picture.shape[:2] - size / scale)).round()
    boxes = np.array([[corner + n * speed, corner + n * speed + size / scale * zoom**n] for n in range(count)])
    before, after = (
        np.ceil(np.maximum(0, each)) for each in (-boxes.min((0, 1)), boxes.max((0, 1)) - picture.shape[:2])
    )
    margins = np.stack([before, after], 1).astype(int)
    planes = [Image.fromarray(np.pad(plane, margins, "symmetric")) for plane in np.moveaxis(picture, -1, 0)]
    frames = [
        np.array([plane.resize(tuple(size[::-1]), Image.Resampling.LANCZOS, tuple(box)) for plane in planes])
        for box in (boxes + before)[..., ::-1].reshape(-1, 4)
    ]
    if count > 1 and rng.random() < 0.5:
        offsets = (np.ogrid[: size[0], : size[1]][axis] / size[axis] - rng.random() for axis in (0, 1))
        inside = ((0.3 - np.hypot(*offsets)) * size[0] / 2).clip(0, 1).astype(np.float32)
        thing = np.concatenate([frames[0][:, :, ::-1], inside[None]])
        own_speed = rng.integers(-7, 8, 2)
        for number, frame in enumerate(frames):
            moved = np.roll(thing, tuple(number * own_speed), (1, 2))
            frame += moved[3] * (moved[:3] - frame)
    return frames


def _with_finishing(frames: list[np.ndarray], fonts: Fonts, rng: np.random.Generator) -> list[np.ndarray]:
    """At times dim or desaturate the frames, add fresh grain to each, or draw graphics. None of that is damage."""
    if rng.random() < 0.25:
        dimming, paling = rng.uniform((0.35, 0), (1, 0.6)).astype(np.float32)
        frames = [dimming * (frame + paling * (frame.mean(0) - frame)) for frame in frames]
    if rng.random() < 0.3:
        strength = 2 ** rng.uniform(-9, -5.5)
        colour = rng.choice([0, rng.uniform(0, 1.2)], p=(0.35, 0.65))
        coarse = rng.random() < 0.5
        frames = [frame + np.float32(strength) * _grain(frame.shape, colour, coarse, rng) for frame in frames]
    frames = [frame.clip(0, 1) for frame in frames]
    if rng.random() < 0.1:
        seed = rng.integers(2**32)
        drawn = (graphics.drawn_on(np.moveaxis(each, 0, -1), fonts, np.random.default_rng(seed)) for each in frames)
        frames = [np.moveaxis(each, -1, 0) for each in drawn]
    return frames


def _grain(shape: tuple[int, ...], colour: float, coarse: bool, rng: np.random.Generator) -> np.ndarray:
    noise = rng.standard_normal((4 if colour else 1, shape[1] + 1, shape[2] + 1), np.float32)
    noise = noise[:1] + np.float32(colour) * noise[-3:]
    return (
        (noise[:, 1:, 1:] + noise[:, :-1, 1:] + noise[:, 1:, :-1] + noise[:, :-1, :-1]) / 2
        if coarse
        else noise[:, 1:, 1:]
    )


def arrived(
    frames: list[np.ndarray], coded: bool, rng: np.random.Generator, codecs: dict[str, tuple[float, int, int]] = CODECS
) -> list[np.ndarray]:
    """Damage frames as delivery does: code them, or else only subsample or round them.

    Some frames come back as stills, whose chroma another program enlarged.
    """
    if not coded and rng.random() < 0.55:
        steps = rng.choice([255, 876], p=(0.85, 0.15))
        return [(frame * steps).round() / steps for frame in frames]
    down = 2 if coded or rng.random() < 0.7 else 1
    format = FrameFormat(frames[0].shape[2], frames[0].shape[1], 8, ColorSpec(), (2, down), (0.0, (down - 1) / 2))
    if down == 1 or rng.random() < 0.4:
        planes = [_subsampled_centred(frame, down) for frame in frames]
    else:
        planes = [damage.subsampled(np.moveaxis(frame, 0, -1)) for frame in frames]
    if coded:
        codec = rng.choice(list(codecs), p=[share for share, *_ in codecs.values()])
        level = int(rng.integers(*codecs[codec][1:], endpoint=True))
        planes = recoded(planes, format, codec, level, str(rng.choice(PRESETS[codec])))
    if rng.random() < 0.5:
        return [to_rgb(each, format) for each in planes]
    method = rng.choice([Image.Resampling.NEAREST, Image.Resampling.BILINEAR, _BICUBIC, -1])
    stills = (to_rgb(each, format) if method < 0 else _upsampled_to_rgb(each, method) for each in planes)
    return [(still * 255).round() / 255 for still in stills]


def _subsampled_centred(frame: np.ndarray, down: int) -> Planes:
    """Make 4:2:0 or 4:2:2 as many scalers do: sharper than `damage.subsampled`, with chroma between the columns."""
    luma, *chroma = np.tensordot(damage.TO_CODES[:, :3], frame, 1) + damage.TO_CODES[:, 3, None, None]
    halves = (Image.fromarray(plane).resize((plane.shape[1] // 2, len(plane) // down), _BICUBIC) for plane in chroma)
    return tuple(np.asarray(plane).round().clip(0, 255).astype(np.uint8) for plane in (luma, *halves))


def _upsampled_to_rgb(planes: Planes, method: int) -> np.ndarray:
    whole = [Image.fromarray(plane.astype(np.float32)).resize(planes[0].shape[::-1], method) for plane in planes]
    return (np.tensordot(_TO_RGB[:, :3], np.array(whole), 1) + _TO_RGB[:, 3, None, None]).clip(0, 1)
