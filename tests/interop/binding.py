"""What the tests against real consumers need of the library, through ctypes.

The first argument of each test is a build directory, or any directory with the libraries in lib/.
"""

import ctypes as c
import sys
import unittest
from pathlib import Path
from typing import Any

import numpy as np

TYPES = {"float32": 1, "float64": 2, "int32": 3, "int64": 4}  # um_type
FLAT, OFFSETS32 = 2, 3  # the layouts of rows.h
SIZE_MAX = 2**64 - 1
VERSIONED, LEGACY = b"dltensor_versioned", b"dltensor"
CPU, CUDA = 1, 2


class Rows(c.Structure):
    _fields_ = (
        ("table", c.c_void_p),
        ("lengths", c.c_void_p),
        ("count", c.c_size_t),
        ("width", c.c_size_t),
        ("stride", c.c_size_t),
        ("element_size", c.c_size_t),
        ("type", c.c_int),
        ("layout", c.c_int),
        ("read_only", c.c_bool),
        ("least_offset", c.c_size_t),
    )


class Versioned(c.Structure):
    """DLManagedTensorVersioned, with its DLTensor laid flat."""

    _fields_ = (
        ("version", c.c_uint32 * 2),
        ("manager_ctx", c.c_void_p),
        ("deleter", c.c_void_p),
        ("flags", c.c_uint64),
        ("data", c.c_void_p),
        ("device", c.c_int32 * 2),
        ("rest", c.c_uint64 * 4),
    )


class UmnestError(Exception):
    pass


def load(name: str) -> c.CDLL:
    found = sorted(Path(sys.argv[1], "lib").resolve().glob(f"{name}.so*")) if sys.argv[1:] else []
    if not found:
        sys.exit(f"give the build directory that has lib/{name}.so")
    return c.CDLL(str(found[0]))


def declare(library: c.CDLL, name: str, result: Any, *arguments: Any) -> Any:
    """A C function that raises UmnestError if it fails."""

    def check(value: Any, _function: Any, _arguments: Any) -> Any:
        if (result is c.c_int and value) or (result is P and not value):
            raise UmnestError(core.um_error().decode())
        return value

    function = getattr(library, name)
    function.restype, function.argtypes, function.errcheck = result, arguments, check
    return function


P, N, TEXT, STATUS = c.c_void_p, c.c_size_t, c.c_char_p, c.c_int
core = load("libumnest")
core.um_error.restype = TEXT
arena_create = declare(core, "um_arena_create", P, P)
arena_destroy = declare(core, "um_arena_destroy", None, P)
malloc = declare(core, "um_malloc", P, P, N)
free = declare(core, "um_free", STATUS, P, P)
to_device = declare(core, "um_to_device", STATUS, P, P)
to_host = declare(core, "um_to_host", STATUS, P, P)
import_rows = declare(core, "um_import", P, P, Rows)
dlpack_export = declare(core, "um_dlpack_export", P, Rows, TEXT, P)
dlpack_legacy = declare(core, "um_dlpack_legacy", P, P)
dlpack_view = declare(core, "um_dlpack_view", STATUS, P, TEXT, P)
dlpack_import = declare(core, "um_dlpack_import", P, P, P, TEXT, P, P)
arrow_export = declare(core, "um_arrow_export", STATUS, Rows, TEXT, P, P, P)
arrow_export_strings = declare(core, "um_arrow_export_strings", STATUS, N, P, P, P)
arrow_view = declare(core, "um_arrow_view", STATUS, P, P, TEXT, P, P)
arrow_import = declare(core, "um_arrow_import", P, P, P, P, TEXT, P, P)
arrow_import_stream = declare(core, "um_arrow_import_stream", P, P, P, TEXT, TEXT, P)
arrow_import_strings = declare(core, "um_arrow_import_strings", P, P, P, P, P)

new_capsule = c.PYFUNCTYPE(c.py_object, P, TEXT, P)(("PyCapsule_New", c.pythonapi))
capsule_pointer = c.PYFUNCTYPE(P, c.py_object, TEXT)(("PyCapsule_GetPointer", c.pythonapi))


def address_in(capsule: object, name: bytes) -> int:
    """The capsule keeps what it holds, and releases that when it goes."""
    return int(capsule_pointer(capsule, name))


def capsule_of(array: Any) -> object:
    return array.__dlpack__(max_version=(1, 0))


class Export:
    """Rows for one consumer's from_dlpack."""

    def __init__(self, rows: Rows, name: str | None = None, legacy: bool = False) -> None:
        address = dlpack_export(rows, name and name.encode(), None)
        self.device = tuple(Versioned.from_address(address).device)
        self.capsule = (
            new_capsule(dlpack_legacy(address), LEGACY, None)
            if legacy
            else new_capsule(address, VERSIONED, None)
        )

    def __dlpack__(self, **_options: object) -> object:
        return self.capsule

    def __dlpack_device__(self) -> tuple[int, ...]:
        return self.device


def read_rows(rows: Rows, dtype: Any) -> list[list[Any]]:
    """The rows of a view that has a table, from host memory."""
    table = (P * rows.count).from_address(rows.table)
    lengths = (N * rows.count).from_address(rows.lengths) if rows.lengths else None
    return [
        np.frombuffer(
            c.string_at(row, (lengths[i] if lengths else rows.width) * rows.element_size), dtype
        ).tolist()
        for i, row in enumerate(table)
    ]


class ArenaTest(unittest.TestCase):
    """Each test has an arena of the kind that UMNEST_MEMORY names."""

    def setUp(self) -> None:
        self.arena = arena_create(None)

    def tearDown(self) -> None:
        arena_destroy(self.arena)

    def store(self, values: Any) -> Rows:
        """Copies a NumPy array into the arena, and gives a flat view of it."""
        start = malloc(self.arena, values.nbytes)
        c.memmove(start, values.tobytes(), values.nbytes)
        count, width = np.atleast_2d(values).shape
        kind = TYPES.get(values.dtype.name, 0)
        return Rows(start, None, count, width, 0, values.itemsize, kind, FLAT)

    def imported(self, array: Any, name: str) -> list[list[Any]]:
        capsule, rows = capsule_of(array), Rows()
        tensor = address_in(capsule, VERSIONED)
        dlpack_import(self.arena, tensor, name.encode(), c.byref(rows), None)
        return read_rows(rows, name)

    def assert_refused(self, words: str, function: Any, *arguments: Any) -> None:
        self.assertRaisesRegex(UmnestError, words, function, *arguments)


def run_tests() -> None:
    unittest.main(argv=sys.argv[:1], verbosity=2)
