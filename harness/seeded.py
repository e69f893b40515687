"""Untrained weights, under the authors' key names, for which the authors' own network's outputs are known."""

import json
from pathlib import Path

import numpy as np
import torch

KEYS = Path(__file__).with_name("keys.json")


def seeded_state(variant, width=64):
    random = np.random.RandomState(0)
    state = {}
    for key, shape in json.loads(KEYS.read_text())[variant].items():
        shape = [size * width // 64 if size >= 64 else size for size in shape]
        scale = 0.05 if key.endswith("bias") else 0.7 / np.sqrt(np.prod(shape[1:]))
        state[key] = torch.tensor(random.standard_normal(shape) * scale, dtype=torch.float32)
    return state


def lively_state(variant, width=64):
    """The same, with the last layer scaled to fill PQ's range. As drawn, most output would be clamped to black."""
    state = seeded_state(variant, width)
    state["conv_last.weight"] *= 8
    state["conv_last.bias"] = torch.full((3,), 0.45)
    return state
