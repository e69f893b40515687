"""Build the bundled looks again: python -m hdrtv.looks YOUTUBE.cube. It needs the ocio extra."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from hdrtv.color.transfer import nits_to_pq
from hdrtv.looks.down import BY_NAME
from hdrtv.looks.look import Look
from hdrtv.looks.luts import Lut, LutCoding
from hdrtv.looks.making.renderings import from_down_mapping, from_two_views
from hdrtv.looks.making.views import view_of
from hdrtv.looks.names import BUNDLED_LOOKS, bundled_path
from hdrtv.options import BROADCAST

_SDR_DISPLAY = "Rec.1886 Rec.709 - Display"
_HDR_DISPLAY = "Rec.2100-PQ - Display"
_ACES = {
    "aces1": ("v2.2.0_aces-v1.3_ocio-v2.4", "ACES 1.0 - SDR Video", "ACES 1.1 - HDR Video (1000 nits & Rec.2020 lim)"),
    "aces2": ("v4.0.0_aces-v2.0_ocio-v2.5", "ACES 2.0 - SDR 100 nits (Rec.709)", "ACES 2.0 - HDR 1000 nits (P3 D65)"),
}
_STEPS = 1 << 14  # PQ is rounded to this many steps, which is finer than any output and halves the files.


def build(name: str, youtube: Path) -> Look:
    if name == "youtube":
        lut = Lut.read(youtube, LutCoding())
        return from_down_mapping(lambda nits: lut(nits_to_pq(nits)))
    if name in _ACES:
        version, sdr, hdr = _ACES[name]
        config = f"ocio://studio-config-{version}"
        views = view_of(config, f"{_SDR_DISPLAY}/{sdr}", None), view_of(config, f"{_HDR_DISPLAY}/{hdr}", LutCoding())
        return from_two_views(*views, config)
    return from_down_mapping(lambda nits: BY_NAME[name](nits.clip(0, 1000)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("youtube", type=Path, help="Toru Yoshihara's HDR10_to_BT709_YouTube_Rev03.cube")
    youtube = parser.parse_args().youtube
    for name in BUNDLED_LOOKS.keys() - {BROADCAST}:
        look = build(name, youtube)
        rounded = replace(look, pq=np.round(look.pq * _STEPS) / _STEPS, deviation=np.round(look.deviation * 16) / 16)
        with bundled_path(name).open("wb") as file:
            rounded.write(file)
        print(name, look.facts)


if __name__ == "__main__":
    main()
