#!/usr/bin/env python3
"""Runs a program under Nsight Systems, or reads a report of one. Prints what each of umnest's
arenas moved and what to do about it, and draws the timeline."""

from __future__ import annotations

import argparse
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import textwrap
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

VERSION = "@PROJECT_VERSION@"

MOVES = {"to_device", "to_host"}
PARTS_OF_MOVES = MOVES | {"start_to_host", "find_changes"}
EXCHANGES = {"read", "write"}
COPYING = PARTS_OF_MOVES | EXCHANGES | {"show"}  # none of these lies inside another

# Where advice begins.
MANY_STEPS = 10
LARGE_MOVE = 1 << 20
MANY_EXCHANGES, SMALL_EXCHANGE = 1000, 4096
EXCHANGES_PER_KERNEL = 4
MANY_FAULTS = 100

MOST_ROWS = 8  # of kernels, of other calls, and of arenas in the picture

# Nsight Systems' numbers.
NVTX_RANGE, NVTX_DOMAIN = 59, 75
MIGRATIONS = {11, 12, 13}
THREAD_BITS = 24


class Failure(Exception):
    """Its text is for the user."""


class Event(NamedTuple):
    start: int  # nanoseconds
    end: int
    what: str
    arena: str = ""  # on the GPU, the arena whose move started it
    size: int = 0  # bytes, or faults


@dataclass
class Report:
    calls: list[Event] = field(default_factory=list)
    kernels: list[Event] = field(default_factory=list)
    copies: list[Event] = field(default_factory=list)  # with the kernels that do a move's work
    migrations: list[Event] = field(default_factory=list)
    cpu_faults: list[Event] = field(default_factory=list)
    gpu_faults: list[Event] = field(default_factory=list)


# Recording


def find_nsys() -> str:
    name = os.environ.get("NSYS") or "nsys"
    if path := shutil.which(name):
        return path
    raise Failure(
        f"cannot find {name}. Install Nsight Systems, from the CUDA toolkit or from "
        "https://developer.nvidia.com/nsight-systems, then put nsys on PATH or name it in NSYS"
    )


def record(command: list[str], report: Path, page_faults: bool) -> int:
    """Returns the program's status, since one that fails still leaves a report worth reading."""

    def written() -> int | None:
        return report.stat().st_mtime_ns if report.exists() else None

    if not shutil.which(command[0]):
        raise Failure(f"cannot run {command[0]}; give a program's path, or a report's")
    options = ["--trace=cuda,nvtx", "--sample=none", "--cpuctxsw=none", "--force-overwrite=true"]
    options.append("--output=" + str(report).replace("%", "%%"))
    if page_faults:
        options += ["--cuda-um-cpu-page-faults=true", "--cuda-um-gpu-page-faults=true"]
    before = written()
    # Ctrl-C ends the program, and nsys then writes what it has.
    handler = signal.signal(signal.SIGINT, lambda *_: None)
    status = subprocess.call([find_nsys(), "profile", *options, *command])
    signal.signal(signal.SIGINT, handler)
    if written() == before:
        raise Failure("nsys wrote no report; its message above says why")
    return status


# Reading


@cache
def printable(text: bytes) -> str:
    """A name may be cut inside a letter, or hold what a terminal would obey."""
    return "".join(each if each.isprintable() else "?" for each in text.decode(errors="replace"))


def select(database: sqlite3.Connection, table: str, columns: str) -> Iterable[Any]:
    """An export has no table for a kind of event that never happened."""
    if not database.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [table]).fetchone():
        return []
    return database.execute(f"SELECT {columns} FROM {table} ORDER BY start")


def read_calls(database: sqlite3.Connection) -> dict[int, list[Event]]:
    """umnest's ranges, by thread. Each process numbers its own domains."""
    domains = set()
    threads = defaultdict(list)
    columns = "start, end, eventType, text, uint64Value, globalTid, domainId"
    for start, end, kind, text, size, thread, domain in select(database, "NVTX_EVENTS", columns):
        if kind == NVTX_DOMAIN and text == "umnest":
            domains.add((thread >> THREAD_BITS, domain))
        elif kind == NVTX_RANGE and end and text and (thread >> THREAD_BITS, domain) in domains:
            what, _, arena = text.partition(": ")
            threads[thread].append(Event(start, end, what, arena, size or 0))
    return threads


