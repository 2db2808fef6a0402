"""Keeps the process's memory from creeping up as connections and requests come and go."""

import asyncio
import ctypes
import gc
import platform
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_MMAP_THRESHOLD = -3
_GLIBC_DEFAULT, _TLS_RECORD = 128 * 1024, 16 * 1024
# One parsed object can exceed Python's default of 700, and nearly all are freed by their counts.
_OBJECTS_BETWEEN_COLLECTIONS = 20_000
_SECONDS_BETWEEN_COLLECTIONS, _SHARE_OF_TIME = 20.0, 0.001


class _ReadsRecords(ssl.SSLObject):
    """The event loop asks for 256 KiB, which would be mapped anew for each TLS record."""

    def read(self, size: int = 1024, buffer: Any = None) -> bytes:
        return super().read(min(size, _TLS_RECORD), buffer)


def keep_large_buffers_off_the_heap() -> None:
    """Fix glibc's mmap threshold, so that each TLS connection's 256 KiB buffer is mapped alone.

    By default glibc raises the threshold when the first such buffer is freed. Later ones then come
    from changing places in the heap. Each is barely used, but in time all pages become resident.
    """
    if _GLIBC:
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, _GLIBC_DEFAULT)
        ssl.SSLContext.sslobject_class = _ReadsRecords


@contextmanager
def filling_caches() -> Iterator[None]:
    """Pause Python's own collections, which would search each page of a list and free nothing.

    `collect_garbage` goes on meanwhile, so memory stays bounded if the lists keep failing.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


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
            # Even above its threshold, glibc prefers a free part of the heap for a TLS buffer.
            # Unless those pages are given back first, the buffer keeps all of them resident.
            _GLIBC.malloc_trim(0)
        took = time.process_time() - began
