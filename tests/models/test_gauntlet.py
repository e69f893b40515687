"""A quick form of the gauntlet, on the project's own samples. `python -m benchmarks.gauntlet` runs the whole."""

import av
import numpy as np
import pytest
from PIL import Image

from harness.gauntlet import SCENES, Bench
from tests.conftest import ROOM_SDR, SAMPLE


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    """Frames of both samples, exposed so that 6% of each is above 0.9."""
    folder = tmp_path_factory.mktemp("pictures")
    for path in (SAMPLE, ROOM_SDR):
        with av.open(path) as container:
            for number, frame in list(enumerate(container.decode(video=0)))[::40]:
                rgb = frame.to_ndarray(format="rgb24")
                rgb = rgb * (0.9 * 255 / np.percentile(rgb.max(-1), 94))
                Image.fromarray(np.uint8(rgb.clip(0, 255))).save(folder / f"{path.stem}-{number}.png")
    return sorted(folder.iterdir())


@pytest.mark.parametrize("scene", SCENES)
def test_the_default_picture_passes(scene, pictures, tmp_path):
    found = list(SCENES[scene](Bench(tmp_path, pictures, [SAMPLE, ROOM_SDR], quick=True)))
    assert found and [(what, value) for what, value, low, high in found if not low <= value <= high] == []
