"""Relighting linear BT.2020 pictures (H, W, 3), since open HDR pictures have few strong colours and few lamps."""

import numpy as np

from hdrtv.color.gamut import luminance


def recoloured(linear: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Vary the white balance and saturation, and at times add stage light from well outside BT.709."""
    linear = linear * np.exp(rng.normal(0, 0.35 if rng.random() < 0.2 else 0.08, 3)).astype(np.float32)
    if rng.random() < 0.08:
        across = np.linspace(-1, 2, linear.shape[1], dtype=np.float32).clip(0, 1)[:, None]
        linear = linear * (across * _vivid(rng) + (1 - across) * _vivid(rng))
    grey = luminance(linear)[..., None] + 1e-6
    vivid = (linear / grey) ** rng.uniform(0.85, 1.6)
    return vivid * (grey / (luminance(vivid)[..., None] + 1e-6))


def with_lamps(scene: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Dim a picture of scene light, and add a few small lights with their glow: white, warm or vivid."""
    height, width = scene.shape[:2]
    y = np.arange(height, dtype=np.float32)
    x = np.arange(width, dtype=np.float32)
    scene = scene * 2 ** rng.uniform(-2.5, 0)
    for top, left in rng.uniform(0, (height, width), (rng.integers(1, 4), 2)).tolist():
        radius = width * 2 ** rng.uniform(-8.5, -5.5)
        glow = (1 + np.add.outer((y - top) ** 2, (x - left) ** 2) / radius**2) ** -rng.uniform(1.1, 2.5)
        warmth = rng.choice([0, rng.uniform(0.2, 1)])
        colour = _vivid(rng) if rng.random() < 0.25 else np.exp(warmth * np.array([0.4, 0, -0.8]))
        scene += glow[..., None] * (colour * 2 ** rng.uniform(2.5, 7)).astype(np.float32)
    return scene


def _vivid(rng: np.random.Generator) -> np.ndarray:
    colour = rng.permutation([1, rng.random() ** 2, rng.uniform(0.01, 0.2)]).astype(np.float32)
    return colour / colour.mean() ** 0.5