def find_causes(
    database: sqlite3.Connection, threads: dict[int, list[Event]]
) -> dict[tuple[int, int], Event]:
    """The range that each CUDA call was made in, by its process and number.

    A copy outlasts the call that starts it, so only that number ties it to its arena.
    """
    copying = {thread: only(calls, COPYING) for thread, calls in threads.items()}
    starts = {thread: [call.start for call in calls] for thread, calls in copying.items()}
    causes = {}
    columns = "start, globalTid, correlationId"
    for start, thread, number in select(database, "CUPTI_ACTIVITY_KIND_RUNTIME", columns):
        last = bisect_right(starts.get(thread, []), start) - 1
        if last >= 0 and start <= copying[thread][last].end:
            causes[thread >> THREAD_BITS, number] = copying[thread][last]
    return causes


def read_database(database: sqlite3.Connection) -> Report:
    database.text_factory = printable
    names = dict(database.execute("SELECT id, value FROM StringIds"))
    threads = read_calls(database)
    causes = find_causes(database, threads)
    report = Report(calls=sorted(call for calls in threads.values() for call in calls))
    for table, detail in ("KERNEL", "shortName"), ("MEMCPY", "copyKind"), ("MEMSET", "0"):
        columns = f"start, end, globalPid >> {THREAD_BITS}, correlationId, {detail}, "
        columns += "0" if table == "KERNEL" else "bytes"
        for row in select(database, "CUPTI_ACTIVITY_KIND_" + table, columns):
            start, end, process, number, value, size = row
            if table == "MEMCPY" and value in MIGRATIONS:
                report.migrations.append(Event(start, end, "migration", size=size))
            elif cause := causes.get((process, number)):
                report.copies.append(Event(start, end, cause.what, cause.arena))
            elif table == "KERNEL":
                report.kernels.append(Event(start, end, names[value]))
            else:
                report.copies.append(Event(start, end, "other"))
    for (start,) in select(database, "CUDA_UM_CPU_PAGE_FAULT_EVENTS", "start"):
        report.cpu_faults.append(Event(start, start, "fault", size=1))
    columns = "start, end, numberOfPageFaults"
    for start, end, count in select(database, "CUDA_UM_GPU_PAGE_FAULT_EVENTS", columns):
        report.gpu_faults.append(Event(start, end, "fault", size=count))
    return report


def read_report(path: Path) -> Report:
    if not path.is_file():
        raise Failure(f"cannot open {path}; give a report's path, or a program's")
    with tempfile.TemporaryDirectory() as folder:
        export = path.absolute()
        if path.suffix == ".nsys-rep":
            # Unless its path is whole, a name that starts with "-" is taken for an option.
            source, export = str(export), Path(folder, "report.sqlite")
            command = [find_nsys(), "export", "--type=sqlite", f"--output={export}", source]
            done = subprocess.run(command, check=False, capture_output=True, errors="replace")
            if done.returncode or not export.exists():
                raise Failure(
                    f"nsys cannot read {path}; use one as new as the report's maker. It says: "
                    + (done.stderr or done.stdout).strip()
                )
        try:
            with closing(sqlite3.connect(export.as_uri() + "?mode=ro", uri=True)) as database:
                report = read_database(database)
        except sqlite3.Error as error:
            raise Failure(
                f"cannot read {path} ({error}); make it with nsys export --type=sqlite"
            ) from None
    if not report.calls:
        raise Failure(
            f"{path} has none of umnest's ranges. The program must make an arena, with an umnest "
            "that was built with CUDA, and nsys must be given --trace=cuda,nvtx"
        )
    return report


# Sums


def only(events: Iterable[Event], whats: set[str]) -> list[Event]:
    return [event for event in events if event.what in whats]


def group(events: Iterable[Event], by: str) -> dict[str, list[Event]]:
    """Those that took longest come first. `by` is a format, as "{0.arena}"."""
    groups = defaultdict(list)
    for event in events:
        groups[by.format(event)].append(event)
    return dict(sorted(groups.items(), key=lambda item: -busy(item[1])))


