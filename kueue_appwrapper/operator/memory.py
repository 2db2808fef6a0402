"""Keeps the process's memory from creeping up as connections come and go."""

import ctypes
import platform

_M_MMAP_THRESHOLD = -3
_GLIBC_DEFAULT = 128 * 1024


def keep_large_buffers_off_the_heap() -> None:
    """Each TLS connection has a buffer of 256 KiB, of which it touches little.

    glibc maps such a buffer by itself only until the first one is freed. Later ones are cut from
    the heap, each time elsewhere, until all its pages are resident. Setting the threshold pins it.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, _GLIBC_DEFAULT)
