"""The statistics of a frame, in PyTorch. `hdrtv.analysis.measures` says what each is, and has the tuned copy."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from hdrtv.analysis import measures
from hdrtv.analysis.measures import OUTLINE_CELLS, OUTLINE_SAMPLES, SPREAD_BINS, SPREAD_SHARES, Needs
from hdrtv.color.gamut import luminance
from hdrtv.color.spec import PQ_PEAK_NITS
from hdrtv.color.transfer import nits_to_pq, pq_to_nits
from hdrtv.color.ycbcr import codes_to_rgb
from hdrtv.engines.inputs import Levels, Shapes
from hdrtv.engines.planes import Channels, ReadPlanes, brightest
from hdrtv.engines.windows import sampling
from hdrtv.frames import FrameFormat

MAX_SPREAD_SAMPLES = 300_000  # TensorRT cannot scatter into a histogram, and other ways to count cost far more.
_CHECKSUM_MODULUS = 1021  # With it, every sum stays a whole number that float32 holds exactly.


class MeasureSource(nn.Module):
    def __init__(self, format: FrameFormat, needs: Needs) -> None:
        super().__init__()
        self.format = format
        self.shapes: Shapes = {"bars": (4,)}
        self.shapes |= {"outline": (3, math.prod(OUTLINE_CELLS)), "checksum": (3,)} if needs.outline else {}
        self.shapes |= {"source_grid": _grid_shape(format)} if needs.source_grid else {}
        self.points = nn.ModuleList(sampling(shape, *measures.outline_points(shape)) for shape in format.plane_shapes)

    def forward(self, frame: Channels, levels: Levels[Tensor]) -> dict[str, Tensor]:
        top = (
            torch.where(levels.is_rgb > 0, brightest(frame), frame[0])
            if self.format.chroma_step == (1, 1)
            else frame[0]
        )
        is_lit = [(top.amax(axis) > levels.highest_black).float() for axis in (1, 0)]
        found = {"bars": torch.stack([_leading_zeros(each) for lines in is_lit for each in (lines, lines.flip(0))])}
        if "outline" in self.shapes:
            samples = torch.stack([points(plane) for points, plane in zip(self.points, frame, strict=True)])
            cells = samples.reshape(3, OUTLINE_CELLS[0], OUTLINE_SAMPLES, OUTLINE_CELLS[1], OUTLINE_SAMPLES)
            found["outline"] = cells.sum((2, 4))
            found["checksum"] = torch.stack([_checksum(plane) for plane in frame])
        if "source_grid" in self.shapes:
            found["source_grid"] = _grid(frame, self.format)
        return found


class MeasureOutput(nn.Module):
    """Measures a converted frame, from its codes and the light (2, H) that `WritePlanes` gives."""

    def __init__(self, format: FrameFormat, needs: Needs) -> None:
        super().__init__()
        self.format = format
        self.shapes: Shapes = {"light": (2,)}
        self.shapes |= {"output_grid": _grid_shape(format)} if needs.output_grid else {}
        self.shapes |= {"spread": (measures.SPREAD_LENGTH,)} if needs.spread else {}
        self.spread = _Spread(format) if needs.spread else None

    def forward(self, frame: Channels, light: Tensor) -> dict[str, Tensor]:
        found = {"light": torch.stack([light[0].amax(), light[1].sum()])}
        if "output_grid" in self.shapes:
            found["output_grid"] = _grid(frame, self.format)
        if self.spread:
            found["spread"] = self.spread(frame)
        return found


class _Spread(nn.Module):
    """Measures how a frame's light is distributed.

    The extremes come from every pixel, and the quantiles between them from a slanted lattice of pixels.
    """

    to_rgb: Tensor
    digits: Tensor
    ranks: Tensor
    high_rank: Tensor
    weights: Tensor
    pq_of_bins: Tensor

    def __init__(self, format: FrameFormat) -> None:
        super().__init__()
        pixels = format.width * format.height
        self.step = -(-pixels // MAX_SPREAD_SAMPLES)
        while math.gcd(self.step, format.width) > 1:  # So that every column is sampled alike.
            self.step += 1
        samples = -(-pixels // self.step)
        ranks = (SPREAD_SHARES[1:-1, None] * samples).clip(1, None)
        self.read = ReadPlanes(format)
        self.register_buffer("to_rgb", torch.tensor(codes_to_rgb(format.color, format.bits), dtype=torch.float32))
        self.register_buffer("digits", torch.arange(math.isqrt(SPREAD_BINS), dtype=torch.float32))
        self.register_buffer("ranks", torch.tensor(np.ceil(ranks), dtype=torch.float32))
        self.register_buffer("high_rank", torch.tensor([[float(math.ceil(measures.LUMINANCE_SHARE * samples))]]))
        self.register_buffer(
            "pq_of_bins", torch.tensor(measures.pq_of_bins(format.color)[:, None], dtype=torch.float32)
        )
        self.register_buffer("weights", torch.tensor(luminance(np.eye(3)), dtype=torch.float32))

    def forward(self, frame: Channels) -> Tensor:
        bins = [(channel * (SPREAD_BINS - 1) + 0.5).floor() for channel in self.read(frame, self.to_rgb)]
        top = brightest(bins)
        quantiles = self._quantiles(top.reshape(-1)[:: self.step], self.ranks)
        highest = torch.stack([channel.amax() for channel in bins])
        signals = torch.cat([highest, top.amin()[None], quantiles, highest.amax()[None]]) / (SPREAD_BINS - 1)
        sampled = torch.stack([channel.reshape(-1)[:: self.step] for channel in bins], -1)
        nits = (pq_to_nits(sampled / (SPREAD_BINS - 1)) * self.weights).sum(-1)
        high = self._quantiles((nits_to_pq(nits) * (SPREAD_BINS - 1) + 0.5).floor(), self.high_rank)
        high_nits = pq_to_nits(high / (SPREAD_BINS - 1))
        sdr_share = (nits <= measures.SDR_NITS).float().mean()
        mean = nn.functional.embedding(top.reshape(-1)[:: self.step].int(), self.pq_of_bins).mean()
        return torch.cat([signals, high_nits / PQ_PEAK_NITS, sdr_share[None], mean[None]])

    def _quantiles(self, bins: Tensor, ranks: Tensor) -> Tensor:
        """Return the bin that holds each rank, by way of a histogram.

        A bin's number is split into two digits. Multiplying their one-hot codes counts each pair.
        """
        base = math.isqrt(SPREAD_BINS)
        first = (bins[:, None] / base).floor()
        histogram = (first == self.digits).float().T @ (bins[:, None] - base * first == self.digits).float()
        return (histogram.reshape(-1).cumsum(0) < ranks).float().sum(1)


def _grid_shape(format: FrameFormat) -> tuple[int, int]:
    return 3, math.prod(measures.grid_shape(format))


def _grid(frame: Channels, format: FrameFormat) -> Tensor:
    return torch.stack([plane[points] for plane, points in zip(frame, measures.grid_slices(format), strict=True)])


def _leading_zeros(flags: Tensor) -> Tensor:
    return (1 - flags.cumsum(0).clamp(max=1)).sum()


def _checksum(plane: Tensor) -> Tensor:
    return _remainder(_remainder(plane, 256).sum(1), _CHECKSUM_MODULUS).sum()


def _remainder(values: Tensor, modulus: int) -> Tensor:
    return values - modulus * ((values + 0.5) / modulus).floor()
