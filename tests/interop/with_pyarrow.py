"""The Arrow C data and device interfaces, to and from PyArrow."""

import ctypes as c
import io
from typing import Any

import binding as um
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

NAMES = [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
NAMES += ["float16", "float32", "float64"]
WORDS = ["one", None, "", "été", "a,b", "five", "six", None, "eight", "nine"]


def receive(export: Any, *arguments: Any, plain: bool = False) -> Any:
    schema, array = (c.c_uint64 * 9)(), (c.c_uint64 * 16)()
    export(*arguments, schema, array, *([None] if export is um.arrow_export else []))
    take = pa.Array._import_from_c if plain else pa.Array._import_from_c_device
    received = take(c.addressof(array), c.addressof(schema))
    received.validate(full=True)
    return received


class Given:
    """The structs of a PyArrow array, which last as long as this does."""

    def __init__(self, array: Any) -> None:
        self.capsules = array.__arrow_c_device_array__()
        self.structs = (
            um.address_in(self.capsules[0], b"arrow_schema"),
            um.address_in(self.capsules[1], b"arrow_device_array"),
        )


class WithPyArrow(um.ArenaTest):
    def ragged(self, values: Any, offsets: list[int]) -> um.Rows:
        flat, cuts = self.store(values), self.store(np.array(offsets, "int32"))
        count, kind = len(offsets) - 1, um.TYPES.get(values.dtype.name, 0)
        return um.Rows(
            flat.table, cuts.table, count, um.SIZE_MAX, 0, values.itemsize, kind, um.OFFSETS32
        )

    def copied(self, array: Any, dtype: str) -> list[list[Any]]:
        given, rows = Given(array), um.Rows()
        um.arrow_import(self.arena, *given.structs, None, c.byref(rows), None)
        return um.read_rows(rows, dtype)

    def test_every_type_goes_out_in_place_and_comes_back(self) -> None:
        for name in NAMES:
            rows = self.ragged(np.arange(5).astype(name), [0, 2, 2, 5])
            for plain in (False, True):
                seen = receive(um.arrow_export, rows, name.encode(), plain=plain)
                self.assertEqual(seen.type, pa.list_(pa.from_numpy_dtype(name)))
                self.assertEqual(seen.to_pylist(), [[0, 1], [], [2, 3, 4]])
                self.assertEqual(seen.values.buffers()[1].address, rows.table)
            self.assertEqual(self.copied(seen, name), seen.to_pylist())

    def test_even_rows_and_empty_ones(self) -> None:
        for shape in (2, 3), (0, 3), (2, 0):
            values = np.ones(shape)
            seen = receive(um.arrow_export, self.store(values), None)
            self.assertEqual(seen.type, pa.list_(pa.float64(), shape[1]))
            self.assertEqual(seen.to_pylist(), values.tolist())
        for offsets, name, expected in [
            ([0], b"uint8", []),
            ([0, 0], b"uint8", [[]]),
            ([0, 0], b"utf8", [""]),
        ]:
            rows = self.ragged(np.zeros(0, "uint8"), offsets)
            self.assertEqual(receive(um.arrow_export, rows, name).to_pylist(), expected)

    def test_the_values_alone_keep_the_export(self) -> None:
        rows = self.ragged(np.arange(5.0), [0, 2, 5])
        values = receive(um.arrow_export, rows, None).flatten()
        self.assert_refused("exported", um.free, self.arena, rows.table)
        del values
        um.free(self.arena, rows.table)

    def test_strings_go_both_ways(self) -> None:
        rows = self.ragged(np.frombuffer("oneété".encode(), "uint8"), [0, 3, 3, 8])
        self.assertEqual(receive(um.arrow_export, rows, b"utf8").to_pylist(), ["one", "", "été"])
        encoded = [None if word is None else word.encode() for word in WORDS]
        table = (c.c_char_p * len(WORDS))(*encoded)
        self.assertEqual(receive(um.arrow_export_strings, len(WORDS), table).to_pylist(), WORDS)
        self.assertEqual(len(receive(um.arrow_export_strings, 0, None)), 0)
        for kind in pa.string(), pa.large_string():
            for start in range(len(WORDS) + 1):
                given = Given(pa.array(WORDS, kind)[start:])
                copy = um.arrow_import_strings(self.arena, *given.structs, None)
                strings = (c.c_char_p * (len(WORDS) - start + 1)).from_address(copy)
                self.assertEqual(list(strings), [*encoded[start:], None])

    def test_every_slice_is_imported_unless_it_has_a_null(self) -> None:
        lists = [[1, 2], [3, 4], None, [5, 6], [7, None], [8, 9], [1, 1], [2, 2], [3, 3], [4, 4]]
        for kind in pa.list_(pa.int32()), pa.large_list(pa.int32()), pa.list_(pa.int32(), 2):
            array = pa.array(lists, kind)
            for start in range(len(lists)):
                for end in range(start, len(lists) + 1):
                    if {2, 4} & set(range(start, end)):
                        self.assert_refused("is null", self.copied, array[start:end], "int32")
                    else:
                        self.assertEqual(self.copied(array[start:end], "int32"), lists[start:end])

    def test_a_view_is_of_arrows_own_memory(self) -> None:
        values = pa.array([9.0, 1.0, 2.0, 3.0])[1:]
        given, view = Given(pa.ListArray.from_arrays([0, 1, 3], values)[1:]), um.Rows()
        um.arrow_view(*given.structs, b"float64", c.byref(view), None)
        self.assertEqual((view.table, view.count), (values.buffers()[1].address + 8, 1))
        copy = um.Rows(um.import_rows(self.arena, view), None, 1, 2, 0, 8, 0)
        self.assertEqual(um.read_rows(copy, "float64"), [[2, 3]])
        self.assertEqual(self.copied(values, "float64"), [[1, 2, 3]])

    def test_a_transposed_tensor_is_refused(self) -> None:
        values = np.arange(48).reshape(2, 2, 3, 4)
        tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(values)
        self.assertEqual(self.copied(tensors, "int64"), values.reshape(2, -1).tolist())
        for axes in (0, 2, 1, 3), (0, 1, 3, 2), (0, 3, 1, 2):
            tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(values.transpose(axes))
            for array in tensors, pa.ListArray.from_arrays([0, 2], tensors):
                self.assert_refused("transposed", self.copied, array, "int64")
            self.assert_refused("transposed", self.streamed, pa.chunked_array([tensors]))
            self.assertEqual(self.copied(tensors.storage, "int64"), values.reshape(2, -1).tolist())

    def test_list_views_may_overlap_and_pass_over_nulls(self) -> None:
        values = pa.array([0, 1, 2, None, 4, 5, 6])[1:]
        for kind in pa.ListViewArray, pa.LargeListViewArray:
            array = kind.from_arrays([3, 0, 6, 4, 1], [3, 2, 0, 1, 2], values)
            for start in range(5):
                part = array[start:4]
                self.assertEqual(self.copied(part, "int64"), part.to_pylist())
            self.assert_refused("is null", self.copied, array, "int64")

    def test_every_slice_of_rows_of_points(self) -> None:
        points = pa.FixedSizeListArray.from_arrays(pa.array(range(25))[1:], 3)[2:]
        for array in (
            pa.ListArray.from_arrays([1, 3, 3, 6], points),
            pa.LargeListViewArray.from_arrays([4, 0, 1], [2, 0, 4], points),
            pa.FixedSizeListArray.from_arrays(points, 2),
        ):
            for start in range(4):
                self.assertEqual(self.copied(array[start:], "3i8"), array[start:].to_pylist())
        boxes = [[[[1, 2], [3, 4]]], [], [[[5, 6], [7, 8]]]]
        array = pa.array(boxes, pa.list_(pa.list_(pa.list_(pa.int64(), 2), 2)))
        self.assertEqual(self.copied(array[1:], "(2,2)i8"), boxes[1:])
        for bad in [[None]], [[[1, None]]]:
            array = pa.array(bad, pa.list_(pa.list_(pa.int64(), 2)))
            self.assert_refused("is null", self.copied, array, "2i8")

    def streamed(self, source: Any, column: bytes | None = None, dtype: str = "int64") -> Any:
        capsule, rows = source.__arrow_c_stream__(), um.Rows()
        stream = um.address_in(capsule, b"arrow_array_stream")
        um.arrow_import_stream(self.arena, stream, column, None, c.byref(rows))
        return um.read_rows(rows, dtype)

    def test_the_columns_of_a_parquet_file(self) -> None:
        ids, file = list(range(10)), io.BytesIO()
        lists = [ids[: i % 4] for i in ids]
        pairs = pa.array([[i, -i] for i in ids], pa.list_(pa.int64(), 2))
        columns = {"id": ids, "list": lists, "pair": pairs, "word": WORDS}
        pq.write_table(pa.table(columns), file, row_group_size=3)
        table = pq.read_table(file)
        self.assertEqual(table["list"].num_chunks, 4)
        for name, expected in ("id", [ids]), ("list", lists), ("pair", pairs.to_pylist()):
            self.assertEqual(self.streamed(table[name]), expected)
            self.assertEqual(self.streamed(table, name.encode()), expected)
        self.assertEqual(self.streamed(table["word"][4:6], None, "u1"), [[*b"a,b"], [*b"five"]])
        self.assert_refused("in chunk 1, row 1 is null", self.streamed, table["word"][3:])
        self.assert_refused("one of its columns", self.streamed, table)
        self.assert_refused("0 columns named", self.streamed, table, b"absent")

    def test_streams_that_are_empty_sliced_or_broken(self) -> None:
        self.assertEqual(self.streamed(pa.chunked_array([], pa.list_(pa.int64()))), [])
        self.assertEqual(self.streamed(pa.chunked_array([], pa.int64())), [[]])
        structs = pa.array([{"a": [1]}, None, {"a": [2, 3]}, {"a": []}])
        sliced = pa.chunked_array([structs[2:], structs[:0], structs[:1]])
        self.assertEqual(self.streamed(sliced, b"a"), [[2, 3], [], [1]])
        self.assert_refused("row 1 is null", self.streamed, pa.chunked_array([structs]), b"a")
        batch = pa.record_batch({"a": [1]})

        def batches() -> Any:
            yield batch
            raise OSError("the disk is gone")

        reader = pa.RecordBatchReader.from_batches(batch.schema, batches())
        self.assert_refused("the disk is gone", self.streamed, reader, b"a")

    def test_other_arrays_are_refused_with_a_cure(self) -> None:
        for array, cure in [
            (pa.array(["a"]).dictionary_encode(), "decode"),
            (pa.record_batch({"a": [1]}), "one of its columns"),
            (pa.array([[{"x": 1}]]), "items are structs"),
            (pa.array([[[1]]]), "flatten"),
            (pa.array([["a"]]), "flatten"),
            (pa.array([True]), "cast"),
            (pa.array(["a"], pa.string_view()), "cast"),
        ]:
            self.assert_refused(cure, self.copied, array, "int64")


if __name__ == "__main__":
    um.run_tests()
