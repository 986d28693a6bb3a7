"""DLPack to and from PyTorch and CuPy on a GPU, and then the tests of NumPy and PyArrow.

    python3 tests/interop/on_gpu.py BUILD_DIRECTORY

Arenas are mirrored unless UMNEST_MEMORY names another kind. CuPy is asked only to copy, so that it
compiles no kernel.
"""

import ctypes as c
import os
import subprocess
import sys
from pathlib import Path

import cupy
import numpy as np
import torch

# After those two, so that a copied build finds the CUDA runtime that they have loaded.
# isort: split
import binding as um
from with_numpy import WithNumPy  # noqa: F401
from with_pyarrow import WithPyArrow  # noqa: F401

reduce_rows = um.declare(
    um.load("libumnest_kernels"), "um_reduce_rows", um.STATUS, um.Rows, c.c_int, um.P, um.P
)
SUM = 0
VALUES = np.arange(300 * 200, dtype="float32").reshape(300, 200) % 101


class OnGpu(um.ArenaTest):
    def on_device(self) -> um.Rows:
        rows = self.store(VALUES)
        um.to_device(self.arena, None)
        return rows

    def assert_returns(self, rows: um.Rows, expected: np.ndarray) -> None:
        um.to_host(self.arena, None)
        np.testing.assert_array_equal(np.from_dlpack(um.Export(rows)), expected)

    def assert_sums_in_place(self, array: object, expected: np.ndarray) -> None:
        capsule, view = um.capsule_of(array), um.Rows()
        um.dlpack_view(um.address_in(capsule, um.VERSIONED), b"float32", c.byref(view))
        sums = self.store(np.zeros(len(expected), "float32"))
        reduce_rows(view, SUM, sums.table, None)
        self.assert_returns(sums, expected.sum(axis=1)[None])

    def test_torch_writes_in_place_on_a_stream_of_its_own(self) -> None:
        rows = self.on_device()
        for legacy in (False, True):
            seen = torch.from_dlpack(um.Export(rows, legacy=legacy))
            self.assertEqual((seen.device.type, seen.data_ptr()), ("cuda", rows.table))
            torch.cuda.synchronize()
            with torch.cuda.stream(torch.cuda.Stream()):
                seen.mul_(2)
            self.assert_refused("exported", um.to_host, self.arena, None)
            del seen
        self.assert_returns(rows, VALUES * 4)

    def test_torch_reads_some_columns_of_a_matrix(self) -> None:
        table = um.import_rows(self.arena, self.store(VALUES))
        um.to_device(self.arena, None)
        seen = torch.from_dlpack(um.Export(um.Rows(table, None, 300, 7, 0, 4, um.TYPES["float32"])))
        np.testing.assert_array_equal(seen.cpu().numpy(), VALUES[:, :7])

    def test_a_torch_tensor_outlives_its_arena(self) -> None:
        seen = torch.from_dlpack(um.Export(self.on_device()))
        um.arena_destroy(self.arena)
        self.arena = None
        self.assertEqual(seen.double().sum().item(), VALUES.sum(dtype="float64"))

    def test_torch_tensors_are_viewed_and_imported(self) -> None:
        tensor = torch.from_numpy(VALUES).cuda()
        self.assertEqual(self.imported(tensor.T[3:], "float32"), VALUES.T[3:].tolist())
        self.assert_sums_in_place(tensor[1:, 5:], VALUES[1:, 5:])

    def test_cupy_writes_in_place(self) -> None:
        rows = self.on_device()
        seen = cupy.from_dlpack(um.Export(rows))
        self.assertEqual(seen.data.ptr, rows.table)
        np.testing.assert_array_equal(seen.get(), VALUES)
        seen.set(VALUES + 1)
        self.assert_refused("exported", um.to_host, self.arena, None)
        del seen
        self.assert_returns(rows, VALUES + 1)

    def test_cupy_arrays_are_viewed_and_imported(self) -> None:
        array = cupy.asarray(VALUES)
        self.assertEqual(self.imported(array.T[3:], "float32"), VALUES.T[3:].tolist())
        self.assert_sums_in_place(array[1:, 5:], VALUES[1:, 5:])

    def test_the_example(self) -> None:
        example = Path(__file__).resolve().parents[2] / "samples/python/walks.py"
        library = Path(sys.argv[1], "lib/libwalks.so")
        subprocess.run([sys.executable, "-B", example, library], check=True)


class WithTorchOnTheHost(um.ArenaTest):
    def test_torch_takes_a_host_export_to_the_gpu_itself(self) -> None:
        seen = torch.from_dlpack(um.Export(self.store(VALUES)))
        self.assertEqual(seen.device.type, "cpu")
        np.testing.assert_array_equal(seen.cuda().cpu().numpy(), VALUES)


if __name__ == "__main__":
    os.environ.setdefault("UMNEST_MEMORY", "mirrored")
    um.run_tests()
