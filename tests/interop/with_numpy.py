"""DLPack to and from NumPy."""

import ctypes as c

import binding as um
import numpy as np

NAMES = [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
NAMES += ["float16", "float32", "float64", "bool", "complex64", "complex128"]


class WithNumPy(um.ArenaTest):
    def test_every_type_goes_out_in_place_and_comes_back(self) -> None:
        for name in NAMES:
            values = np.arange(12).reshape(3, 4).astype(name)
            rows = self.store(values)
            for legacy in (False, True):
                seen = np.from_dlpack(um.Export(rows, name, legacy))
                np.testing.assert_array_equal(seen, values, strict=True)
                self.assertEqual(seen.ctypes.data, rows.table)
            self.assertEqual(self.imported(values, name), values.tolist())

    def test_a_matrix_shows_writes_and_some_of_its_columns(self) -> None:
        flat = self.store(np.arange(12.0).reshape(3, 4))
        matrix = um.Rows(um.import_rows(self.arena, flat), None, 3, 2, 0, 8, um.TYPES["float64"])
        seen = np.from_dlpack(um.Export(matrix))
        seen[2, 1] = -1
        self.assertEqual(seen.tolist(), [[0, 1], [4, 5], [8, -1]])
        self.assertEqual(um.read_rows(matrix, "float64"), seen.tolist())

    def test_empty_rows_keep_their_shape(self) -> None:
        for shape in (0, 3), (3, 0):
            self.assertEqual(np.from_dlpack(um.Export(self.store(np.zeros(shape)))).shape, shape)

    def test_the_last_slice_releases_the_export(self) -> None:
        rows = self.store(np.arange(6.0))
        part = np.from_dlpack(um.Export(rows))[0, 3:]
        self.assert_refused("exported", um.free, self.arena, rows.table)
        self.assert_refused("exported", um.to_device, self.arena, None)
        del part
        um.free(self.arena, rows.table)

    def test_an_array_outlives_its_arena(self) -> None:
        seen = np.from_dlpack(um.Export(self.store(np.arange(1e6))))
        um.arena_destroy(self.arena)
        self.arena = None
        self.assertEqual(seen.sum(), 999999 * 500000)

    def test_any_layout_is_imported(self) -> None:
        cube = np.arange(60, dtype="int32").reshape(3, 4, 5)
        layouts = [cube, cube.T, cube[1], cube[::-1, 1:, ::-2], cube[:, 2], cube[..., None]]
        layouts += [cube[0, 0], np.broadcast_to(cube[0, 0], (2, 5)), np.asfortranarray(cube[0])]
        for array in layouts:
            expected = array.reshape(-1, array.shape[-1]).tolist()
            self.assertEqual(self.imported(array, "int32"), expected)
        self.assert_refused("holds int32, not float32", self.imported, cube, "float32")

    def test_a_view_is_of_numpys_own_memory(self) -> None:
        part = np.arange(20.0).reshape(4, 5)[1:, 1:4]
        capsule, transposed, view = um.capsule_of(part), um.capsule_of(part.T), um.Rows()
        um.dlpack_view(um.address_in(capsule, um.VERSIONED), b"float64", c.byref(view))
        self.assertEqual((view.table, view.count, view.stride), (part.ctypes.data, 3, 5))
        copy = um.Rows(um.import_rows(self.arena, view), None, 3, 3, 0, 8, 0)
        self.assertEqual(um.read_rows(copy, "float64"), part.tolist())
        tensor = um.address_in(transposed, um.VERSIONED)
        self.assert_refused("um_dlpack_import", um.dlpack_view, tensor, None, c.byref(view))


if __name__ == "__main__":
    um.run_tests()
