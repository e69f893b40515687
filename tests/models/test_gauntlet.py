"""A quick form of the gauntlet, mostly on the project's own samples. `benchmarks.gauntlet` runs the whole."""

import av
import numpy as np
import pytest
from PIL import Image

from harness.gauntlet import NAMED_CLIP_SCENES, SCENES, Bench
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


def assert_passes(scene, bench):
    found = list(SCENES[scene](bench))
    assert found and [(what, value) for what, value, low, high in found if not low <= value <= high] == []


@pytest.mark.parametrize("scene", [name for name in SCENES if name not in NAMED_CLIP_SCENES])
def test_the_default_picture_passes(scene, pictures, tmp_path):
    clips = [SAMPLE, ROOM_SDR]
    assert_passes(scene, Bench(tmp_path, pictures, clips, plain=clips, photos=pictures, quick=True))


@pytest.mark.parametrize("scene", ["harm", *NAMED_CLIP_SCENES])
def test_it_passes_on_other_peoples_footage(scene, pictures, tmp_path, shared):
    clips, photos = shared / "data" / "clips", sorted((shared / "data" / "photos").glob("*.jpg"))
    plain = [clips / "cups.mp4", clips / "ceiling.mp4"]
    assert_passes(scene, Bench(tmp_path, pictures, [], plain, photos[::2], named_clips=clips, quick=True))
