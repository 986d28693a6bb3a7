"""How does Python read my C library's result without a copy?

The library returns a DLPack tensor, and NumPy, from 2.1 on, takes it in a capsule.

    python3 walks.py build/lib/libwalks.so
"""

import ctypes
import os
import sys

import numpy as np

new_capsule = ctypes.pythonapi.PyCapsule_New
new_capsule.argtypes = [ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p]
new_capsule.restype = ctypes.py_object
CAPSULE_NAME = b"dltensor_versioned"  # a capsule does not copy its name


class Tensor:
    """Hands a tensor to one consumer, which releases it when its array is gone."""

    def __init__(self, address: int) -> None:
        self.capsule: object = new_capsule(address, CAPSULE_NAME, None)

    def __dlpack__(self, **_options: object) -> object:
        return self.capsule


def main(path: str) -> None:
    library = ctypes.CDLL(os.path.abspath(path))
    library.walk.argtypes = [ctypes.c_size_t, ctypes.c_size_t]
    library.walk.restype = ctypes.c_void_p
    library.um_error.restype = ctypes.c_char_p

    address = library.walk(2000, 400)
    if not address:
        sys.exit(library.um_error().decode())
    places = np.from_dlpack(Tensor(address))  # type: ignore[arg-type]

    if places.flags.owndata or not (abs(np.diff(places, prepend=0)) == 1).all():
        sys.exit("the array is a copy, or holds no walks")
    print(f"{len(places)} walkers have strayed by {places[:, -1].std():.1f}; theory says 20.")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("give the path of libwalks.so")
    main(sys.argv[1])