def merge(events: Iterable[Event], gap: float = 0) -> list[list[int]]:
    """The spans of time that the events cover, with no break of `gap` or less."""
    spans: list[list[int]] = []
    for start, end, *_ in sorted(events):
        if spans and start <= spans[-1][1] + gap:
            spans[-1][1] = max(spans[-1][1], end)
        else:
            spans.append([start, end])
    return spans


def busy(events: Iterable[Event]) -> int:
    return sum(end - start for start, end in merge(events))


def total(events: Iterable[Event]) -> int:
    return sum(event.size for event in events)


def working_time(report: Report) -> tuple[int, int]:
    """Leaves out the start of CUDA, which would dwarf a short run."""
    work = only(report.calls, COPYING) + report.kernels + report.copies or report.calls
    start = min(event.start for event in work)
    return start, max(start + 1, *(event.end for event in work))


# Words


def show_bytes(size: float) -> str:
    for unit in "B", "KiB", "MiB":
        if size < 1024:
            return f"{size:.4g} {unit}"
        size /= 1024
    return f"{size:,.2f} GiB"


def show_time(nanoseconds: int) -> str:
    return f"{nanoseconds / 1e6:,.3f} ms"


def print_table(heads: list[str], rows: list[list[str]]) -> None:
    if not rows:
        return
    first, *widths = (max(len(row[i]) for row in (heads, *rows)) for i in range(len(heads)))
    print()
    for name, *cells in heads, *rows:
        print(name.ljust(first), *map(str.rjust, cells, widths), sep="  ")


def print_longest(head: str, groups: dict[str, list[Event]]) -> None:
    rows = [[name, f"{len(each):,}", show_time(busy(each))] for name, each in groups.items()]
    print_table([head, "Count", "Time"], rows[:MOST_ROWS])
    if len(rows) > MOST_ROWS:
        print(f"and {len(rows) - MOST_ROWS:,} that took less time")


def arena_row(name: str, calls: list[Event], copies: list[Event]) -> list[str]:
    moving = only(calls, PARTS_OF_MOVES)
    size, on_gpu = total(moving), busy(only(copies, PARTS_OF_MOVES))
    return [
        name,
        f"{len(only(calls, MOVES)):,}",
        show_bytes(size) if size else "-",
        show_time(busy(moving)),
        show_time(on_gpu) if on_gpu else "-",
        f"{size / on_gpu:,.1f} GB/s" if size and on_gpu else "-",
        f"{len(only(calls, EXCHANGES)):,}",
    ]


def advise_on_arena(name: str, calls: list[Event], kernels: int) -> Iterator[str]:
    ends = [call.end for call in only(calls, {"destroy"})]
    first_end = min(ends, default=calls[-1].end)
    remade = sum(call.start > first_end for call in only(calls, {"create"}))
    if remade >= MANY_STEPS:
        spent = show_time(busy(only(calls, {"create", "grow", "destroy"})))
        yield (
            f'"{name}" is made anew {remade:,} times, which takes {spent}. '
            "Keep one arena, and empty it with um_arena_reset."
        )

    sent, moves = only(calls, {"to_device"}), only(calls, MOVES)
    arenas = max(1, len(only(calls, {"create"})))
    if len(sent) >= MANY_STEPS * arenas and not only(calls, {"find_changes"}):
        trip = total(only(calls, PARTS_OF_MOVES)) / len(sent)
        cure = (
            "If the host needs only a few values, leave the arena on the device, and use um_read "
            "and um_write. If it changes a small part, make the arena with UM_DIRECTION_CHANGES. "
            "If all the data is new at each step, nothing is wrong."
        )
        if trip >= LARGE_MOVE:
            size = show_bytes(trip)
            yield f'"{name}" moves whole at each of {len(sent):,} steps, {size} a step. {cure}'
        elif not total(moves):
            yield f'"{name}" moves at each of {len(sent):,} steps, and may be copied whole. {cure}'

    for what in sorted(EXCHANGES):
        small = [call for call in only(calls, {what}) if call.size <= SMALL_EXCHANGE]
        if len(small) >= max(MANY_EXCHANGES, EXCHANGES_PER_KERNEL * kernels):
            size = show_bytes(median(call.size for call in small))
            yield (
                f'"{name}" has {len(small):,} small {what}s, of about {size}, which take '
                f"{show_time(busy(small))}. If a step makes several, make one um_{what} of a "
                "packed array, and let um_copy_rows gather or scatter it."
            )


