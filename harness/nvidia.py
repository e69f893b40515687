"""Stand-ins for NVDEC and NVENC. Frames are in the host's memory, but can be reached only as a GPU's can."""

from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import av

from hdrtv.media.pixels import side_data
from hdrtv.media.write.codecs import Encoding

GPU = SimpleNamespace(index=0, make_current=lambda: None)
_FRAME_FACTS = (
    "width", "height", "pts", "dts", "duration", "interlaced_frame", "color_primaries", "color_trc", "colorspace",
    "color_range",
)  # fmt: skip


class PlaneOnGpu:
    __slots__ = ("_plane",)

    def __init__(self, plane):
        self._plane = plane

    def __dlpack__(self):
        """PyAV refuses a stream for a plane on a GPU, so this takes none."""
        return self._plane.__dlpack__()


class FrameOnGpu:
    """An NV12 or P010 frame. NVDEC never flags one as corrupt. `downloads` gets the time of each that is read."""

    format = SimpleNamespace(name="cuda")
    is_corrupt = False

    def __init__(self, frame, downloads):
        vars(self).update({name: getattr(frame, name) for name in _FRAME_FACTS})
        self.hidden = frame
        self.planes = tuple(map(PlaneOnGpu, frame.planes))
        self._downloads = downloads

    def reformat(self, format):
        self._downloads.append(self.pts)
        picture = self.hidden.reformat(format=format)
        picture.pts = self.pts
        return picture


class Nvdec:
    """The software decoder, with its frames laid out as NVDEC's are."""

    def __init__(self, stream, downloads):
        vars(self).update(context=stream.codec_context, downloads=downloads, sw_format=None)

    def __getattr__(self, name):
        return getattr(self.context, name)

    def __setattr__(self, name, value):
        setattr(self.context, name, value)

    def decode(self, packet):
        return [self.on_gpu(frame) for frame in self.context.decode(packet)]

    def on_gpu(self, frame):
        layout = "nv12" if frame.format.components[0].bits == 8 else "p010le"
        vars(self)["sw_format"] = av.VideoFormat(layout)
        return FrameOnGpu(frame.reformat(format=layout, interpolation="POINT"), self.downloads)


@contextmanager
def standing_in(decoder_of, packets_of):
    """Give graph engines a GPU. `decoder_of` a stream plays NVDEC, and `packets_of` an x265 stream plays NVENC."""
    set_up = Encoding.__init__

    def with_x265(encoding, options, *arguments, **keywords):
        set_up(encoding, options.model_copy(update={"encoder": "x265"}), *arguments, **keywords)

    replacements = {
        "hdrtv.engines.transfers.gpu_of": lambda device: GPU,
        "hdrtv.media.read.timing.side_data": lambda frame: side_data(getattr(frame, "hidden", frame)),
        "hdrtv.media.write.codecs.Encoding.__init__": with_x265,
        "hdrtv.media.write.encode.packets_of": packets_of,
    }
    for module in ("hdrtv.media.read.nvdec", "hdrtv.media.read.reader"):
        replacements |= {f"{module}.accelerator": lambda gpu: None, f"{module}.decoder_on_gpu": decoder_of}
    with ExitStack() as stack:
        for name, replacement in replacements.items():
            stack.enter_context(patch(name, replacement))
        yield
