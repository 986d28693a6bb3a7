"""GDB's printers for umnest's arenas, views and containers. Load them with `source`.

They only read memory, so they work on a core file, and on a library without debug information.
"""

import struct
from collections.abc import Iterator
from typing import Any

import gdb  # type: ignore

KINDS = ("default", "managed", "mirrored", "pinned", "host")
TYPES = (None, "float", "double", "int", "long", "unsigned int", "unsigned long")
TABLE, INT_LENGTHS, FLAT, OFFSETS32, OFFSETS64 = range(5)

Children = Iterator[tuple[str, Any]]


def read(form: str, address: int, index: int = 0) -> tuple[Any, ...]:
    size = struct.calcsize(form)
    memory = gdb.selected_inferior().read_memory(int(address) + index * size, size)
    return struct.unpack(form, memory)


def elements(start: int, count: int, size: int, name: str | None = None) -> Any:
    """An array, of which GDB reads what it prints. Of unknown elements, integers have the bits."""
    if count <= 0:
        return "{}"
    name = name or {1: "unsigned char", 2: "short", 4: "int", 8: "long"}.get(size)
    element = gdb.lookup_type(name) if name else gdb.lookup_type("unsigned char").array(size - 1)
    shown = min(count, max((gdb.parameter("max-value-size") or count * size) // size, 1))
    return gdb.Value(int(start)).cast(element.array(shown - 1).pointer()).dereference()


def refusals(value: Any) -> str:
    return f", {int(value['refused'])} refused" if value["refused"] else ""


class Printer:
    def __init__(self, value: Any) -> None:
        self.value = value

    def numbers(self, *members: str) -> list[int]:
        return [int(self.value[member]) for member in members]


class Arena(Printer):
    """The struct is private. src/arena/state.h asserts the offsets that this reads."""

    def to_string(self) -> str:
        address = int(self.value)
        try:
            generation, _, home = read("QQQ", address)
            kind, _, device, name = read("IIi6x64s", home)
            name = name.split(b"\0")[0].decode(errors="replace")
            gpu = f", GPU {device}" if device >= 0 else ""
            side = "host" if generation else "device"
            return f'{address:#x} arena "{name}" ({KINDS[kind]}{gpu}), on the {side}'
        except (gdb.MemoryError, IndexError):
            return f"{address:#x}"


class Container(Printer):
    """A subclass has `entries`, which may lie in an arena that is out of the host's reach."""

    def entries(self) -> Children:
        raise NotImplementedError

    def children(self) -> Children:
        try:
            yield from self.entries()
        except gdb.MemoryError:
            yield "rest", "<unreadable: on the device, or freed>"


class Rows(Container):
    def to_string(self) -> str:
        count, size, layout = self.numbers("count", "element_size", "layout")
        form = "flat" if layout == FLAT else "offset" if layout >= OFFSETS32 else "table"
        return f"um_rows of {count} {form} rows of {self.element() or f'{size}-byte elements'}"

    def element(self) -> str | None:
        return dict(enumerate(TYPES)).get(int(self.value["type"]))

    def row(self, i: int) -> tuple[int, int]:
        """Its start and length, as um_row_in_ finds them."""
        table, lengths, width, stride = self.numbers("table", "lengths", "width", "stride")
        size, layout = self.numbers("element_size", "layout")
        if layout >= OFFSETS32:
            form = "I" if layout == OFFSETS32 else "Q"
            begin, end = read(form, lengths, i) + read(form, lengths, i + 1)
            return table + begin * size, end - begin
        if layout == FLAT:
            return table + i * (stride or width) * size, width
        if lengths:
            (width,) = read("i" if layout == INT_LENGTHS else "q", lengths, i)
        return read("Q", table, 0 if stride else i)[0] + i * stride * size, width

    def entries(self) -> Children:
        count, size = self.numbers("count", "element_size")
        for i in range(count if size else 0):
            yield f"[{i}]", elements(*self.row(i), size, self.element())


class Vector(Container):
    def to_string(self) -> str:
        length, size, room = self.numbers("length", "element_size", "capacity")
        return f"um_vector of {length} {size}-byte elements, room for {room}{refusals(self.value)}"

    def entries(self) -> Children:
        data, length, size = self.numbers("data", "length", "element_size")
        yield "data", elements(data, length, size)


class Lists(Container):
    def to_string(self) -> str:
        count, size = self.numbers("count", "element_size")
        return f"um_lists of {count} rows of {size}-byte elements{refusals(self.value)}"

    def entries(self) -> Children:
        rows, lengths, count, size = self.numbers("rows", "lengths", "count", "element_size")
        for i in range(count):
            yield f"[{i}]", elements(read("Q", rows, i)[0], read("Q", lengths, i)[0], size)


class Map(Container):
    def to_string(self) -> str:
        length, slots = self.numbers("length", "slot_count")
        return f"um_map of {length} keys in {slots} slots{refusals(self.value)}"

    def entries(self) -> Children:
        slots, count, *sizes = self.numbers("slots", "slot_count", "key_size", "value_size")
        for i in range(count + 1):
            key, value = read("II" if sizes == [4, 4] else "QQ", slots, i)
            if key:
                yield f"[{key if i < count else 0}]", value & ((1 << 8 * sizes[1]) - 1)


class Heap(Printer):
    def to_string(self) -> str:
        base, needed, capacity = self.numbers("base", "needed", "capacity")
        return f"um_heap at {base:#x}, {needed} of {capacity} bytes asked for"


STRUCTS = {"um_rows": Rows, "um_vector": Vector, "um_lists": Lists, "um_map": Map, "um_heap": Heap}


def find_umnest_printer(value: Any) -> Printer | None:
    bare = value.type.strip_typedefs()
    if bare.code == gdb.TYPE_CODE_PTR:
        return Arena(value) if bare.target().strip_typedefs().tag == "um_arena" else None
    return STRUCTS[bare.tag](value) if bare.tag in STRUCTS else None


gdb.pretty_printers.append(find_umnest_printer)
