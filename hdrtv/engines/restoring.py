"""Running the stored graph of `kunet`'s restorer in ONNX Runtime, for the CPU engine."""

import numpy as np

from hdrtv.compiled.rgb import to_rgb
from hdrtv.engines.tiling import MAX_CPU_TILE_PIXELS, RESTORER_SIGHT, plan_tiles
from hdrtv.errors import EngineError
from hdrtv.frames import FrameFormat, Planes
from hdrtv.models.catalog import StoredRestorer
from hdrtv.models.runtime import cpu_session, onnxruntime


class Restoring:
    """For frames of one size. `name` is the model's."""

    def __init__(
        self,
        name: str,
        restorer: StoredRestorer,
        format: FrameFormat,
        threads: int,
        most_pixels: int = MAX_CPU_TILE_PIXELS,
    ) -> None:
        self._name, self._session, self._options = name, cpu_session(restorer.graph, threads), onnxruntime.RunOptions()
        self.tiles = plan_tiles(format.height, format.width, most_pixels, RESTORER_SIGHT)

    def corrections(self, planes: Planes, format: FrameFormat) -> np.ndarray:
        """What to add to a frame's R'G'B', as (3, H, W), with its sides padded."""
        height, width = RESTORER_SIGHT.padded(format.height, format.width)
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
        # The kernels would read out of bounds on either.
        if made.shape != rgb.shape or not np.isfinite(made.sum()):
            raise EngineError(f"{self._name} overflowed on the cpu engine")
        return made
