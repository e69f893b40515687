"""The ITP colour space of ITU-R BT.2124, in which distance is the colour difference Delta E ITP."""

import numpy as np

from hdrtv.color.transfer import nits_to_pq, pq_to_nits

# ITU-R BT.2100, table 6: linear BT.2020 RGB to LMS.
RGB_TO_LMS = np.array([[1688, 2146, 262], [683, 2951, 462], [99, 309, 3688]]) / 4096

# PQ-coded LMS to ICtCp, with Ct halved and all scaled so that 1 is a just noticeable difference.
PQ_LMS_TO_ITP = np.diag([720, 360, 720]) @ [[2048, 2048, 0], [6610, -13613, 7003], [17933, -17390, -543]] / 4096


def pq_to_itp(pq: np.ndarray) -> np.ndarray:
    """Convert PQ BT.2020 (..., 3) to coordinates in which distance is Delta E ITP."""
    return nits_to_pq(pq_to_nits(pq) @ RGB_TO_LMS.T) @ PQ_LMS_TO_ITP.T
