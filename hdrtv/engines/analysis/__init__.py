"""The analysis of `kunet-fast`, defined in PyTorch from operations that TensorRT builds.

`frame.FrameAnalysis` is the whole of it. `hdrtv.analysis` has its constants, and the tuned copy for CPUs.
"""
