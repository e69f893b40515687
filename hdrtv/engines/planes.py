"""Integer planes to R'G'B' and back, as PyTorch modules that also export to ONNX. All arithmetic is FP32.

A frame travels as one flat uint8 tensor: its three planes in turn, with wider samples as little-endian byte pairs,
because TensorRT has no 16-bit integers. Colour is a list of three (H, W) tensors, which compilers fuse well, and
matrices are applied as sums, since a GPU may run matrix products in TF32.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from hdrtv.color.gamut import luminance
from hdrtv.color.spec import HLG_DISPLAY_NITS, Transfer
from hdrtv.color.transfer import HLG_A, HLG_B, HLG_C, hlg_system_gamma, nits_to_pq, pq_to_nits
from hdrtv.color.ycbcr import LIMITED_WHITE, SUPER_WHITE_SLOPE, codes_to_rgb, rgb_to_codes
from hdrtv.compiled import overshoot
from hdrtv.engines import chroma
from hdrtv.engines.windows import Resample, highest_nearby, maxima, mean_nearby, means, sampling
from hdrtv.frames import FrameFormat, Planes
from hdrtv.models.highlights import LUMA_WEIGHTS, height_of

Channels = list[Tensor]
P010_SHIFT = 6


def frame_bytes(format: FrameFormat) -> int:
    return sum(height * width for height, width in format.plane_shapes) * np.dtype(format.dtype).itemsize


def planes_in(buffer: np.ndarray, format: FrameFormat) -> Planes:
    """Return views of the planes in a flat uint8 frame."""
    ends = np.cumsum([height * width for height, width in format.plane_shapes])
    parts = np.split(buffer.view(format.dtype), ends[:-1])
    return tuple(part.reshape(shape) for part, shape in zip(parts, format.plane_shapes, strict=True))


def mix(matrix: Tensor, channels: Sequence[Tensor]) -> Channels:
    return [matrix[i, 0] * channels[0] + matrix[i, 1] * channels[1] + matrix[i, 2] * channels[2] for i in range(3)]


def brightest(channels: Sequence[Tensor]) -> Tensor:
    return torch.maximum(torch.maximum(channels[0], channels[1]), channels[2])


def dimmest(channels: Sequence[Tensor]) -> Tensor:
    return torch.minimum(torch.minimum(channels[0], channels[1]), channels[2])


def heights(rgb: Sequence[Tensor]) -> Tensor:
    red, green, blue = (weight * channel for weight, channel in zip(LUMA_WEIGHTS, rgb, strict=True))
    return height_of(brightest(rgb), red + green + blue)


def limited(channel: Tensor, ceiling: Tensor) -> Tensor:
    return torch.minimum(channel.clamp(min=0), ceiling)


def code_planes(frame: Tensor, format: FrameFormat) -> Channels:
    codes = frame.float()
    if format.bits > 8:
        pairs = codes.reshape(-1, 2)
        codes = pairs[:, 0] + 256 * pairs[:, 1]
    planes = []
    start = 0
    for height, width in format.plane_shapes:
        planes.append(codes[start : start + height * width].reshape(height, width))
        start += height * width
    return planes


def rgb_of(
    codes: Sequence[Tensor], to_rgb: Tensor, ceiling: Tensor | None = None, lead: Tensor | float = 0.0
) -> Channels:
    """Convert three planes of codes of one shape, by their 3x4 matrix, to R'G'B' from 0 to `ceiling` or 1.

    `lead` is the `Baked.super_white_lead`.
    """
    rgb = [channel + to_rgb[index, 3] for index, channel in enumerate(mix(to_rgb, codes))]
    if ceiling is None:
        return [channel.clamp(0, 1) for channel in rgb]
    luma_over_white = codes[0] * to_rgb[0, 0] - (LIMITED_WHITE - lead)
    top = torch.minimum((1 + SUPER_WHITE_SLOPE * luma_over_white).clamp(min=1), ceiling)
    return [limited(channel, top) for channel in rgb]


class ReadPlanes(nn.Module):
    """Converts a frame's codes, by its 3x4 matrix, to R'G'B' from 0 to a ceiling, at some or all rows and columns."""

    def __init__(self, format: FrameFormat, rows: np.ndarray | None = None, columns: np.ndarray | None = None) -> None:
        super().__init__()
        rows = np.arange(format.height) if rows is None else rows
        columns = np.arange(format.width) if columns is None else columns
        across, down = format.chroma_step
        left, top = format.chroma_origin
        self.luma = sampling(format.plane_shapes[0], rows, columns)
        self.chroma = sampling(format.plane_shapes[1], (rows - top) / down, (columns - left) / across)

    def forward(
        self, frame: Channels, to_rgb: Tensor, ceiling: Tensor | None = None, lead: Tensor | float = 0.0
    ) -> Channels:
        luma, blue, red = frame
        return rgb_of([self.luma(luma), self.chroma(blue), self.chroma(red)], to_rgb, ceiling, lead)


class WritePlanes(nn.Module):
    """Converts R'G'B' to a frame's codes and its light (2, H): each row's peak and sum of max(R, G, B), in nits.

    If it `is_leaning`, the SDR source says where subsampled chroma leans toward the brighter pixels, as
    `hdrtv.engines.chroma` explains.
    """

    to_codes: Tensor

    def __init__(self, format: FrameFormat, is_leaning: bool) -> None:
        super().__init__()
        self.format = format
        self.is_leaning = is_leaning
        self.register_buffer("to_codes", torch.tensor(rgb_to_codes(format.color, format.bits), dtype=torch.float32))
        size = format.plane_shapes[0]
        across, down = format.chroma_step
        patches = -(-size[0] // chroma.PATCH), -(-size[1] // chroma.PATCH)
        rows = np.arange(chroma.PATCH_ROW_STEP // 2, patches[0] * chroma.PATCH, chroma.PATCH_ROW_STEP)
        self.some_rows = Resample(0, size[0], rows)
        centres = (np.arange(0, size[0], down) + 0.5, np.arange(0, size[1], across) + 0.5)
        self.from_patches = sampling(patches, *(each / chroma.PATCH - 0.5 for each in centres))
        self.limit = LimitLuma(format) if overshoot.needs_limit(format) else None

    def forward(self, rgb: Channels, sdr: Channels) -> tuple[Channels, Tensor]:
        nits = _hlg_top_nits(rgb) if self.format.color.transfer is Transfer.HLG else pq_to_nits(brightest(rgb))
        planes = mix(self.to_codes, rgb)
        if self.format.chroma_step != (1, 1) and not self.is_leaning:
            planes[1:] = map(self._subsampled, planes[1:])
        elif self.format.chroma_step != (1, 1):
            lean = self._lean(sdr)
            weight = (planes[0] / self.to_codes[0, :3].sum()) ** 8 + chroma.LEAST_WEIGHT
            mass = self._subsampled(weight)
            for index in (1, 2):
                plain = self._subsampled(planes[index])
                planes[index] = plain + lean * (self._subsampled(weight * planes[index]) / mass - plain)
        planes = [(plane + self.to_codes[index, 3] + 0.5).floor() for index, plane in enumerate(planes)]
        if self.format.color.full_range:  # It has no room beyond black and white.
            planes = [plane.clamp(0, 2**self.format.bits - 1) for plane in planes]
        light = torch.stack([nits.amax(1), nits.sum(1)])
        if self.limit:
            planes[0] = self.limit(planes, light[0].amax())
        return planes, light

    def _lean(self, sdr: Channels) -> Tensor:
        rgb = [self.some_rows(channel).clamp(max=1) for channel in sdr]
        bottom = dimmest(rgb)
        patch = chroma.PATCH // chroma.PATCH_ROW_STEP, chroma.PATCH
        paleness, saturation = (mean_nearby(means(each, *patch)) for each in (bottom, brightest(rgb) - bottom))
        return self.from_patches(chroma.lean_of(highest_nearby(maxima(bottom, *patch)), paleness, saturation))

    def _subsampled(self, plane: Tensor) -> Tensor:
        if self.format.chroma_origin[1]:
            plane = 0.5 * (plane[::2] + plane[1::2])
        elif self.format.chroma_step[1] == 2:
            plane = _halve_rows(plane)
        return _halve_rows(plane.t()).t()


class LimitLuma(nn.Module):
    """Lowers luma where a frame would decode brighter than its peak in nits. `hdrtv.compiled.overshoot` says why."""

    def __init__(self, format: FrameFormat) -> None:
        super().__init__()
        self.to_rgb = codes_to_rgb(format.color, format.bits).tolist()
        chroma_shape = format.plane_shapes[1]
        rows = np.arange(format.height) / format.chroma_step[1]
        self.chroma = sampling(chroma_shape, rows, np.arange(format.width) / format.chroma_step[0])
        self.above, self.below = (Resample(0, chroma_shape[0], np.floor(rows) + ahead) for ahead in (0, 1))

    def forward(self, codes: Channels, peak_nits: Tensor) -> Tensor:
        luma, blue, red = codes
        span = 1 / self.to_rgb[0][0]
        usual = nits_to_pq(overshoot.ALLOWED * peak_nits)
        strict = torch.minimum(usual, nits_to_pq(peak_nits) + overshoot.ALLOWED_BESIDE_COLOUR)
        row_reach = ((self._reach(blue, red).amax(1, keepdim=True) + 1) * span).floor() + 2
        furthest = torch.maximum(self.above(row_reach), self.below(row_reach))
        limit = torch.where(furthest + overshoot.BLACK > (1 + overshoot.STRONG_COLOUR) * span, strict, usual)
        highest = ((limit - self._reach(self.chroma(blue), self.chroma(red))) * span + 1).floor()
        over = (luma - highest).clamp(min=0)
        return torch.maximum(luma - over - over.clamp(max=overshoot.SPARE_CODES), luma.clamp(max=overshoot.BLACK))

    def _reach(self, blue: Tensor, red: Tensor) -> Tensor:
        """Return the max(R', G', B') that chroma codes give at a luma code of zero."""
        return brightest([of_blue * blue + of_red * red + rest for _, of_blue, of_red, rest in self.to_rgb])


def flat_frame(codes: Channels, format: FrameFormat) -> Tensor:
    """Pack planes of codes of more than 8 bits as one flat uint8 frame, which is P010 if the format says so."""
    planes = [plane.reshape(-1) for plane in codes]
    if format.p010:
        planes = [2**P010_SHIFT * planes[0], 2**P010_SHIFT * torch.stack(planes[1:], 1).reshape(-1)]
    words = torch.cat(planes)
    high = (words / 256).floor()
    return torch.stack([words - 256 * high, high], 1).reshape(-1).to(torch.uint8)


def _hlg_top_nits(hlg: Channels) -> Tensor:
    """Compute max(R, G, B) in nits, as `hlg_to_nits` does for a 1,000-nit display."""
    scene = [torch.where(each <= 0.5, each * each / 3, (((each - HLG_C) / HLG_A).exp() + HLG_B) / 12) for each in hlg]
    red, green, blue = (weight * channel for weight, channel in zip(luminance(np.eye(3)).tolist(), scene, strict=True))
    gain = (red + green + blue).clamp(min=1e-12) ** (hlg_system_gamma(HLG_DISPLAY_NITS) - 1)
    return HLG_DISPLAY_NITS * gain * brightest(scene)


def _halve_rows(plane: Tensor) -> Tensor:
    """Halve the number of rows, with a 1-2-1 filter centred on the even ones."""
    odd = plane[1::2]
    return 0.5 * plane[::2] + 0.25 * (odd + torch.cat([plane[:1], odd[:-1]]))
