"""A review server in a thread of the test's own process."""

import threading
from contextlib import contextmanager

from hdrtv.review.serve import serving


@contextmanager
def served(source, **options):
    with serving(source, **options) as server:
        threading.Thread(target=server.run).start()
        try:
            yield server.address
        finally:
            server.stop()
