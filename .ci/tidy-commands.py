"""tidy-commands.py DATABASE: keeps only the first compile command for each version of a file.

clang-tidy runs every command that it finds for a file, and the tests compile some files dozens of
times. Two commands give the same version if they agree on the macros that the file mentions.
"""

import json
import re
import sys
from pathlib import Path


def version(entry: dict[str, str]) -> tuple[str, frozenset[str]]:
    words = set(re.findall(r"\w+", Path(entry["file"]).read_text()))
    definitions = re.findall(r" -D((\w+)\S*)", entry["command"])
    return entry["file"], frozenset(whole for whole, name in definitions if name in words)


database = Path(sys.argv[1])
versions: dict[tuple[str, frozenset[str]], dict[str, str]] = {}
for entry in json.loads(database.read_text()):
    versions.setdefault(version(entry), entry)
database.write_text(json.dumps(list(versions.values())))