def advise_on_faults(report: Report) -> Iterator[str]:
    if (count := total(report.gpu_faults)) >= MANY_FAULTS:
        yield (
            f"Kernels meet {count:,} page faults. Call um_to_device on every arena that they "
            "reach. If you do, the data may not fit the GPU: work in batches."
        )
    # Filling an arena for the first time faults too, and nothing can spare that.
    first_kernel = report.kernels[0].start if report.kernels else float("inf")
    count = sum(fault.start > first_kernel for fault in report.cpu_faults)
    if count >= MANY_FAULTS:
        yield (
            f"The host meets {count:,} page faults after the first kernel. Call um_to_host before "
            "it uses an arena. With UM_DIRECTION_CHANGES, um_prefetch what it will read."
        )


def print_report(report: Report) -> None:
    arenas, copies = group(report.calls, "{0.arena}"), group(report.copies, "{0.arena}")
    arenas.pop("no arena", None)
    print_table(
        ["Arena", "Moves", "Bytes", "Host time", "GPU time", "Rate", "Reads, writes"],
        [arena_row(name, calls, copies.get(name, [])) for name, calls in arenas.items()],
    )
    others = (call for call in report.calls if call.what not in PARTS_OF_MOVES)
    print_longest("Other calls", group(others, "{0.what}: {0.arena}"))
    print_longest("Kernel", group(report.kernels, "{0.what}"))

    start, end = working_time(report)
    print()
    if report.kernels or report.copies:
        kernels, copying = busy(report.kernels), busy(report.copies + report.migrations)
        print(
            f"In {show_time(end - start)} of work, kernels run for {kernels / (end - start):.0%} "
            f"of the time, and copies for {copying / (end - start):.0%}."
        )
    else:
        print("The report has no work on a GPU.")
    if only(report.calls, MOVES) and not total(only(report.calls, PARTS_OF_MOVES)):
        print("The moves carry no bytes, as on the pinned and host kinds.")
    if report.migrations:
        size, count = show_bytes(total(report.migrations)), len(report.migrations)
        print(f"Managed memory migrates {size}, in {count:,} pieces.")
        if not report.cpu_faults and not report.gpu_faults:
            print("To learn whether page faults are the cause, run it with --page-faults.")

    advice = list(advise_on_faults(report))
    for name, calls in arenas.items():
        advice += advise_on_arena(name, calls, len(report.kernels))
    print("\nAdvice:" if advice else "\nThere is no advice to give.")
    for line in advice:
        print(textwrap.fill("- " + line, 100, subsequent_indent="  ", break_on_hyphens=False))


# The picture

COLOURS = {
    "To the device": "#1f6fb2",
    "To the host": "#d9730d",
    "Finding changes": "#8e5bb5",
    "Read or write": "#c9a800",
    "Kernel": "#2e9150",
    "Page faults": "#c62f2f",
    "Other": "#a0a0a0",
}
KEYS = {
    "to_device": "To the device",
    "to_host": "To the host",
    "start_to_host": "To the host",
    "find_changes": "Finding changes",
    "read": "Read or write",
    "write": "Read or write",
    "kernel": "Kernel",
    "fault": "Page faults",
}
PIXELS = 1500
CLOSE_UP = 12  # events


def lanes_of(report: Report) -> dict[str, list[Event]]:
    arenas = list(group(report.calls, "{0.arena}").items())
    lanes: dict[str, list[Event]] = {}
    for rank, (name, calls) in enumerate(arenas):
        lanes.setdefault(f"Host: {name[:30] if rank < MOST_ROWS else 'others'}", []).extend(calls)
    lanes["GPU: copies"] = report.copies + report.migrations
    lanes["GPU: kernels"] = [kernel._replace(what="kernel") for kernel in report.kernels]
    lanes["Page faults"] = report.cpu_faults + report.gpu_faults
    return {name: events for name, events in lanes.items() if events}


