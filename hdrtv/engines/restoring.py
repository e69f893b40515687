"""Running the stored graph of a full-size network in ONNX Runtime, for the CPU engine."""

import numpy as np

from hdrtv.compiled.rgb import to_rgb
from hdrtv.engines.model import Network
from hdrtv.engines.tiling import MAX_CPU_TILE_PIXELS, plan_tiles
from hdrtv.errors import EngineError
from hdrtv.frames import FrameFormat, Planes
from hdrtv.models.runtime import cpu_session, onnxruntime


class TiledRestorer:
    """Runs a restorer, tile by tile, on frames of one size. `name` is the model's name, for error messages."""

    def __init__(
        self,
        name: str,
        network: Network,
        format: FrameFormat,
        threads: int,
        most_pixels: int = MAX_CPU_TILE_PIXELS,
    ) -> None:
        assert network.stored_graph
        self._name = name
        self._receptive_field = network.receptive_field
        self._session = cpu_session(network.stored_graph, threads)
        self._options = onnxruntime.RunOptions()
        self.tiles = plan_tiles(format.height, format.width, most_pixels, network.receptive_field)

    def corrections(self, planes: Planes, format: FrameFormat) -> np.ndarray:
        """Return what to add to a frame's R'G'B', as (3, H, W) padded to the step of the receptive field."""
        height, width = self._receptive_field.padded(format.height, format.width)
        rgb = to_rgb(planes, format, np.arange(height).clip(0, format.height - 1))
        if width > format.width:
            rgb = np.pad(rgb, ((0, 0), (0, 0), (0, width - format.width)), "edge")
        return self.tiles.stitched(rgb, self._run, lambda: np.empty_like(rgb))

    def frame_seconds(self) -> float:
        return self.tiles.seconds(lambda size: self._run(np.zeros((3, *size), np.float32)))

    def interrupt(self) -> None:
        self._options.terminate = True

    def _run(self, rgb: np.ndarray) -> np.ndarray:
        try:
            [[made]] = self._session.run(None, {"sdr": np.ascontiguousarray(rgb[None])}, self._options)
        except Exception as error:  # ONNX Runtime's errors have no narrower base.
            raise EngineError(f"the cpu engine failed to run {self._name}: {error}") from error
        # A wrong shape or a value that is not finite would make the kernels read out of bounds.
        if made.shape != rgb.shape or not np.isfinite(made.sum()):
            raise EngineError(f"{self._name} overflowed on the cpu engine")
        return made
