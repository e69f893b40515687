"""The mappings from HDR to SDR that `--look` and `--down-lut` choose among."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hdrtv.color import broadcast, down_mappings
from hdrtv.color.ycbcr import SUPER_WHITE
from hdrtv.looks.luts import Lut, LutCoding
from hdrtv.notices import Notice
from hdrtv.options import BROADCAST

Mapping = Callable[[np.ndarray], np.ndarray]

BY_NAME: dict[str, Mapping] = {
    BROADCAST: broadcast.to_sdr,
    "bt2446a": down_mappings.bt2446a,
    "bt2446c": partial(down_mappings.bt2446c, highest=SUPER_WHITE),
    "bt2390": down_mappings.bt2390,
}


class DownMapping(NamedTuple):
    name: str
    to_sdr: Mapping  # From linear BT.2020 in nits (..., 3) to BT.709 R'G'B', with any super-whites.
    notices: tuple[Notice, ...] = ()

    def for_a_table(self, nits: np.ndarray) -> np.ndarray:
        """Map colours as `to_sdr` does, except that a table may hold signals below zero, which engines clip."""
        return broadcast.to_sdr_below_black(nits) if self.to_sdr is broadcast.to_sdr else self.to_sdr(nits)


def read_down_lut(path: Path, coding: LutCoding) -> DownMapping:
    lut = Lut.read(path, coding)
    lut.check_goes_down()
    return DownMapping(path.name, lambda nits: lut(lut.from_nits(nits)).clip(0, SUPER_WHITE), lut.notices)
