"""The picture faults that a mastering house rejects, measured from outside. The tests and a benchmark both run it.

Each scene is made from real footage, coded as 720p H.264, converted to Y4M, and measured in nits. It yields what it
measured, the value, and the lowest and the highest that are acceptable. `direct` meets all but those of `lamps`.
"""

from harness.gauntlet.bench import Bench
from harness.gauntlet.drawn import bars, fades, grain, graphics, lamps, neighbours, pans, whites
from harness.gauntlet.footage import harm, pumping, straps, title

__all__ = ["NAMED_CLIP_SCENES", "SCENES", "Bench"]

_ALL = (harm, title, straps, pumping, whites, graphics, neighbours, fades, bars, grain, pans, lamps)
SCENES = {scene.__name__: scene for scene in _ALL}
NAMED_CLIP_SCENES = ("title", "straps", "pumping")  # These need `Bench.named_clips`.
