"""KUNet (Wang, Ye, Zhu, Li, Zhu and Li, IJCAI 2022), wired as the authors released it.

Where the released network and the paper's equations differ, this follows the network, so that its weights fit.
"""

from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import relu

from hdrtv.models.checkpoint import Parts

Variant = Literal["image", "video"]


def _conv(channels_in: int, channels_out: int, size: int = 3, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(channels_in, channels_out, size, stride, padding=size // 2)


def _doubling(width: int) -> nn.Sequential:
    return nn.Sequential(_conv(width, 4 * width), nn.PixelShuffle(2))


class Trunk(nn.Module):
    """The paper's R: one dense block run several times over, and a 1x1 merge of all its results."""

    def __init__(self, width: int, repeats: int) -> None:
        super().__init__()
        self.repeats = repeats
        self.layers = nn.ModuleList(_conv(width, width) for _ in range(2))
        self.mix = _conv(width, width, 1)
        self.merge = _conv(repeats * width, width, 1)

    def forward(self, features: Tensor) -> Tensor:
        results = []
        for _ in range(self.repeats):
            running = features
            for layer in self.layers:
                running = running + relu(layer(running))
            features = features + self.mix(running)
            results.append(features)
        return self.merge(torch.cat(results, 1))


class Connection(nn.Module):
    """The knowledge-inspired jump connection (KIC): a skip, weighted by its likeness to the main path."""

    def __init__(self, width: int, epsilon: float, parts: Parts) -> None:
        super().__init__()
        self.epsilon = epsilon
        self.parts = parts
        self.denoise = _conv(width, width)
        self.tone = nn.Sequential(_conv(width, width), nn.ReLU(), _conv(width, width), nn.ReLU())
        self.refine = _conv(width, width, 1)

    def forward(self, skip: Tensor, main: Tensor) -> Tensor:
        if self.parts.plain_skip or not (self.parts.kic_dm or self.parts.kic_f):
            return main + skip
        mapped = self.tone(skip + relu(self.denoise(relu(self.denoise(skip))))) if self.parts.kic_dm else skip
        if not self.parts.kic_f:
            return main + self.refine(mapped)
        # In FP32 whatever the convolutions use: in FP16, squares overflow and epsilon is zero.
        first = mapped.float()
        second = main.float()
        cosine = (first * second).sum(1, keepdim=True) / (self._length(first) * self._length(second))
        return main + self.refine(cosine.to(skip.dtype) * skip)

    def _length(self, features: Tensor) -> Tensor:
        return (features * features).sum(1, keepdim=True).clamp_min(self.epsilon**2).sqrt()


class KUNet(nn.Module):
    """The network maps (N, channels_in, H, W) to (N, channels_out, H, W). H and W must be multiples of 4.

    The defaults are the paper's HDRTV network. `branches` adds the four heads that only training uses.

    As published, the four blocks multiply up to a polynomial of degree 16, and cosines swing wildly where features
    vanish. A narrow network overflows on both. `bounded` keeps X within 0..2 and damps the cosines of short features.
    """

    def __init__(
        self,
        width: int = 64,
        variant: Variant = "video",
        branches: bool = False,
        channels_in: int = 3,
        channels_out: int = 3,
        bounded: bool = False,
        parts: Parts = Parts(),  # noqa: B008
    ) -> None:
        super().__init__()
        self.width = width
        self.variant = variant
        self.bounded = bounded
        self.parts = parts
        epsilon = 0.1 if bounded else 1e-8
        size = 3 if variant == "video" else 1
        self.first = _conv(channels_in, width)
        self.shared = _conv(width, width)  # Used by the head, and again by the tail.
        self.head = _conv(width, width)
        self.tail = _conv(width, width)
        self.last = _conv(width, channels_out)
        self.gain = nn.Sequential(_conv(width, width, size), _conv(width, width, size))  # The paper's X.
        self.offset = nn.Sequential(_conv(width, width, size), _conv(width, width, size))  # The paper's Y.
        self.trunks = nn.ModuleList(Trunk(width, repeats) for repeats in (4, 6, 4))
        self.downs = nn.ModuleList(_conv(width, width, stride=2) for _ in range(2))
        self.ups = nn.ModuleList(_doubling(width) for _ in range(2))
        self.connections = nn.ModuleList(Connection(width, epsilon, parts) for _ in range(3))  # From full size down.
        self.branches = nn.ModuleList(
            nn.Sequential(*(_doubling(width) for _ in range(doublings)), _conv(width, channels_out))
            for doublings in ((1, 2, 2, 1) if branches else ())
        )

    def forward(self, picture: Tensor) -> Tensor:
        return self._run(picture)[0]

    def with_branches(self, picture: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The output, and each training branch's own full-size estimate of it."""
        output, blocks = self._run(picture)
        return output, [branch(block) for branch, block in zip(self.branches, blocks, strict=False)]

    @torch.no_grad()
    def start_from_zero(self) -> None:
        """Set the weights for training, so that the output is zero and every block and skip passes its input on.

        From PyTorch's default weights, plain layers shrink the signal and the trunks swell it a hundredfold.
        """
        own: Any = self
        for layer in (own.first, own.shared, own.head, own.tail, *own.downs, *(up[0] for up in own.ups)):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="linear" if layer is own.shared else "relu")
            layer.bias.zero_()
        own.ups[1][0].weight *= 0.3
        identity = torch.eye(self.width)[..., None, None]
        for trunk in own.trunks:
            trunk.merge.weight.copy_(identity.repeat(1, trunk.repeats, 1, 1) / trunk.repeats)
        for connection in own.connections:
            connection.refine.weight.copy_(2 * identity)
        for layer in (own.last, own.gain[1], own.offset[1], *(trunk.mix for trunk in own.trunks)):
            layer.weight.zero_()
            layer.bias.zero_()
        own.gain[1].bias += not self.bounded

    def _block(self, trunk: int, features: Tensor) -> Tensor:
        """Run one knowledge-inspired block (KIB), with the trunk of this index."""
        result = self.trunks[trunk](features)
        if self.parts.x:
            gain = self.gain(features)
            result = result * (1 + gain.tanh() if self.bounded else gain)
        return result + self.offset(features) if self.parts.y else result

    def _run(self, picture: Tensor) -> tuple[Tensor, list[Tensor]]:
        full = relu(self.head(self.shared(relu(self.first(picture)))))
        half = self._block(0, relu(self.downs[0](full)))
        quarter = relu(self.downs[1](half))
        second = self._block(1, quarter)
        third = self._block(1, second)
        if self.variant == "video":
            third = third + second
        rising = relu(self.ups[0](self.connections[2](quarter, third)))
        fourth = self._block(2, self.connections[1](half, rising))
        joined = self.connections[0](full, relu(self.ups[1](fourth)))
        return self.last(relu(self.tail(self.shared(joined)))), [half, second, third, fourth]
