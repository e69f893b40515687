import numpy as np

import hdrtv
from hdrtv.models.smoothing import Smoother
from tests.conftest import ROOM_SDR
from tests.tools import read_frames


def analyses(count, guide=0.5, seed=0):
    """Noisy maps, over a picture that stays the same."""
    maps = np.random.default_rng(seed).normal(0, 1, (count, 2, 12, 16))
    return np.concatenate([maps, 0 * maps, np.full_like(maps, guide)], 1).astype(np.float32)


def test_it_calms_a_still_picture_whatever_the_batches():
    noisy = analyses(40)
    whole, smoother = Smoother()(noisy), Smoother()
    assert np.diff(whole[10:, :2], axis=0).std() < 0.15 * np.diff(noisy[:, :2], axis=0).std()
    np.testing.assert_array_equal(np.concatenate([smoother(part) for part in np.split(noisy, [1, 4, 30])]), whole)


def test_a_cut_forgets_everything():
    after = analyses(5, guide=0.62, seed=1)
    np.testing.assert_allclose(Smoother()(np.concatenate([analyses(12), after]))[12:], Smoother()(after), atol=1e-6)


def test_a_caption_has_its_own_fields_from_its_first_frame():
    frames = analyses(12)
    frames[-1, 5, 5, 8] = 0.9
    maps = Smoother()(frames)[-1, :2]
    np.testing.assert_allclose(maps[:, 4:7, 7:10], frames[-1, :2, 4:7, 7:10], atol=1e-6)
    assert np.abs(maps[:, 0] - frames[-1, :2, 0]).mean() > 0.3


def test_an_excerpt_has_the_frames_that_the_whole_has(tmp_path):
    hdrtv.convert(ROOM_SDR, tmp_path / "whole.y4m")
    hdrtv.convert(ROOM_SDR, tmp_path / "part.y4m", start=1.2, duration=0.4)
    np.testing.assert_equal(read_frames(tmp_path / "part.y4m"), read_frames(tmp_path / "whole.y4m")[30:40])
