"""Run the benchmarks and print their tables: `python -m tests.benchmarks`.

Run them on an idle machine, after the tests have filled the compile cache.
"""

import argparse
import importlib
import json
import re
import secrets
import subprocess
import sys
import warnings
from pathlib import Path

from tests.conftest import SHARED_DATA

TABLES = ["features", "peers", "gradients", "effective_draws"]
TABLES += ["posteriors", "held_out", "regression", "costs", "real_fits", "fit_statistics"]
TABLES += ["learning", "samples", "ordinal", "mokken", "growth"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=TABLES, help=f"some of {TABLES}")
    parser.add_argument("-k", default="", help="only the rows that match this pattern")
    parser.add_argument("--data", type=Path, default=SHARED_DATA, help="the real data sets")
    parser.add_argument("--cap", type=float, default=600, help="seconds allowed to another program")
    parser.add_argument("--seeds", type=int, default=1, help="runs of each row")
    parser.add_argument("--row", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    for table in arguments.tables:
        module = importlib.import_module(f"tests.benchmarks.{table}")
        if arguments.row:
            warnings.simplefilter("ignore")
            seed = secrets.randbits(30)
            print(
                "\n"
                + json.dumps(module.measure(arguments.row, arguments.data, seed, arguments.cap))
            )
        else:
            print_table(table, [n for n in module.names() if re.search(arguments.k, n)], arguments)


def print_table(table, names, arguments):
    header = None
    for name in sorted(names * arguments.seeds, key=names.index):
        command = [sys.executable, "-m", "tests.benchmarks", table, "--row", name]
        command += ["--data", str(arguments.data), "--cap", str(arguments.cap)]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            print(f"| {name} | failed: {done.stderr.strip().splitlines()[-1:]} |", flush=True)
            continue
        row = {"Case": name} | json.loads(done.stdout.splitlines()[-1])
        if header is None:
            header = f"\n| {' | '.join(row)} |\n|{'---|' * len(row)}"
            print(header)
        print(f"| {' | '.join(row.values())} |", flush=True)


if __name__ == "__main__":
    main()
