import numpy as np
import pytest
import torch

from hdrtv.engines.tiling import plan_tiles
from hdrtv.kinds.paper_graph import PaperNetwork
from hdrtv.kinds.restorer import StoredRestorer
from hdrtv.models.checkpoint import Parts
from hdrtv.models.kunet import KUNet
from hdrtv.models.restorer import Restorer


@pytest.mark.parametrize("receptive_field", [PaperNetwork.receptive_field, StoredRestorer.receptive_field])
def test_tiles_cover_every_size_once_within_budget_and_with_their_overlap(receptive_field):
    rng = np.random.default_rng(0)
    sizes = [
        (4320, 7680),
        (1, 1),
        (receptive_field.least_side, receptive_field.least_side + 1),
        *rng.integers(1, 3000, (30, 2)).tolist(),
    ]
    for height, width in sizes:
        budget = int(10 ** rng.uniform(5, 7))
        plan, covered = (
            plan_tiles(height, width, budget, receptive_field),
            np.zeros(receptive_field.padded(height, width), np.uint8),
        )
        assert np.prod(plan.tile_size) <= max(budget, receptive_field.least_side**2)
        for spans in plan.tiles:
            covered[spans[0].kept, spans[1].kept] += 1
            for (read, kept, in_tile), length, side in zip(spans, covered.shape, plan.tile_size, strict=True):
                assert (read.start % receptive_field.step, side % receptive_field.step, read.stop - read.start) == (
                    0,
                    0,
                    side,
                )
                assert range(length)[read][in_tile] == range(length)[kept]
                assert read.start == 0 or kept.start - read.start >= receptive_field.halo
                assert read.stop == length or read.stop - kept.stop >= receptive_field.halo
        assert (covered == 1).all()


def test_a_picture_that_fits_is_one_tile():
    assert plan_tiles(1080, 1920, 1080 * 1920, PaperNetwork.receptive_field).pixels == 1080 * 1920


@pytest.mark.parametrize(
    ("network", "receptive_field"),
    [(KUNet(2), PaperNetwork.receptive_field), (Restorer(2, Parts()), StoredRestorer.receptive_field)],
)
def test_the_overlap_spans_all_that_a_pixel_sees(network, receptive_field):
    picture = torch.rand(1, 3, receptive_field.step, 800)
    picture[..., 400 : 400 + receptive_field.step] = torch.nan  # It spreads to every output that depends on it.
    reached = network(picture).isnan().any(1).any(1)[0].nonzero()
    assert (
        receptive_field.halo - 2 * receptive_field.step
        <= max(400 - reached.min(), reached.max() - 399 - receptive_field.step)
        <= receptive_field.halo
    )
