"""NTIRE 2021's PSNR and PSNR-mu of a network on whole test pictures."""

from pathlib import Path

import numpy as np
import torch

from hdrtv.kinds.catalog import load_model
from hdrtv.training.paper import ntire_scores
from hdrtv.training.sources import find_sources


@torch.no_grad()
def scores(data: Path, weights: str) -> dict[str, float]:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    network = load_model(weights).network.network.kunet.to(device)
    rows = []
    for source in (each for each in find_sources(data) if each.for_testing):
        sdr, hdr = (torch.tensor(np.moveaxis(each, -1, 0)[None]).float().to(device) for each in source.shot.read())
        height, width = sdr.shape[2:]
        padded = torch.nn.functional.pad(sdr, (0, -width % 4, 0, -height % 4), "replicate")
        rows.append(ntire_scores(network(padded)[..., :height, :width], hdr))
    return {name: float(torch.cat([row[name] for row in rows]).mean()) for name in rows[0]}
