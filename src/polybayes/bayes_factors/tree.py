"""A monotonicity test as a DataTree. Users' text appears only in values, never in names."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from polybayes import storage
from polybayes.arrays import Floats
from polybayes.bayes_factors.diagnosis import Diagnosis, Examiner
from polybayes.bayes_factors.manifest import ManifestTable
from polybayes.bayes_factors.settings import Settings


def trace_labels(table: pd.DataFrame) -> list[str]:
    """A name for each sampled row of the table, in the order of the traces."""
    rows = table[table.iterations > 0]
    return [
        f"{item}: {form}, {'item level' if pd.isna(step) else f'step {step}'}"
        for item, form, step in zip(rows["item"], rows.form, rows.category, strict=True)
    ]


def to_datatree(
    labels: list[str],
    tables: tuple[ManifestTable, ...],
    records: pd.DataFrame,
    traces: Floats | None,
    score: str,
    settings: Settings,
    diagnosis: Diagnosis,
    version: str,
) -> xr.DataTree:
    """Nodes ``posterior`` (if anything was sampled), ``evidence``, ``observed_data`` and ours."""
    attrs = {
        "settings": json.dumps(asdict(settings)),
        "score": score,
        "inference_library": "polybayes",
        "inference_library_version": version,
    }
    columns = {name: ("row", np.array(column.tolist())) for name, column in records.items()}
    nodes = {
        "/": xr.Dataset(attrs=attrs),
        "evidence": xr.Dataset(columns),
        "observed_data": _counts(tables),
    }
    if traces is not None:
        chains, draws, _ = traces.shape
        nodes["posterior"] = xr.Dataset(
            {"ln_bf": (("chain", "draw", "test"), traces)},
            {"chain": range(chains), "draw": range(draws), "test": labels},
            {"sample_dims": ["chain", "draw"]},
        )
    return storage.pack(diagnosis.to_record(), nodes)


def _counts(tables: tuple[ManifestTable, ...]) -> xr.Dataset:
    """All items' tables in one array, padded with counts of 0 at scores of NaN."""
    ranks, width = np.max([table.counts.shape for table in tables], axis=0)
    counts = np.zeros((len(tables), ranks, width), np.int64)
    scores = np.full((len(tables), width), np.nan)
    for k, table in enumerate(tables):
        counts[k, : len(table.codes), : len(table.scores)] = table.counts
        scores[k, : len(table.scores)] = table.scores
    return xr.Dataset(
        {
            "counts": (("item", "rank", "group"), counts),
            "scores": (("item", "group"), scores),
            "answered": ("item", [table.answered for table in tables]),
            "runs_against": ("item", np.array([t.runs_against for t in tables], np.int8)),
            "in_score": ("item", np.array([t.in_score for t in tables], np.int8)),
        },
        {"item": [table.item for table in tables]},
        {
            "codes": json.dumps([table.codes for table in tables]),
            "scales": json.dumps([table.scale for table in tables]),
        },
    )


def fields_from(tree: xr.DataTree) -> dict[str, Any]:
    """The arguments of `MonotonicityTest`, read into memory."""
    data = tree.children["observed_data"].dataset
    scales = json.loads(data.attrs["scales"])
    counts, scores = data["counts"].to_numpy(), data["scores"].to_numpy()
    tables = []
    for k, codes in enumerate(json.loads(data.attrs["codes"])):
        real = ~np.isnan(scores[k])
        tables.append(
            ManifestTable(
                item=str(data["item"][k].item()),
                scale=scales[k],
                codes=tuple(codes),
                scores=scores[k, real],
                counts=counts[k, : len(codes)][:, real],
                answered=int(data["answered"][k].item()),
                runs_against=bool(data["runs_against"][k].item()),
                in_score=bool(data["in_score"][k].item()),
            )
        )
    evidence = tree.children["evidence"].data_vars
    settings = Settings(**json.loads(tree.attrs["settings"]))
    if storage.OWN_NODE in tree:
        diagnosis = Diagnosis.from_record(storage.unpack(tree))
    else:  # release 0.1.0 saved the counts only
        diagnosis = Examiner(settings, {}).of_tables(tables)
    return {
        "tables": tuple(tables),
        "records": pd.DataFrame({name: v.to_numpy().tolist() for name, v in evidence.items()}),
        "traces": tree["posterior/ln_bf"].to_numpy() if "posterior" in tree else None,
        "score": str(tree.attrs["score"]),
        "settings": settings,
        "diagnosis": diagnosis,
        "version": str(tree.attrs["inference_library_version"]),
    }
