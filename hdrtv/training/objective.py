"""What the training loop needs to know of a task. From here on down, only PyTorch and NumPy are needed."""

from typing import Any

import torch
from torch import Tensor, nn

from hdrtv.models.checkpoint import Checkpoint

Examples = dict[str, Tensor]  # Each has one entry for each example along its first axis.
STEPS = 4 * 255  # Pictures that are stored as int16 count in these, from 0 to 1.


def count_of(examples: Examples) -> int:
    return min(map(len, examples.values()), default=0)


def take(examples: Examples, indices: Tensor, device: torch.device) -> Examples:
    batch = {name: tensor[indices].to(device) for name, tensor in examples.items()}
    scales = {torch.int16: STEPS, torch.uint8: 255}
    return {name: tensor.float() / scales.get(tensor.dtype, 1) for name, tensor in batch.items()}


def has_bfloat16(tensor: Tensor) -> bool:
    """Whether its device has instructions for bfloat16, without which that is several times slower and not faster."""
    return torch.cuda.is_bf16_supported() if tensor.is_cuda else torch.cpu._is_avx512_bf16_supported()


class Objective(nn.Module):
    """Holds the model that is trained. Called with a batch, it gives the loss."""

    max_gradient: float

    def optimiser(self) -> torch.optim.Optimizer:
        return torch.optim.Adam([each for each in self.parameters() if each.requires_grad], betas=(0.9, 0.99))

    def clipped_apart(self) -> list[list[nn.Parameter]]:
        """Groups of parameters whose gradients are each limited to `max_gradient`."""
        return [list(self.parameters())]

    def measures(self, batch: Examples) -> dict[str, Tensor]:
        """Scores of each example, which are NaN where they do not apply."""
        raise NotImplementedError

    def checkpoint(self, training: dict[str, Any]) -> Checkpoint:
        raise NotImplementedError
