"""Keeps the process's memory from creeping up as connections and requests come and go."""

import asyncio
import ctypes
import gc
import platform
import time
from typing import NoReturn

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
# One parsed object can exceed Python's default of 700, and nearly all are freed by their counts.
_OBJECTS_BETWEEN_COLLECTIONS = 20_000
_SECONDS_BETWEEN_COLLECTIONS, _SHARE_OF_TIME = 20.0, 0.001


async def collect_garbage() -> NoReturn:
    """Collect all generations regularly, and less often as the caches make that slow.

    Each failed request and each closed connection leaves a reference cycle. Python would collect
    its oldest generation only about twice in an hour of load, and memory would rise until then.
    """
    # What is loaded by now is never freed, so the collector can skip it.
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    took = 0.0
    while True:
        await asyncio.sleep(max(_SECONDS_BETWEEN_COLLECTIONS, took / _SHARE_OF_TIME))
        began = time.process_time()
        gc.collect()
        if _GLIBC:
            # Each TLS connection has a large buffer that is barely used. Unless the heap's free
            # pages are given back first, a buffer that is cut from them keeps them all resident.
            _GLIBC.malloc_trim(0)
        took = time.process_time() - began