def views_of(report: Report) -> dict[str, tuple[int, int]]:
    """A loop's steps are too thin to see in the whole, so a few from its middle are shown too."""
    views = {"All the work": working_time(report)}
    steps = only(report.calls, MOVES | EXCHANGES)
    if len(steps) > 2 * CLOSE_UP:
        middle = steps[len(steps) // 2 :][:CLOSE_UP]
        views["A few steps from the middle"] = middle[0].start, middle[-1].end + 1
    return views


def draw(report: Report, title: str, path: Path) -> None:
    from matplotlib import __version_info__, rcParams
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch

    if __version_info__ < (3, 6):
        raise ImportError("this one is older")
    rcParams["text.parse_math"] = False  # a name may hold dollar signs
    lanes, views = lanes_of(report), views_of(report)
    origin, _ = working_time(report)
    height = 0.8 + len(views) * (0.9 + 0.3 * len(lanes))
    figure = Figure(figsize=(12, height), dpi=PIXELS / 12, layout="constrained")
    figure.suptitle(title, fontweight="bold")
    used: set[str] = set()
    for place, (name, (start, end)) in enumerate(views.items(), 1):
        axes = figure.add_subplot(len(views), 1, place)
        pixel = (end - start) / PIXELS
        for row, events in enumerate(lanes.values()):
            shown = defaultdict(list)
            for event in events:
                if event.end >= start and event.start <= end:
                    shown[KEYS.get(event.what, "Other")].append(event)
            used.update(shown)
            # Other calls hold moves, so they lie beneath. Merging bounds the number of bars.
            for key in sorted(shown, key=lambda key: key != "Other"):
                bars = [
                    ((first - origin) / 1e6, max(last - first, 1.5 * pixel) / 1e6)
                    for first, last in merge(shown[key], pixel)
                ]
                axes.broken_barh(bars, (row - 0.35, 0.7), facecolors=COLOURS[key])
        axes.set_title(name, loc="left", fontsize="medium")
        axes.set_yticks(range(len(lanes)), list(lanes))
        axes.set_ylim(len(lanes) - 0.5, -0.5)
        axes.set_xlim((start - origin) / 1e6, (end - origin) / 1e6)
        axes.ticklabel_format(axis="x", useOffset=False)
        axes.set_xlabel("ms")
    keys = [Patch(color=colour, label=key) for key, colour in COLOURS.items() if key in used]
    figure.axes[0].legend(
        handles=keys, ncols=len(keys), loc="lower right", bbox_to_anchor=(1, 1), frameon=False
    )
    figure.savefig(path)


# The command


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="umnest-profile",
        usage="%(prog)s [OPTION...] PROGRAM [ARGUMENT...]\n       %(prog)s [OPTION...] REPORT",
        description=__doc__,
        epilog="A REPORT ends in .nsys-rep or .sqlite. NSYS names the nsys command, if PATH lacks it.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {VERSION}")
    parser.add_argument(
        "-o",
        "--output",
        metavar="NAME",
        help="write NAME.nsys-rep and NAME-timeline.png. The default is the program's or report's "
        "name, and -o FOLDER/ uses that name in a folder that exists",
    )
    parser.add_argument(
        "--page-faults",
        action="store_true",
        help="trace the page faults of managed memory, which slows the program",
    )
    parser.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    options = parser.parse_args(arguments)
    if options.command[:1] == ["--"]:
        del options.command[0]
    if not options.command:
        parser.error("name a program or a report")
    options.has_report = Path(options.command[0]).suffix in (".nsys-rep", ".sqlite")
    if options.has_report and (options.command[1:] or options.page_faults):
        parser.error("give one report, last; --page-faults needs a program to run")
    return options


def main(options: argparse.Namespace) -> int:
    path, status = Path(options.command[0]), 0
    name = options.output or ""
    if os.path.basename(name) in ("", ".", ".."):
        name = os.path.join(name, path.stem if options.has_report else path.name)
    if not Path(name).parent.is_dir():
        raise Failure(f"there is no folder {Path(name).parent}; make it, or choose another name")
    if not options.has_report:
        path = Path(f"{name}.nsys-rep")
        status = record(options.command, path, options.page_faults)
    report = read_report(path)
    print_report(report)
    picture = Path(f"{name}-timeline.png")
    try:
        draw(report, path.stem, picture)
        print(f"\nThe timeline is in {picture}")
    except ImportError as error:
        print(f"\nFor the timeline, install matplotlib 3.6 or later ({error}).")
    return status


if __name__ == "__main__":
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        sys.exit(main(parse(sys.argv[1:])))
    except (Failure, OSError) as error:
        sys.exit(f"umnest-profile: {error}")
