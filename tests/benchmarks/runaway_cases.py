"""Small files that describe huge tables. Each must end within 5 s and 1 GB."""

import gzip
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow
from pyarrow import parquet

import polybayes as pb

MIB = 2**20


def far_cell(*cells):
    def write(path):
        book = openpyxl.Workbook()
        for row in (["a", "b"], [0, 1], [1, 0]):
            book.active.append(row)
        for cell in cells:
            book.active[cell] = "x"
        book.save(path)

    return write


def packed(header, piece, mebibytes):
    """Gzip members may follow one another, so a large file is quick to make."""

    def write(path):
        member = gzip.compress(piece * (MIB // len(piece)))
        path.write_bytes(gzip.compress(header) + member * mebibytes)

    return write


def swollen_workbook(path):
    far_cell()(path)
    with (
        zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive,
        archive.open("xl/worksheets/sheet2.xml", "w") as sheet,
    ):
        for _ in range(300):
            sheet.write(b" " * MIB)


def constant_parquet(path):
    rows = pyarrow.table({f"i{j}": np.zeros(10**6, np.int8) for j in range(20)})
    with parquet.ParquetWriter(path, rows.schema) as writer:
        for _ in range(30):
            writer.write_table(rows)


def sparse_log(path):
    path.write_text("id,task,score\n" + "".join(f"{i},t{i % 9000},1\n" for i in range(200_000)))


def refusal(name, write, **options):
    def setup(data, seed):
        folder = tempfile.TemporaryDirectory()
        write(Path(folder.name, name))

        def run():
            try:
                pb.read_responses(Path(folder.name, name), verbose=False, **options)
            except pb.InputError:
                return "refused"
            raise AssertionError("The file was read.")

        return run

    return setup, 5


CASES = {
    "Runaway: a cell at XFD1048576": refusal("a.xlsx", far_cell("XFD1048576")),
    "Runaway: cells down column NTP": refusal(
        "a.xlsx", far_cell(*(f"NTP{row}" for row in range(1, 5000)))
    ),
    "Runaway: a workbook that unpacks to 300 MiB": refusal("a.xlsx", swollen_workbook),
    "Runaway: a .gz of 4 GiB": refusal("a.csv.gz", packed(b"a,b\n", b"0,1\n", 4096)),
    "Runaway: a .gz of one 250 MiB line": refusal("a.csv.gz", packed(b"", b"0,", 250)),
    "Runaway: a .gz of 250 MiB of blank lines": refusal("a.csv.gz", packed(b"", b"\n", 250)),
    "Runaway: an R file of 4 GiB": refusal("a.rds", packed(b"X\n", b"\0", 4096)),
    "Runaway: Parquet of 600 million cells": refusal("a.parquet", constant_parquet),
    "Runaway: a log of 1.8 billion cells": refusal(
        "a.csv", sparse_log, id="id", long=("task", "score")
    ),
}
