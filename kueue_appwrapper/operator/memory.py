"""Keeps the process's memory from creeping up as connections come and go."""

import ctypes
import platform

_M_MMAP_THRESHOLD = -3
_GLIBC_DEFAULT = 128 * 1024


def keep_large_buffers_off_the_heap() -> None:
    """Fix glibc's mmap threshold, so that each TLS connection's 256 KiB buffer is mapped alone.

    By default glibc raises the threshold when the first such buffer is freed. Later ones then come
    from changing places in the heap. Each is barely used, but in time all pages become resident.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, _GLIBC_DEFAULT)
