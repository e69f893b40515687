"""What every scene of the gauntlet is made, converted and measured with."""

from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np
from colour.models import eotf_inverse_ST2084, eotf_ST2084
from PIL import Image, ImageDraw, ImageFont

import hdrtv
from hdrtv.color.channels import top_of

LUMA = np.array([0.2627, 0.6780, 0.0593])
W = 1280
H = 720
TO_2020 = np.float32([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
NITS = eotf_ST2084(np.arange(4096) / 4095).astype(np.float32)
_WORDS = "we should have left earlier but nobody ever listens Editor Sound Music Camera Producer Goal Weather Live"
WORDS = _WORDS.split()


def to_codes(kr, kb):
    """The matrix from R'G'B' and a 1 to 8-bit Y'CbCr."""
    luma = np.array([kr, 1 - kr - kb, kb])
    rows = 219 * luma, 112 * ((0, 0, 1) - luma) / (1 - kb), 112 * ((1, 0, 0) - luma) / (1 - kr)
    return np.column_stack([rows, (16, 128, 128)])


def to_yuv(rgb):
    luma, *chroma = cv2.split(cv2.transform(rgb, to_codes(0.2126, 0.0722)))
    planes = luma, *(cv2.resize(plane, (W // 2, H // 2), interpolation=cv2.INTER_AREA) for plane in chroma)
    return av.VideoFrame.from_ndarray(
        np.concatenate(list(map(cv2.convertScaleAbs, planes)), None).reshape(-1, W), "yuv420p"
    )


def to_rgb(frame, kr=0.2126, kb=0.0722):
    kind, scale = (np.uint8, 1) if frame.format.components[0].bits == 8 else (np.uint16, 4)
    planes = (np.float32(np.frombuffer(p, kind).reshape(p.height, -1)[:, : p.width]) for p in frame.planes)
    matrix = np.linalg.inv(np.vstack([scale * to_codes(kr, kb), (0, 0, 0, 1)]))[:3]
    rgb = cv2.transform(cv2.merge([cv2.resize(plane, (W, H)) for plane in planes]), matrix)
    return rgb.clip(0, 1, out=rgb)


def direct(sdr):
    return 203 * cv2.transform(cv2.pow(sdr, 2.4), TO_2020)


def luminance(nits):
    return nits @ LUMA.astype(np.float32)


def codes(nits):
    return eotf_inverse_ST2084(nits) * 876


def box(x, y, w, h):
    mask = np.zeros((H, W), np.float32)
    mask[y : y + h, x : x + w] = 1
    return mask


def over(picture, alpha, colour=1.0):
    left, top, width, height = cv2.boundingRect(np.uint8(alpha > 0))
    covered = np.s_[top : top + height, left : left + width]
    result = picture.copy()
    result[covered] += alpha[covered][..., None] * (np.float32(colour) - picture[covered])
    return result


def grown(mask, pixels):
    return cv2.dilate(mask.astype(np.uint8), np.ones((2 * pixels + 1,) * 2, np.uint8)) > 0


def step(values):
    """The largest change from one frame to the next, as a percentage."""
    return 100 * abs(np.diff(np.log(values))).max()


@dataclass
class Bench:
    """`options` are those of the conversion. `quick` takes one picture where the whole gauntlet takes several."""

    folder: Path
    pictures: list
    clips: list
    plain: list = field(default_factory=list)  # Clips with no graphics in them.
    photos: list = field(default_factory=list)  # Photographs with none.
    named_clips: Path | None = None  # A folder with title.mp4, tilt.mp4, coffee.mp4 and cups.mp4.
    options: dict = field(default_factory=dict)
    seed: int = 0
    font: str | None = None  # Pillow's own by default, which training never uses where it has others.
    quick: bool = False

    def __post_init__(self):
        self.rng = np.random.default_rng(self.seed)

    def convert(self, pictures, crf=16, first=0, every=1, **options):
        """Yields frames from the `first` on, as they were decoded (R'G'B') and converted (linear BT.2020 nits)."""
        source = self.folder / "in.mp4"
        result = self.folder / "out.y4m"
        with av.open(source, "w") as container:
            stream = container.add_stream(
                "libx264", 25, width=W, height=H, pix_fmt="yuv420p", options={"crf": str(crf), "preset": "veryfast"}
            )
            context = stream.codec_context
            context.colorspace = context.color_primaries = context.color_trc = context.color_range = 1
            last = None
            for number, picture in enumerate(pictures):
                if picture is not last:
                    frame = to_yuv(picture.astype(np.float32, copy=False).clip(0, 1))
                    last = picture
                frame.pts = number
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
        hdrtv.convert(source, result, overwrite=True, **self.options | options)
        with av.open(source) as before, av.open(result) as after:
            pairs = zip(before.decode(video=0), after.decode(video=0), strict=True)
            for sdr, hdr in islice(pairs, first, None, every):
                yield to_rgb(sdr), NITS.take(cv2.multiply(to_rgb(hdr, 0.2627, 0.0593), (4095,) * 4, dtype=cv2.CV_32S))

    @staticmethod
    @cache
    def footage(path, count):
        with av.open(path) as container:
            return list(islice(container.decode(video=0), count))

    def shot(self, path, count, start=0):
        frames = self.footage(path, max(30, start + count))[start : start + count]
        return [
            cv2.resize(f.to_ndarray(format="rgb24"), (W, H), interpolation=cv2.INTER_CUBIC).astype(np.float32) / 255
            for f in frames
        ]

    def stills(self, count, least_highlights=0.01, all_needed=False):
        """Pictures that have highlights, but not mostly."""
        found = []
        count = 1 if self.quick and not all_needed else count
        for path in self.rng.permutation(self.pictures):
            picture = (
                cv2.resize(cv2.imread(str(path))[..., ::-1], (W, H), interpolation=cv2.INTER_CUBIC).astype(np.float32)
                / 255
            )
            if least_highlights < (top_of(picture) > 0.9).mean() < 0.15:
                found.append(picture)
            if len(found) == count:
                return found
        raise ValueError("too few of the pictures have highlights")

    def words(self, count):
        return " ".join(self.rng.choice(WORDS, count))

    def text(self, lines, size, outline=0, height=H):
        image = Image.new("L", (W, height))
        font = ImageFont.truetype(self.font, size) if self.font else ImageFont.load_default(size)
        for words, x, y in lines:
            ImageDraw.Draw(image).text((x, y), words, 255, font, "mm", stroke_width=outline + (not self.font))
        return np.float32(image) / 255
