"""Moving frames to and from a device. On a GPU, upload, compute and download overlap on three streams."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from hdrtv.engines.planes import P010_SHIFT, frame_bytes, planes_in
from hdrtv.errors import EngineError
from hdrtv.frames import FrameBatch, FrameFormat, Gpu, Planes, Surface

# One core cannot fill pinned memory as fast as a GPU converts UHD.
_PACKERS = ThreadPoolExecutor(4, thread_name_prefix="hdrtv-upload")
_ASSUMED_HOST_BYTES = 8 << 30  # Where the system does not say.
_ROW_FLOATS = 64  # TensorRT wants each input to start on a multiple of 256 bytes.


@contextmanager
def as_engine_errors(name: str) -> Iterator[None]:
    """Turn RuntimeError into a one-line EngineError. CUDA, its allocator and its compilers all raise long ones."""
    try:
        yield
    except RuntimeError as error:
        raise EngineError(
            f"the {name} engine failed: {(str(error).strip().splitlines() or [repr(error)])[0]}"
        ) from error


@dataclass(frozen=True)
class _Cuda:
    index: int

    def make_current(self) -> None:
        torch.cuda.set_device(self.index)
        torch.cuda.default_stream(self.index).query()  # A thread gets its context with its first call into CUDA.


def gpu_of(device: torch.device) -> Gpu | None:
    return _Cuda(device.index or 0) if device.type == "cuda" else None


class Transfers:
    """Moves frames and arrays between the host and one device.

    PyTorch's allocators recycle both pinned and device buffers, each only once its streams are done with it. The host
    waits for the device only in the function that `arrival` gives.
    """

    def __init__(self, device: torch.device) -> None:
        self.gpu = gpu_of(device)
        self._device = device
        self._is_cuda = device.type == "cuda"
        if self._is_cuda:
            self._up, self._compute, self._down = (torch.cuda.Stream(device) for _ in range(3))

    def free_bytes(self) -> int:
        if self._is_cuda:
            cached = torch.cuda.memory_reserved(self._device) - torch.cuda.memory_allocated(self._device)
            return torch.cuda.mem_get_info(self._device)[0] + cached
        return (
            os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else _ASSUMED_HOST_BYTES
        )

    @contextmanager
    def computing(self) -> Iterator[None]:
        with torch.no_grad(), self._on(self._compute) if self._is_cuda else nullcontext():
            if self._is_cuda:  # Weights go up on the default stream, and FFmpeg copies NVDEC's frames on it.
                self._compute.wait_stream(torch.cuda.default_stream(self._device))
            yield

    @contextmanager
    def _on(self, stream: torch.cuda.Stream) -> Iterator[None]:
        with torch.cuda.device(self._device), torch.cuda.stream(stream):
            yield

    def send(self, array: np.ndarray) -> Tensor:
        """Copy a small array to the device, for the current stream."""
        host = torch.from_numpy(array).clone()
        return (host.pin_memory() if self._is_cuda else host).to(self._device, non_blocking=True)

    def send_rows(self, rows: Sequence[Sequence[float]]) -> Sequence[Tensor]:
        """Send short rows of numbers to the device in one copy."""
        padded = np.zeros((len(rows), _ROW_FLOATS), np.float32)
        padded[:, : len(rows[0])] = rows
        return self.send(padded)[:, : len(rows[0])].unbind()

    def frames_on_device(self, batch: FrameBatch) -> Iterator[Tensor]:
        """Yield each frame as one flat tensor, safe to use on the current stream. All the uploads start at once."""
        uploads = [
            None if each.surface else _PACKERS.submit(self._upload, each.planes, batch.format) for each in batch.frames
        ]
        for frame, upload in zip(batch.frames, uploads, strict=True):
            if upload is None:
                assert frame.surface
                yield self._flattened(frame.surface, batch.format)
                continue
            tensor, arrived = upload.result()
            if arrived is not None:
                self._compute.wait_event(arrived)
                tensor.record_stream(self._compute)
            yield tensor

    def _upload(self, planes: Planes, format: FrameFormat) -> tuple[Tensor, torch.cuda.Event | None]:
        with self._on(self._up) if self._is_cuda else nullcontext():
            host = torch.empty(frame_bytes(format), dtype=torch.uint8, pin_memory=self._is_cuda)
            for target, plane in zip(planes_in(host.numpy(), format), planes, strict=True):
                np.copyto(target, plane)
            return host.to(self._device, non_blocking=True), self._up.record_event() if self._is_cuda else None

    def _flattened(self, surface: Surface, format: FrameFormat) -> Tensor:
        """Repack NVDEC's padded NV12 or P010 as three planes, so that one set of graphs serves both decoders."""
        # Given a plane and not its capsule, PyTorch would name a stream, which PyAV refuses.
        luma, chroma = (torch.from_dlpack(plane.__dlpack__()) for plane in (surface.luma, surface.chroma))
        if (luma.shape, luma.itemsize) != (format.plane_shapes[0], np.dtype(format.dtype).itemsize):
            raise EngineError("NVDEC's frames changed their format unannounced; pass --decoder cpu")
        kind = torch.uint8 if format.bits == 8 else torch.int16  # PyTorch has few operations on uint16.
        flat = torch.empty(luma.numel() + chroma.numel(), dtype=kind, device=self._device)
        flat[: luma.numel()].view(luma.shape).copy_(luma.view(kind))
        flat[luma.numel() :].view(2, *chroma.shape[:2]).copy_(chroma.view(kind).permute(2, 0, 1))
        if format.bits > 8:
            flat.bitwise_right_shift_(P010_SHIFT).bitwise_and_(2**format.bits - 1)
        return flat.view(torch.uint8)

    def surface_of(self, frame: Tensor, format: FrameFormat) -> Surface:
        """Return views of a flat P010 frame. NVENC is told only where luma is, and takes chroma to follow it.

        The encoder holds them until the frame's packet is out, and only then can the memory be used again.
        """
        assert self.gpu
        rows = frame.view(torch.uint16).view(-1, format.width)
        return Surface(rows[: format.height], rows[format.height :], self.gpu)

    def fetch(self, tensor: Tensor) -> np.ndarray:
        """Start to download a result of the current stream. The array is filled by the next `arrival`."""
        if not self._is_cuda:
            return tensor.numpy()
        self._down.wait_stream(self._compute)
        with torch.cuda.stream(self._down):
            tensor.record_stream(self._down)
            host = torch.empty(tensor.shape, dtype=tensor.dtype, pin_memory=True)
            return host.copy_(tensor, non_blocking=True).numpy()

    def arrival(self) -> Callable[[], None]:
        """Return a function that any thread may call, to wait for all that has been queued so far."""
        if not self._is_cuda:
            return lambda: None
        self._down.wait_stream(self._compute)
        return self._down.record_event().synchronize
