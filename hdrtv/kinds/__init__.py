"""The kinds of model, each behind the interface of `hdrtv.engines.model`, and `catalog`, which loads them by name.

A module whose name ends in `_graph` holds the PyTorch half of a kind, so that a plain install never imports it.
"""
