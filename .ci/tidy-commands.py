"""tidy-commands.py DATABASE: keeps only the first compile command for each version of a file.

clang-tidy runs every command that it finds for a file, and the tests compile some files dozens of
times. Two commands give the same version if they agree on the macros that the file mentions.
"""

import json
import re
import subprocess
import sys
from pathlib import Path


def version(entry: dict[str, str]) -> tuple[str, frozenset[str]]:
    words = set(re.findall(r"\w+", Path(entry["file"]).read_text()))
    definitions = re.findall(r" -D((\w+)\S*)", entry["command"])
    return entry["file"], frozenset(whole for whole, name in definitions if name in words)


def for_clang(command: str) -> str:
    """Clang has neither GCC's flags for offloading, nor OpenACC and its header."""
    if " -fopenacc" in command:
        headers = subprocess.check_output(["gcc", "-print-file-name=include"], text=True).strip()
        command = command.replace(" -fopenacc", f" -Wno-unknown-pragmas -idirafter {headers}")
    return re.sub(r" -foffload\S*", "", command)


database = Path(sys.argv[1])
versions: dict[tuple[str, frozenset[str]], dict[str, str]] = {}
for entry in json.loads(database.read_text()):
    entry["command"] = for_clang(entry["command"])
    versions.setdefault(version(entry), entry)
database.write_text(json.dumps(list(versions.values())))
