"""What a user's LUT means: its range and its HDR transfer function, and whether its greys bear that out."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hdrtv.color.lut import tetrahedral
from hdrtv.color.spec import HLG_DISPLAY_NITS
from hdrtv.color.transfer import hlg_to_nits, nits_to_hlg, nits_to_pq
from hdrtv.color.ycbcr import SUPER_WHITE
from hdrtv.errors import InputError
from hdrtv.files.cubefile import CubeFile, read_cube_file
from hdrtv.notices import Notice, NoticeKind

_LEGAL_BLACK = 64 / 1023
_LEGAL_SPAN = 876 / 1023
_NEAR = 0.012  # How far a black or a white may be from its place: three eight-bit codes.
_ON_LEGAL_BLACK = 0.002  # How closely a LUT that passes sub-blacks through takes legal black to itself.
_SAYS_LEGAL = re.compile(r"(legal|narrow|limited|video)[-_ ]?(range|levels)|type[-_ ]?(iii|3)\b")
# Down-mappings give 80% grey to about 120 to 400 nits, and their gamut conversion raises the colour differences.
_BRIGHTEST_LIGHT_GREY = {"pq": 0.677, "hlg": 0.72}
_LEAST_GAMUT_GAIN = 1.15
_LEGAL_SIDES = {
    "full": (False, False),
    "legal": (True, True),
    "legal-to-full": (True, False),
    "full-to-legal": (False, True),
}


class LutCoding(NamedTuple):
    """The options --lut-range and --lut-transfer. None stands for one that was not given."""

    range: str | None = None
    transfer: str | None = None


def is_cube(path: Path) -> bool:
    return path.suffix.lower() == ".cube"


@dataclass(frozen=True, eq=False)
class Lut:
    """A .cube LUT with its coding. Calling it maps signals (..., 3), from 0 at black to 1 at white in any range."""

    path: Path
    cube: CubeFile
    coding: LutCoding

    @classmethod
    def read(cls, path: Path, coding: LutCoding) -> "Lut":
        return cls(path, read_cube_file(path), coding)

    @property
    def is_legal(self) -> tuple[bool, bool]:
        return _LEGAL_SIDES[self.coding.range] if self.coding.range else self.cube.is_legal

    @property
    def takes_super_whites(self) -> bool:
        domain = self.cube.table_domain if self.cube.curves is None else self.cube.curves_domain
        return self.is_legal[0] or bool(domain[1].min() > 1 + _NEAR)

    @property
    def is_range_assumed(self) -> bool:
        return self.coding.range is None and not any(self.cube.is_legal) and not self.takes_super_whites

    @property
    def notices(self) -> tuple[Notice, ...]:
        text = f"assumed that {self.path.name} is full range; a broadcaster's LUT needs --lut-range legal"
        return (Notice(NoticeKind.ASSUMED, text),) if self.is_range_assumed else ()

    def __call__(self, signal: np.ndarray) -> np.ndarray:
        return self.output_of(_LEGAL_BLACK + _LEGAL_SPAN * signal if self.is_legal[0] else signal)

    def output_of(self, values: np.ndarray) -> np.ndarray:
        """Give the output signal for values on the LUT's own input scale."""
        cube = self.cube
        if cube.curves is not None:
            places = np.linspace(cube.curves_domain[0], cube.curves_domain[1], len(cube.curves))
            values = np.stack([np.interp(values[..., c], places[:, c], cube.curves[:, c]) for c in range(3)], -1)
        if cube.table is not None:
            values = tetrahedral(cube.table, (values - cube.table_domain[0]) / np.diff(cube.table_domain, axis=0)[0])
        return (values - _LEGAL_BLACK) / _LEGAL_SPAN if self.is_legal[1] else values

    def to_pq(self, signal: np.ndarray) -> np.ndarray:
        """Convert the signal of the LUT's HDR side, which is PQ or HLG, to PQ."""
        return nits_to_pq(hlg_to_nits(signal.clip(0, None), HLG_DISPLAY_NITS)) if self.is_hlg else signal.clip(0, 1)

    def from_nits(self, nits: np.ndarray) -> np.ndarray:
        """Convert linear BT.2020 to the signal of the LUT's HDR side."""
        highest = SUPER_WHITE if self.takes_super_whites else 1.0
        return nits_to_hlg(nits, HLG_DISPLAY_NITS, highest) if self.is_hlg else nits_to_pq(nits)

    @property
    def is_hlg(self) -> bool:
        return self.coding.transfer == "hlg"

    def greys(self, *signals: float) -> np.ndarray:
        return self(np.repeat(np.c_[list(signals)], 3, 1)).mean(1)

    def refusal(self, cause: str) -> InputError:
        return InputError(f"{self.path} {cause}")

    def check_transfer(self) -> None:
        """Refuse a LUT that is named as HLG when no transfer was given. Colours cannot tell PQ from HLG."""
        words = f"{self.path.name} {self.cube.title}".lower()
        if self.coding.transfer is None and "hlg" in words and not re.search("pq|2084|hdr10", words):
            raise self.refusal("has HLG in its name; pass --lut-transfer hlg, or pq if it is not")

    def check_output_range(self, black: float, white: float) -> None:
        """Refuse a LUT that is taken for full range, if its lowest and highest greys look like legal range."""
        # A LUT may lift its blacks on purpose. If the user says that it is full range, white must disagree too.
        is_sure = self.coding.range is None or abs(white - _LEGAL_BLACK - _LEGAL_SPAN) < _NEAR
        if not self.is_legal[1] and abs(black - _LEGAL_BLACK) < _NEAR and is_sure:
            way_out = "pass --lut-range legal, or full-to-legal if its input is full range"
            raise self.refusal(f"puts black at {black:.1%}, as legal range does; {way_out}")

    def check_range(self) -> None:
        """Refuse a LUT from one video signal to another, if its greys contradict its input or output range."""
        black, below_legal, above_legal, white = self.greys(0, 0.06, 0.1, 1)
        if white < black + 0.1:
            raise self.refusal("makes white no brighter than black, so it is no rendering")
        self.check_output_range(black, white)
        if self.is_legal[1] and black < -_NEAR / 2:
            raise self.refusal(
                "goes below legal black, so its output is full range; leave out --lut-range, or correct it"
            )
        if self.is_legal[0] and black > _NEAR:
            raise self.refusal("lifts legal black, so its input is full range; leave out --lut-range, or correct it")
        if (
            self.coding.range is None
            and not self.is_legal[0]
            and below_legal - black < 0.001 < above_legal - black - 0.01
        ):
            raise self.refusal(
                "takes all below 6% for black, as legal range does; pass --lut-range legal-to-full, or full"
            )

        if self.is_range_assumed:
            self._check_not_legal()

    def _check_not_legal(self) -> None:
        """Refuse a LUT with the marks of legal range. A broadcaster's passes sub-blacks, so its black is at 0 too."""
        way_out = "pass --lut-range legal, or full if it is not"
        words = f"{self.path.name} {self.cube.title} {self.cube.comments}".lower()
        if _SAYS_LEGAL.search(words):
            raise self.refusal(f"speaks of legal range in its name or its comments; {way_out}")
        signals = (0, _LEGAL_BLACK / 2, _LEGAL_BLACK)
        if np.abs(self.greys(*signals) - signals).max() < _ON_LEGAL_BLACK:
            raise self.refusal(f"leaves all below 6% as it is, as a legal-range LUT does; {way_out}")

    def _check_takes_hdr(self) -> None:
        """Refuse a LUT that neither compresses highlights nor converts the gamut, such as a grade from SDR to SDR."""
        light_grey, white, high, low = self.greys(_BRIGHTEST_LIGHT_GREY[self.coding.transfer or "pq"], 1, 0.5, 0.42)
        red, green, _ = self(np.array([[0.5, 0.42, 0.42]]))[0]
        is_uncompressed = light_grey < 0.8 * min(white, 1)
        if is_uncompressed and red - green < _LEAST_GAMUT_GAIN * (high - low):
            raise self.refusal("neither compresses highlights nor converts BT.2020, so it takes SDR, and not HDR")

    def check_goes_down(self) -> None:
        self.check_transfer()
        bright, white = self.greys(0.75, 1)  # 75% is 1,000 nits in PQ, and reference white in HLG.
        if bright < 0.7 and white > bright:
            cause = f"takes 75% to only {bright:.0%} and white to {white:.0%}"
            raise self.refusal(f"{cause}, so it runs from SDR to HDR; give it to convert --look")
        self.check_range()
        self._check_takes_hdr()

    def check_goes_up(self) -> None:
        self.check_transfer()
        bright, white = self.greys(0.85, 1)
        if white > 0.9 and (white - bright < 0.02 or (white > 0.97 and not self.is_hlg)):
            cause = f"takes white to {white:.0%}, so it runs from HDR to SDR"
            raise self.refusal(f"{cause}; make a look of it with hdrtv fit --down-lut")
        self.check_range()
