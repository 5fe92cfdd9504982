"""Compiles each file that uses liburing as on Ubuntu 22.04: through base/compat, with every name
that 2.1's headers lack taken out of the installed ones.

Usage: check.py COMPILE_COMMANDS LIBURING_INCLUDE_DIR
"""

import json
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
NAME = re.compile(r"\b(?:io_uring_[a-z0-9_]+|IORING_[A-Z0-9_]+|IOSQE_[A-Z_]+)\b")
OLD = set(NAME.findall((HERE / "names-2.1.txt").read_text()))


def write_old_headers(installed, to):
    (to / "liburing").mkdir()
    for header in [installed / "liburing.h", *(installed / "liburing").glob("*.h")]:
        text = NAME.sub(lambda name: name[0] if name[0] in OLD else f"later_{name[0]}",
                        header.read_text())
        (to / header.relative_to(installed)).write_text(text)


def main():
    units = {unit["file"]: unit for unit in json.loads(Path(sys.argv[1]).read_text())
             if unit["file"].endswith(".c") and NAME.search(Path(unit["file"]).read_text())}
    with tempfile.TemporaryDirectory() as old:
        write_old_headers(Path(sys.argv[2]), Path(old))
        failed = 0
        for unit in units.values():
            words = shlex.split(unit["command"])
            failed += subprocess.run(
                [words[0], "-isystem", HERE.parents[1] / "base/compat", "-isystem", old,
                 *words[1:words.index("-o")], "-Werror=implicit-function-declaration",
                 "-fsyntax-only", unit["file"]], cwd=unit["directory"], check=False).returncode
    print(f"{len(units)} files compiled")
    return failed > 0 or not units


if __name__ == "__main__":
    sys.exit(main())
