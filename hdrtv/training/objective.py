"""What the training loop needs to know of a task. The loop and the objectives need only PyTorch and NumPy."""

import torch
from torch import Tensor, nn

from hdrtv.models.checkpoint import Checkpoint

Examples = dict[str, Tensor]  # Each tensor has one entry for each example along its first axis.
STEPS = 4 * 255  # A picture that is stored as int16 has this many steps from 0 to 1.


def count_of(examples: Examples) -> int:
    return min(map(len, examples.values()), default=0)


def take(examples: Examples, indices: Tensor, device: torch.device) -> Examples:
    batch = {name: tensor[indices].to(device) for name, tensor in examples.items()}
    scales = {torch.int16: STEPS, torch.uint8: 255}
    return {name: tensor.float() / scales.get(tensor.dtype, 1) for name, tensor in batch.items()}


def has_bfloat16(tensor: Tensor) -> bool:
    """Tell whether the tensor's device has bfloat16 instructions. Without them, bfloat16 is several times slower."""
    return torch.cuda.is_bf16_supported() if tensor.is_cuda else torch.cpu._is_avx512_bf16_supported()


class Objective(nn.Module):
    """The model that a task trains, and its loss, which calling the objective with a batch gives."""

    max_gradient: float

    def optimiser(self) -> torch.optim.Optimizer:
        return torch.optim.Adam([each for each in self.parameters() if each.requires_grad], betas=(0.9, 0.99))

    def clipped_apart(self) -> list[list[nn.Parameter]]:
        """Group the parameters. The gradient of each group is limited to `max_gradient` on its own."""
        return [list(self.parameters())]

    def measures(self, batch: Examples) -> dict[str, Tensor]:
        """Score each example of a batch. A score is NaN where it does not apply."""
        raise NotImplementedError

    def checkpoint(self, training: dict[str, object]) -> Checkpoint:
        raise NotImplementedError
