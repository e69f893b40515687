"""Running the stored graph of a full-size network in ONNX Runtime, for the CPU engine."""

import numpy as np

from hdrtv.color.gamut import convert_gamut
from hdrtv.color.spec import Primaries, Transfer
from hdrtv.color.transfer import bt1886_to_linear, linear_to_bt1886, nits_to_hlg
from hdrtv.compiled.curves import from_nits, to_nits
from hdrtv.compiled.rgb import to_rgb
from hdrtv.compiled.rows import ZERO, f32
from hdrtv.engines.kernels import Made
from hdrtv.engines.model import Model
from hdrtv.engines.tiling import MAX_CPU_TILE_PIXELS, plan_tiles
from hdrtv.errors import EngineError
from hdrtv.frames import FrameFormat, Planes
from hdrtv.models.runtime import cpu_session, onnxruntime
from hdrtv.models.table import Baked, looked_up

_STRIP_ROWS = 32


class TiledNetwork:
    """Runs a model's network, tile by tile, on frames of one size."""

    def __init__(self, model: Model, format: FrameFormat, threads: int, most_pixels: int = MAX_CPU_TILE_PIXELS) -> None:
        network = model.network
        assert network and network.stored_graph
        self._name = model.name
        self._is_whole = model.sets_own_levels
        self._receptive_field = network.receptive_field
        self._session = cpu_session(network.stored_graph, threads)
        self._options = onnxruntime.RunOptions()
        self.tiles = plan_tiles(format.height, format.width, most_pixels, network.receptive_field)

    def made(self, planes: Planes, format: FrameFormat, baked: Baked) -> Made:
        """Return the network's result for a frame, padded to the step of the receptive field."""
        height, width = self._receptive_field.padded(format.height, format.width)
        rgb = to_rgb(planes, format, np.arange(height).clip(0, format.height - 1))
        if width > format.width:
            rgb = np.pad(rgb, ((0, 0), (0, 0), (0, width - format.width)), "edge")
        given = _in_bt709(rgb, format.color.primaries) if self._is_whole else rgb
        values = self.tiles.stitched(given, self._run, lambda: np.empty_like(rgb))
        if not self._is_whole:
            return Made(values, f32(baked.grade.strength), False)
        for top in range(0, height, _STRIP_ROWS):
            rows = slice(top, top + _STRIP_ROWS)
            values[:, rows] = _for_the_display(values[:, rows], rgb[:, rows], baked)
        return Made(values, ZERO, True)

    def frame_seconds(self) -> float:
        return self.tiles.seconds(lambda size: self._run(np.zeros((3, *size), np.float32)))

    def interrupt(self) -> None:
        self._options.terminate = True

    def _run(self, rgb: np.ndarray) -> np.ndarray:
        try:
            [made], *_ = self._session.run(None, {"sdr": np.ascontiguousarray(rgb[None])}, self._options)
        except Exception as error:  # ONNX Runtime's errors have no narrower base.
            raise EngineError(f"the cpu engine failed to run {self._name}: {error}") from error
        # A wrong shape or a value that is not finite would make the kernels read out of bounds.
        if made.shape != rgb.shape or not np.isfinite(made.sum()):
            raise EngineError(f"{self._name} overflowed on the cpu engine")
        return made


def _in_bt709(rgb: np.ndarray, primaries: Primaries) -> np.ndarray:
    if primaries is Primaries.BT709:
        return rgb
    linear = convert_gamut(bt1886_to_linear(np.moveaxis(rgb, 0, -1)), primaries, Primaries.BT709)
    return np.moveaxis(linear_to_bt1886(linear), -1, 0).astype(f32)


def _for_the_display(pq: np.ndarray, sdr: np.ndarray, baked: Baked) -> np.ndarray:
    """Do what `hdrtv.engines.colour_pass.BlendPicture` defines."""
    grade = baked.grade
    if grade.strength < 1:
        plain = np.moveaxis(looked_up(baked.table, baked.nodes, np.moveaxis(sdr, 0, -1))[0], -1, 0)
        pq = plain + grade.strength * (pq.clip(0, 1) - plain)
    nits = grade.display.limit(to_nits(pq))
    is_hlg = grade.transfer is Transfer.HLG
    return np.moveaxis(nits_to_hlg(nits, grade.display.peak_nits), -1, 0) if is_hlg else from_nits(nits)
