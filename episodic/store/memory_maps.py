"""Map files without keeping a descriptor for each.

Before Python 3.13, the `mmap` module keeps one for every map, and a store has over twenty files.
The system needs none once a map is made, so it is called directly.
"""

import ctypes
import mmap
import os
import sys
import weakref
from typing import BinaryIO

import numpy as np
from numpy.lib import format as npy

from episodic.columns import Array

if sys.platform != "win32":
    # These calls are brief, and PyDLL spares them the wait to get the interpreter's lock back.
    _libc = ctypes.PyDLL(None, use_errno=True)
    _RANGE = (ctypes.c_void_p, ctypes.c_size_t)
    _libc.mmap.argtypes = (*_RANGE, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long)
    _libc.mmap.restype = ctypes.c_void_p
    _libc.munmap.argtypes = _RANGE
    _libc.madvise.argtypes = (*_RANGE, ctypes.c_int)

_MAP_FAILED = ctypes.c_void_p(-1).value
_HEADER_READERS = {(1, 0): npy.read_array_header_1_0, (2, 0): npy.read_array_header_2_0}


class _Map:
    """A read-only map that lasts as long as any array that looks into it."""

    def __init__(self, descriptor: int, size: int) -> None:
        address = _libc.mmap(None, size, mmap.PROT_READ, mmap.MAP_SHARED, descriptor, 0)
        if address == _MAP_FAILED:
            raise OSError(code := ctypes.get_errno(), os.strerror(code))
        # Not at exit, when other threads may still be reading.
        weakref.finalize(self, _libc.munmap, address, size).atexit = False
        self.__array_interface__ = {
            "version": 3,
            "shape": (size,),
            "typestr": "|u1",
            "data": (address, True),
        }


def map_bytes(file: BinaryIO, size: int) -> Array:
    """Return the `size` bytes of an open file, which may then be closed."""
    if sys.platform == "win32":  # There a map keeps a handle, of which a process has millions.
        return np.frombuffer(mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ), np.uint8)
    return np.asarray(_Map(file.fileno(), size))


def map_array(file: BinaryIO, size: int) -> Array:
    """Return the array in an open `.npy` file of `size` bytes."""
    shape, is_fortran, dtype = _HEADER_READERS[npy.read_magic(file)](file)
    if dtype.hasobject:
        raise ValueError("a column holds Python objects")
    content = map_bytes(file, size)
    return np.ndarray(shape, dtype, content, file.tell(), order="F" if is_fortran else "C")


def is_mapped(array: Array) -> bool:
    owner: object = array
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return isinstance(owner, _Map | mmap.mmap)


def read_ahead(addresses: list[int], size: int) -> None:
    """Ask the system to begin reading `size` mapped bytes at each address."""
    advise = _libc.madvise
    for address in addresses:
        skew = address % mmap.PAGESIZE
        advise(address - skew, skew + size, mmap.MADV_WILLNEED)
