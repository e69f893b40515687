"""HDR10+: the metadata of SMPTE ST 2094-40 as an ITU-T T.35 payload, with one window and no tone curve."""

from typing import NamedTuple

PERCENTILES = {1: 1, 25: 25, 50: 50, 75: 75, 90: 90, 95: 95, 99: 99.98}  # By the index that is written.
_HIGH_LUMINANCE = 5  # This index holds DistributionY99, and not a percentile of max(R, G, B).
_SDR_PERCENTAGE = 10  # This index holds DistributionY100nit.
_HEAD = bytes.fromhex("b5003c000104")  # The country, the provider and the application.
_STEPS_A_NIT = 10
_LEVEL_BITS = 17
_WINDOW_BITS = 153  # The size of each window after the first.


class Scene(NamedTuple):
    """A shot's light, in nits."""

    highest: tuple[float, ...]  # The maxima of red, green and blue.
    average: float  # The mean of max(R, G, B). The percentiles are of max(R, G, B) too.
    percentiles: tuple[float, ...] = ()
    high_luminance: float = 0  # The highest of its frames' 99.99th percentiles of luminance.
    sdr_share: float = 0  # The share of pixels whose luminance is at most 100 nits.


def payload(scene: Scene) -> bytes:
    def level(nits: float) -> tuple[int, int]:
        return round(_STEPS_A_NIT * nits), _LEVEL_BITS

    slots = dict(zip(PERCENTILES, map(level, scene.percentiles), strict=True))
    slots[_HIGH_LUMINANCE] = level(scene.high_luminance)
    slots[_SDR_PERCENTAGE] = round(100 * scene.sdr_share), _LEVEL_BITS
    # Version 1; one window; no targeted display, which is what makes it profile A.
    fields = [(1, 8), (1, 2), (0, 27), (0, 1), *map(level, scene.highest), level(scene.average), (len(slots), 4)]
    for index, value in sorted(slots.items()):
        fields += [(index, 7), value]
    bits = "".join(f"{value:0{width}b}" for value, width in fields) + "0" * 13  # No bright share, and three flags.
    bits += "0" * (-len(bits) % 8)
    return _HEAD + int(bits, 2).to_bytes(len(bits) // 8)


def scene_in(metadata: bytes) -> Scene | None:
    """The whole frame's maxima and average, from any bytes that hold a payload."""
    if (start := metadata.find(_HEAD)) < 0:
        return None
    bits = "".join(f"{byte:08b}" for byte in metadata[start + len(_HEAD) :][:400]).ljust(4000, "0")
    at = 10 + _WINDOW_BITS * max(0, int(bits[8:10], 2) - 1) + 28
    if bits[at - 1] == "1":  # A table of the targeted display's peaks comes first.
        at += 10 + 4 * min(25, int(bits[at : at + 5], 2)) * min(25, int(bits[at + 5 : at + 10], 2))
    *highest, average = (int(bits[at + _LEVEL_BITS * each :][:_LEVEL_BITS], 2) / _STEPS_A_NIT for each in range(4))
    return Scene(tuple(highest), average)
