from pathlib import Path

import numpy as np
import pytest
import torch

from harness.seeded import seeded_state
from hdrtv.models.kunet import KUNet
from hdrtv.models.published import kunet_from_published

EXPECTED = np.load(Path(__file__).parent / "data" / "expected.npz")
TOLERANCE = 2e-6  # A wrong sign in the deepest connection moves the output by only 1e-4.


@pytest.mark.parametrize("variant", ["image", "video"])
@torch.no_grad()
def test_reproduces_the_authors_network(variant):
    output = kunet_from_published(seeded_state(variant))(torch.from_numpy(EXPECTED["input"]))
    np.testing.assert_allclose(output, EXPECTED[variant], atol=TOLERANCE, rtol=0)


@torch.no_grad()
def test_reproduces_the_authors_training_branches():
    _, branches = kunet_from_published(seeded_state("video")).with_branches(torch.from_numpy(EXPECTED["input"]))
    expected = EXPECTED["video_aux"]
    np.testing.assert_allclose(np.stack(branches).reshape(expected.shape), expected, atol=TOLERANCE, rtol=0)


@pytest.mark.parametrize(
    ("variant", "branches", "count"),
    [("image", False, 1_136_643), ("video", False, 1_267_715), ("video", True, 2_160_911)],
)
def test_has_the_published_size(variant, branches, count):
    assert sum(parameter.numel() for parameter in KUNet(64, variant, branches).parameters()) == count
