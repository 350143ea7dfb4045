"""Allocator settings that keep the memory of long-running commands constant."""

import ctypes
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
THRESHOLD_BYTES = 128 << 10  # glibc's initial value; setting it explicitly disables dynamic adjustment


def configure_allocator() -> None:
    """Fix the thresholds. Loading a model would raise them, and glibc would then retain freed blocks."""
    if platform.libc_ver()[0] == "glibc":
        for parameter in M_TRIM_THRESHOLD, M_MMAP_THRESHOLD:
            ctypes.CDLL(None).mallopt(parameter, THRESHOLD_BYTES)
