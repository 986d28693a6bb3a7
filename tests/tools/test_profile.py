"""test_profile.py UMNEST_PROFILE CASE [PROFILED]: exits with 77 if the case lacks a tool."""

import importlib.util
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

HERE = Path(__file__).resolve().parent
TOOL, CASE, *ARGUMENTS = sys.argv[1:]
MS, MIB = 10**6, 1 << 20

# The columns of an export that the program reads.
TABLES = {
    "StringIds": "id, value",
    "NVTX_EVENTS": "start, end, eventType, text, uint64Value, globalTid, domainId",
    "CUPTI_ACTIVITY_KIND_RUNTIME": "start, globalTid, correlationId",
    "CUPTI_ACTIVITY_KIND_KERNEL": "start, end, globalPid, correlationId, shortName",
    "CUPTI_ACTIVITY_KIND_MEMCPY": "start, end, globalPid, correlationId, copyKind, bytes",
    "CUDA_UM_CPU_PAGE_FAULT_EVENTS": "start",
    "CUDA_UM_GPU_PAGE_FAULT_EVENTS": "start, end, numberOfPageFaults",
}


class Export:
    """Makes up a report. Times are in ms."""

    def __init__(self, name="made.sqlite"):
        self.name, self.database, self.calls = name, sqlite3.connect(name), 0
        self.add("StringIds", 1, "advance")
        self.enter(process=1, domain=1)

    def add(self, table, *row):
        self.database.execute(f"CREATE TABLE IF NOT EXISTS {table} ({TABLES[table]})")
        self.database.execute(f"INSERT INTO {table} VALUES ({','.join('?' * len(row))})", row)

    def enter(self, process, domain, name="umnest"):
        self.process, self.thread, self.domain = process << 24, process << 24 | 7, domain
        self.calls = 0
        self.add("NVTX_EVENTS", 0, None, 75, name, None, self.thread, domain)

    def range(self, start, end, text, size=0):
        self.add("NVTX_EVENTS", start * MS, end * MS, 59, text, size, self.thread, self.domain)

    def launch(self, table, called, start, end, *rest):
        self.calls += 1
        self.add("CUPTI_ACTIVITY_KIND_RUNTIME", called * MS, self.thread, self.calls)
        row = start * MS, end * MS, self.process, self.calls, *rest
        self.add("CUPTI_ACTIVITY_KIND_" + table, *row)

    def run(self):
        self.database.commit()
        return run(self.name)


def run(*arguments, status=0, **variables):
    # Only the case "picture" pays for matplotlib.
    hidden = [] if CASE == "picture" else ["-I", "-S"]
    command = [sys.executable, *hidden, TOOL, *arguments]
    done = subprocess.run(
        command, env=os.environ | variables, check=False, capture_output=True, text=True
    )
    output = done.stdout + done.stderr
    assert done.returncode == status and "Traceback" not in output, (done.returncode, output)
    return re.sub(" +", " ", output)


def has(output, *texts):
    for text in texts:
        assert text in output, f"no {text!r} in:\n{output}"


def advised(output):
    return sorted(re.findall(r'^- "(.*?)"', output, re.MULTILINE))


def skip(why):
    print(why)
    sys.exit(77)


def stand_in(code):
    Path("nsys").write_text(f'#!/bin/sh\necho "nsys $*"\n{code}\n')
    Path("nsys").chmod(0o755)
    return "./nsys"


def command_line():
    has(run("--help"), "usage: umnest-profile", "FOLDER/")
    assert re.fullmatch(r"umnest-profile \d+\.\d+\.\d+\n", run("--version"))
    for wrong in [], ["--no-such-option", "true"], ["a.sqlite", "b.sqlite"]:
        has(run(*wrong, status=2), "usage:")
    has(run("true", status=1, NSYS="absent"), "developer.nvidia.com/nsight-systems")
    has(run("absent", status=1), "cannot run absent")
    has(run("absent.sqlite", status=1), "cannot open absent.sqlite")
    has(run("-o", "absent/name", "true", status=1), "there is no folder absent")
    Path("text.sqlite").write_text("This is no database. " * 50)
    has(run("text.sqlite", status=1), "nsys export")
    Export().database.commit()
    has(run("made.sqlite", status=1), "has none of umnest's ranges")

    # An older report neither passes for this run's, nor is lost.
    Path("true.nsys-rep").write_text("older")
    output = run("true", "--help", "-o", status=1, NSYS=stand_in(""))
    has(output, "true.nsys-rep true --help -o", "nsys wrote no report")
    assert "page-faults" not in output and Path("true.nsys-rep").read_text() == "older"
    has(run("--page-faults", "true", status=1, NSYS="./nsys"), "gpu-page-faults=true true")
    has(run("true.nsys-rep", status=1, NSYS=stand_in("exit 1")), "nsys cannot read")

    Path("folder").mkdir()
    for name in "folder/", "folder/.":
        has(run("-o", name, "true", status=1, NSYS="./nsys"), "--output=folder/true.nsys-rep")
    Path("-x.nsys-rep").touch()
    has(run("./-x.nsys-rep", status=1, NSYS="./nsys"), f" {Path.cwd()}/-x.nsys-rep")


