"""NTIRE 2021's PSNR and PSNR-mu on whole test pictures: python -m benchmarks.ntire DATA WEIGHTS...

The network's own output is scored, since a converted EXR is limited to a display.
"""

import sys
from pathlib import Path

from harness.ntire import scores

if __name__ == "__main__":
    for path in sys.argv[2:]:
        print(path, *(f"{name} {value:.2f}" for name, value in scores(Path(sys.argv[1]), path).items()))
