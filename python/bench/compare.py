"""Times the package beside the ones it replaces, and beside plain Python, and prints a table.

Each round runs every contender of a job once, in an order that rotates. A time ends when all
tensors are resident, or the file is durable. Ratios are taken within a round, and their median and
range are shown. Each module in rows/ has a dict ROWS, from a name to a function that makes a Job.
"""

from __future__ import annotations

import argparse
import importlib
import pathlib
import tempfile

from harness import HEADING, MIB, Setup, report


def main() -> None:
    modules = sorted(path.stem for path in pathlib.Path(__file__).parent.glob("rows/[!_]*.py"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", nargs="?", default="/var/tmp", help="on the disk to measure")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--model-mib", type=int, default=2048)
    parser.add_argument("--files", type=int, default=10_000)
    parser.add_argument(
        "--only",
        action="append",
        metavar="MODULE[/ROW]",
        help=f"may be repeated; the modules are {', '.join(modules)}",
    )
    options = parser.parse_args()
    if min(options.rounds, options.model_mib, options.files) < 1:
        parser.error("each number must be at least 1")

    chosen = []
    for module, _, row in (name.partition("/") for name in options.only or modules):
        if module not in modules:
            parser.error(f"there is no module '{module}', only {', '.join(modules)}")
        rows = importlib.import_module(f"rows.{module}").ROWS
        if row and row not in rows:
            parser.error(f"{module} has no row '{row}', only {', '.join(rows)}")
        chosen += [rows[row]] if row else rows.values()

    print(HEADING)
    for make_job in chosen:
        with tempfile.TemporaryDirectory(prefix="sluice-", dir=options.directory) as directory:
            setup = Setup(directory, options.model_mib * MIB, options.files)
            print(report(make_job(setup), options.rounds), flush=True)


if __name__ == "__main__":
    main()
