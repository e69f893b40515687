"""Patterns just inside and just outside each of BT.1702's limits, made with colour-science."""

import colour
import numpy as np
import pytest

from hdrtv.color.spec import Transfer
from hdrtv.frames import output_picture_format
from hdrtv.metrics.flashing import FlashFinder, places_of

WIDTH, HEIGHT = 384, 216
SPACES = colour.RGB_COLOURSPACES["ITU-R BT.709"], colour.RGB_COLOURSPACES["ITU-R BT.2020"]


def codes(nits, transfer):
    """Of a grey, or of BT.709 light."""
    light = colour.RGB_to_RGB(np.ones(3) * nits, *SPACES).clip(0, None)
    invert = colour.models.eotf_inverse_ST2084 if transfer is Transfer.PQ else colour.models.eotf_inverse_BT2100_HLG
    return np.rint(65535 * np.nan_to_num(invert(light)))


def flashes(*areas, rate=30, transfer=Transfer.PQ):
    """Each area is a mask, the lights that it goes through in turn, and the frames at which it changes."""
    format, finder, found = output_picture_format(WIDTH, HEIGHT, transfer), FlashFinder(), []
    steps = [[codes(each, transfer) for each in lights] for _, lights, _ in areas]
    for number in range(max(max(turns) for _, _, turns in areas) + 4):
        frame = np.empty((HEIGHT, WIDTH, 3), np.uint16)
        frame[:] = codes(30, transfer)
        for (mask, _, turns), own in zip(areas, steps, strict=True):
            frame[mask] = own[sum(turn <= number for turn in turns) % len(own)]
        found.append(finder.is_flashing(places_of(tuple(np.moveaxis(frame, -1, 0)), format), format, number / rate))
    return any(found)


def band(start, share):
    return np.s_[:, round(start * WIDTH) : round((start + share) * WIDTH)]


def disc(share):
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    return np.pi * ((x - 190) ** 2 + (y - 105) ** 2) < share * WIDTH * HEIGHT


LARGE, STRONG, SEVEN = band(0.3, 0.27), (5, 100), range(2, 23, 3)


@pytest.mark.parametrize("transfer", [Transfer.PQ, Transfer.HLG])
@pytest.mark.parametrize(
    ("inside", "outside"),
    [
        ((50, 69.5), (50, 70.5)),
        ((400, 448), (400, 452)),  # A contrast of 1/17 is at 450.
        ((50, 60, 69, 60), (50, 60, 71, 60)),
        (((40, 5.3, 5.3), (3, 17, 17)), ((40, 4.7, 4.7), (3, 17, 17))),  # Red is 79% and 81% of the light.
        (((40, 0, 0), (30, 11, 11)), ((40, 0, 0), (30, 13, 13))),  # u'v' moves by just under and just over 0.2.
        (((0, 0, 100), (0, 0, 0)), ((60, 0, 0), (0, 0, 0))),
    ],
)
def test_the_size_of_a_change(inside, outside, transfer):
    turns = range(2, 30, 2)
    assert not flashes((LARGE, inside, turns), transfer=transfer)
    assert flashes((LARGE, outside, turns), transfer=transfer)


@pytest.mark.parametrize("shape", [disc, lambda share: band(0, share), lambda share: band(0.41, share)])
def test_the_area(shape):
    assert not flashes((shape(0.244), STRONG, SEVEN)) and flashes((shape(0.256), STRONG, SEVEN))


@pytest.mark.parametrize("rate", [24, 25, 30, 50, 60])
def test_the_count(rate):
    assert not flashes((LARGE, STRONG, SEVEN[:6]), rate=rate)
    assert not flashes((LARGE, STRONG, [*SEVEN[:6], 2 + rate]), rate=rate)
    assert flashes((LARGE, STRONG, [*SEVEN[:6], 1 + rate]), rate=rate)


def test_changes_must_oppose_each_other():
    assert not flashes((LARGE, (0, 25, 50, 75, 100, 75, 50, 25), range(2, 26, 2)))


def test_areas_add_up_only_if_they_change_together():
    left, right, slow = band(0, 0.15), band(0.5, 0.15), range(2, 29, 4)
    assert flashes((left, STRONG, slow), (right, STRONG, slow))
    assert flashes((left, STRONG, slow), (right, STRONG[::-1], slow))
    assert not flashes((left, STRONG, slow), (right, STRONG, range(4, 31, 4)))
    assert not flashes((left, STRONG, slow), (right, STRONG, slow[:5]))


def test_each_place_has_its_own_count():
    other = band(0.6, 0.4), STRONG, range(3, 21, 3)
    assert not flashes((LARGE, STRONG, SEVEN[:6]), other)
    assert flashes((LARGE, STRONG[::-1], SEVEN), other)


def test_a_fast_pan_over_fine_texture_is_no_flash():
    format, finder = output_picture_format(WIDTH, HEIGHT, Transfer.PQ), FlashFinder()
    texture = np.random.default_rng(0).choice([20_000, 40_000], (HEIGHT // 4, WIDTH)).repeat(4, 0).repeat(4, 1)
    frames = (texture[:, 21 * number :][:, :WIDTH].astype(np.uint16) for number in range(40))
    assert not any(finder.is_flashing(places_of((each,) * 3, format), format, n / 25) for n, each in enumerate(frames))
