"""ColorVideoVDP (Mantiuk and others, 2024), by its authors' package. It stands in for HDR-VDP-3, which has none."""

from collections.abc import Iterator
from functools import cache
from types import ModuleType
from typing import TYPE_CHECKING

from hdrtv.errors import HdrtvError, install_hint
from hdrtv.metrics.signal import Signal

if TYPE_CHECKING:
    from torch import Tensor, device

_DISPLAY = "standard_hdr_pq"


@cache
def require_vdp() -> ModuleType:
    try:
        import pycvvdp
    except (ImportError, RuntimeError) as error:
        raise HdrtvError(f"--cvvdp needs ColorVideoVDP ({error}); {install_hint('cvvdp')}") from error
    return pycvvdp


def quality_in_jod(pairs: Iterator[tuple[Signal, Signal]], size: tuple[int, int], count: int, rate: float) -> float:
    """Score `count` frames, each with its reference, as one video. The metric keeps a quarter of a second of them."""
    package = require_vdp()
    import torch

    metric = package.cvvdp(display_name=_DISPLAY, quiet=True)

    class Frames(package.video_source.video_source_dm):  # type: ignore[name-defined]
        """The metric asks for the frames in order, and for each one's test before its reference."""

        def get_video_size(self) -> tuple[int, int, int]:
            return size[1], size[0], count

        def get_frames_per_second(self) -> float:
            return rate

        def get_test_frame(self, frame: int, device: "device", colorspace: str) -> "Tensor":
            test, self._reference = next(pairs)
            return self._shown(test, device, colorspace)

        def get_reference_frame(self, frame: int, device: "device", colorspace: str) -> "Tensor":
            return self._shown(self._reference, device, colorspace)

        def _shown(self, signal: Signal, device: "device", colorspace: str) -> "Tensor":
            pq = torch.from_numpy(signal.whole())[None, :, None].to(device)
            return self.apply_dm_and_color_transform(pq, colorspace)

    with torch.no_grad():
        return float(metric.predict_video_source(Frames(metric.display_photometry))[0])