def sums():
    export = Export()
    export.range(0, 1, "to_device: a: b", 10**8)
    export.launch("MEMCPY", 0.5, 1, 5, 1, 10**8)  # it outlasts its range
    export.launch("KERNEL", 2, 5, 15, 1)
    export.launch("KERNEL", 2.5, 5, 15, 1)  # beside the first, so it adds no time
    export.range(3, 19, "find_changes: a: b")
    export.launch("KERNEL", 4, 15, 19, 1)  # the move's own
    export.range(19, 20, "to_host: a: b", 10**8)
    # Another process has the same numbers for other things.
    export.enter(process=2, domain=1, name="other")
    export.range(0, 20, "to_device: foreign", 1)
    export.launch("KERNEL", 0.5, 5, 6, 1)
    output = export.run()
    has(output, "a: b 2 190.7 MiB 18.000 ms 8.000 ms 25.0 GB/s 0", "advance 3 10.000 ms")
    has(output, "In 20.000 ms of work, kernels run for 50% of the time, and copies for 40%")
    has(output, "no advice", "install matplotlib")
    assert "foreign" not in output


def real_gpu():
    with closing(sqlite3.connect("real.sqlite")) as database:
        database.executescript((HERE / "adaptive_on_h200.sql").read_text())
    output = run("real.sqlite")
    # The sample itself counted 60 steps and 52.3 MB. Its moves run kernels too.
    has(output, "unnamed 120 49.88 MiB 42.871 ms 2.214 ms 23.6 GB/s 0", "no advice")
    has(output, "Kernel Count Time\nheat_leaves 60 7.837 ms\n\n")


def advice():
    export = Export()
    for step in range(20):
        export.range(step, step + 0.1, "to_device: whole", 4 * MIB)
        export.range(step + 0.1, step + 0.2, "to_device: small", 4096)
        export.range(step + 0.2, step + 0.3, "find_changes: changes")
        export.range(step + 0.3, step + 0.4, "to_device: changes", 4 * MIB)
        export.range(step + 0.4, step + 0.5, "create: anew")
        export.range(step + 0.5, step + 0.6, "to_device: anew", 4 * MIB)
        export.range(step + 0.6, step + 0.7, "destroy: anew")
        export.range(step + 0.7, step + 0.8, "create: side by side")
        export.range(step + 20, step + 21, "destroy: side by side")
    for step in range(40, 1040):
        export.range(step, step + 0.1, "write: pecked", 8)
        export.range(step + 0.1, step + 0.2, "read: large reads", MIB)
    output = export.run()
    assert advised(output) == ["anew", "pecked", "whole"], output
    has(output, "whole at each of 20 steps, 4 MiB a step", "anew 19 times", "1,000 small writes")
    for step in range(40, 1040):
        export.launch("KERNEL", step + 0.5, step + 0.5, step + 0.6, 1)
    assert advised(export.run()) == ["anew", "whole"], "one write a step is as intended"


def page_faults():
    export = Export()
    export.range(0, 1, "create: grid")
    export.launch("KERNEL", 2, 2, 4, 1)
    export.launch("MEMCPY", 2, 2, 3, 11, MIB)
    has(export.run(), "migrates 1 MiB", "--page-faults")
    for _ in range(500):
        export.add("CUDA_UM_CPU_PAGE_FAULT_EVENTS", MS)
    has(export.run(), "no advice")
    for _ in range(200):
        export.add("CUDA_UM_CPU_PAGE_FAULT_EVENTS", 5 * MS)
        export.add("CUDA_UM_GPU_PAGE_FAULT_EVENTS", 2 * MS, 3 * MS, 7)
    has(export.run(), "The host meets 200 page faults", "Kernels meet 1,400 page faults")


def picture():
    if not importlib.util.find_spec("matplotlib"):
        skip("there is no matplotlib")
    from matplotlib.image import imread

    export = Export("odd? #name%20.sqlite")
    export.range(0, 10, "to_device: $\\frac{$ \x1b", MIB)
    # A long name may be cut inside a letter.
    export.database.execute("UPDATE NVTX_EVENTS SET text = text || x'e282' WHERE eventType = 59")
    export.launch("KERNEL", 11, 11, 41, 1)
    for arena in range(100):
        export.range(arena / 10, arena / 10 + 0.1, f"create: {arena}")
    output = export.run()
    assert "\x1b" not in output
    pixels = (imread("odd? #name%20-timeline.png")[..., :3] * 255).round()
    move, kernel = ((pixels == rgb).all(2).sum(1).max() for rgb in ([31, 111, 178], [46, 145, 80]))
    assert len(pixels) < 1000 and 2.9 < kernel / move < 3.1, (pixels.shape, move, kernel)


def end_to_end():
    if not shutil.which(os.environ.get("NSYS") or "nsys"):
        skip("there is no nsys")
    output = run("-o", "50% run", *ARGUMENTS, "3", status=3, UMNEST_MEMORY="host")
    assert advised(output) == ["pecked", "restless", "scratch"], output
    has(
        output,
        "\nkept 2 - ",
        "\nrestless 24 - ",
        "anew 11 times",
        "2,000 small reads, of about 4 B",
    )
    has(output, "The moves carry no bytes")
    assert run("50% run.nsys-rep") in output

    # The reports that the other cases make up must be like a real one.
    command = ["export", "--type=sqlite", "--lazy=false", "--output=all.sqlite", "50% run.nsys-rep"]
    subprocess.run([os.environ.get("NSYS") or "nsys", *command], check=True, capture_output=True)
    with closing(sqlite3.connect("all.sqlite")) as database:
        for table, columns in TABLES.items():
            database.execute(f"SELECT {columns} FROM {table}")


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    globals()[CASE]()
