"""Integer planes to R'G'B' and back, as PyTorch modules that also export to ONNX. All arithmetic is FP32.

A frame travels as one flat uint8 tensor: its three planes in turn, with wider samples as little-endian byte pairs,
because TensorRT has no 16-bit integers. Colour is a list of three (H, W) tensors, which compilers fuse well, and
matrices are applied as sums, since a GPU may run matrix products in TF32.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from hdrtv.color.transfer import pq_to_nits
from hdrtv.color.ycbcr import LIMITED_WHITE, SUPER_WHITE_SLOPE, rgb_to_codes
from hdrtv.frames import FrameFormat, Planes

Channels = list[Tensor]


def frame_bytes(format: FrameFormat) -> int:
    return sum(height * width for height, width in format.plane_shapes) * np.dtype(format.dtype).itemsize


def planes_in(buffer: np.ndarray, format: FrameFormat) -> Planes:
    """Views of the planes in a flat uint8 frame."""
    ends = np.cumsum([height * width for height, width in format.plane_shapes])
    parts = np.split(buffer.view(format.dtype), ends[:-1])
    return tuple(part.reshape(shape) for part, shape in zip(parts, format.plane_shapes, strict=True))


def mix(matrix: Tensor, channels: Sequence[Tensor]) -> Channels:
    return [matrix[i, 0] * channels[0] + matrix[i, 1] * channels[1] + matrix[i, 2] * channels[2] for i in range(3)]


def brightest(channels: Sequence[Tensor]) -> Tensor:
    return torch.maximum(torch.maximum(channels[0], channels[1]), channels[2])


def dimmest(channels: Sequence[Tensor]) -> Tensor:
    return torch.minimum(torch.minimum(channels[0], channels[1]), channels[2])


def limited(channel: Tensor, ceiling: Tensor) -> Tensor:
    return torch.minimum(channel.clamp(min=0), ceiling)


class Resample(nn.Module):
    """Linear interpolation of a plane along one axis, at fixed positions. Edges repeat."""

    before: Tensor
    after: Tensor
    weight: Tensor

    def __init__(self, axis: int, count: int, positions: np.ndarray) -> None:
        super().__init__()
        positions = positions.clip(0, count - 1)
        before = positions.astype(np.int32)
        self.axis, self.exact = axis, bool((before == positions).all())
        self.identity = self.exact and np.array_equal(before, np.arange(count))
        self.register_buffer("before", torch.tensor(before))
        self.register_buffer("after", torch.tensor(np.minimum(before + 1, count - 1)))
        self.register_buffer("weight", torch.tensor(np.expand_dims(positions - before, 1 - axis), dtype=torch.float32))

    def forward(self, plane: Tensor) -> Tensor:
        if self.identity:
            return plane
        first = plane.index_select(self.axis, self.before)
        return first if self.exact else first + self.weight * (plane.index_select(self.axis, self.after) - first)


class ReadPlanes(nn.Module):
    """A frame and its 3x4 matrix to R'G'B' from 0 to a ceiling, at some rows and columns, or at all of them."""

    def __init__(self, format: FrameFormat, rows: np.ndarray | None = None, columns: np.ndarray | None = None) -> None:
        super().__init__()
        self.format = format
        rows = np.arange(format.height) if rows is None else rows
        columns = np.arange(format.width) if columns is None else columns
        (across, down), (left, top) = format.chroma_step, format.chroma_origin
        chroma_height, chroma_width = format.plane_shapes[1]
        self.luma = nn.Sequential(Resample(0, format.height, rows), Resample(1, format.width, columns))
        self.chroma = nn.Sequential(
            Resample(0, chroma_height, (rows - top) / down), Resample(1, chroma_width, (columns - left) / across)
        )
        self.shapes = format.plane_shapes

    def forward(self, frame: Tensor, to_rgb: Tensor, ceiling: Tensor | None = None) -> Channels:
        codes = frame.float()
        if self.format.bits > 8:
            pairs = codes.reshape(-1, 2)
            codes = pairs[:, 0] + 256 * pairs[:, 1]
        planes, start = [], 0
        for resample, (height, width) in zip((self.luma, self.chroma, self.chroma), self.shapes, strict=True):
            planes.append(resample(codes[start : start + height * width].reshape(height, width)))
            start += height * width
        rgb = [channel + to_rgb[index, 3] for index, channel in enumerate(mix(to_rgb, planes))]
        if ceiling is None:
            return [channel.clamp(0, 1) for channel in rgb]
        top = torch.minimum((1 + SUPER_WHITE_SLOPE * (planes[0] * to_rgb[0, 0] - LIMITED_WHITE)).clamp(min=1), ceiling)
        return [limited(channel, top) for channel in rgb]


class WritePlanes(nn.Module):
    """PQ R'G'B' to a frame, and to its light (2, H): each row's peak and sum of max(R, G, B), in nits."""

    to_codes: Tensor

    def __init__(self, format: FrameFormat) -> None:
        super().__init__()
        self.format = format
        self.register_buffer("to_codes", torch.tensor(rgb_to_codes(format.color, format.bits), dtype=torch.float32))

    def forward(self, pq: Channels) -> tuple[Tensor, Tensor]:
        nits = pq_to_nits(brightest(pq))
        planes = mix(self.to_codes, pq)
        for index in (1, 2):
            if self.format.chroma_step[1] == 2:
                planes[index] = _halve_rows(planes[index])
            if self.format.chroma_step[0] == 2:
                planes[index] = _halve_rows(planes[index].t()).t()
        planes = [(plane + self.to_codes[index, 3] + 0.5).floor().reshape(-1) for index, plane in enumerate(planes)]
        if self.format.p010:
            planes = [64 * planes[0], 64 * torch.stack(planes[1:], 1).reshape(-1)]
        codes = torch.cat(planes)
        high = (codes / 256).floor()
        frame = torch.stack([codes - 256 * high, high], 1).reshape(-1).to(torch.uint8)
        return frame, torch.stack([nits.amax(1), nits.sum(1)])


def _halve_rows(plane: Tensor) -> Tensor:
    """A 1-2-1 filter centred on even rows."""
    odd = plane[1::2]
    return 0.5 * plane[::2] + 0.25 * (odd + torch.cat([plane[:1], odd[:-1]]))
