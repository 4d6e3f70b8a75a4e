"""Keeps Ctrl-C working after an engine has been closed.

On Linux, each OpenVINO (2026.4) pipeline gives its thread a signal stack, and puts the earlier one back when
it is freed. Freed out of order, they leave a stack that is no longer mapped, and the next signal that Python
handles is a segmentation fault.
"""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_ROOM_FOR_STACK_T = 64


@contextmanager
def signal_stack_kept() -> Iterator[None]:
    """A pipeline whose stack is not the current one leaves the current one alone when it is freed."""
    if sys.platform != "linux":
        yield
        return
    sigaltstack = ctypes.CDLL(None).sigaltstack
    before = ctypes.create_string_buffer(_ROOM_FOR_STACK_T)
    sigaltstack(None, before)
    try:
        yield
    finally:
        sigaltstack(before, None)
