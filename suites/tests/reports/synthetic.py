"""Made-up results in format 1, and a reader for the page that they give."""

import base64
import json
from html.parser import HTMLParser
from xml.etree import ElementTree

from jagbench_reports.load import load_runs
from jagbench_reports.page import render
from jagbench_reports.plots.style import house_style
from jagbench_reports.study import Study

PROBLEM = {
    "op": "softmax",
    "device": "cpu",
    "dtype": "f32",
    "pass": "forward",
    "layout": "contiguous",
    "timing": "op",
    "sizes": "ud-ewt",
    "sizes_kind": "workload",
    "batch": 64,
    "target_fill": None,
    "target_rows": None,
    "dim": 256,
    "threads": 2,
    "params": {},
    "seed": 0,
    "buckets": 4,
}
HEADER = {
    "format": 1,
    "created": "2026-01-01T10:00:00Z",
    "command": ["jagbench", "sweep", "quick", "--out", "my run"],
    "spec": {"name": "quick", "description": "A made-up sweep.", "baseline": "padded"},
    "seed": 0,
    "machine": {
        "host": "alpha",
        "cpu": "Example CPU",
        "cores": 2,
        "memory_bytes": 8_000_000_000,
        "cache_bytes": 32_000_000,
        "os": "Linux",
        "simd": "AVX2",
    },
    "build": {"version": "0.1.0", "commit": "abc1234", "compiler": "GCC 12", "type": "Release"},
}

# Round numbers that describe no real GPU.
GPU = {
    "name": "Made-up GPU",
    "capability": "9.0",
    "multiprocessors": 10,
    "memory_bytes": 4_000_000_000,
    "cache_bytes": 20_000_000,
    "driver": "13.0",
    "copy_gb_per_s": 100,
    "gemm_gflop_per_s": {"f32": 1000, "bf16": 4000, "f16": 5000},
}


def cell(backend="jagged", time_ns=1000.0, **changes):
    """An `ok` line with an interval of 1% either way, unless `changes` say otherwise."""
    problem = {key: changes.get(key, value) for key, value in PROBLEM.items()}
    optional = ("heads", "kv_heads", "page_size", "kv_sizes", "weights", "l2", "launch")
    problem |= {key: changes[key] for key in optional if key in changes}
    problem_id = json.dumps(problem, sort_keys=True)
    return {
        **problem,
        "id": f"{problem_id}/{backend}",
        "problem": problem_id,
        "backend": backend,
        "host": "alpha",
        "items": 64,
        "rows": 8192,
        "longest": 512,
        "fill": 0.25,
        "work_fill": changes.get("fill", 0.25),
        "status": "ok",
        "reason": "",
        "time_ns": time_ns,
        "time_low_ns": time_ns * 0.99,
        "time_high_ns": time_ns * 1.01,
        "samples_ns": [time_ns] * 10,
        "calls_per_sample": 10,
        "rows_per_s": 8192e9 / time_ns,
        "gb_per_s": 16e6 / time_ns,
        "gflop_per_s": 8e6 / time_ns,
        "useful_bytes": 16_000_000,
        "useful_flops": 8_000_000,
        "peak_bytes": 16_000_000,
        "padding_bytes": 0,
        "workspace_bytes": 0,
        "launches": 1,
        "checked_share": 1,
        "fits_in_cache": True,
        **changes,
    }


def gpu_cell(backend="jagged", time_ns=1000.0, **changes):
    on_gpu = {"device": "cuda", "threads": 1, "l2": "warm", "launch": "stream"}
    return cell(backend, time_ns, **on_gpu | {"device_time_ns": 0.8 * time_ns} | changes)


def at_fill(fill):
    """The changes that put a cell on a fill axis."""
    return {
        "sizes": "lognormal",
        "sizes_kind": "generator",
        "target_fill": fill,
        "target_rows": 8192,
        "fill": fill,
    }


def unreachable(backend, fill):
    nothing = dict.fromkeys(["items", "rows", "longest", "fill", "work_fill"])
    changes = at_fill(fill) | nothing
    return cell(backend, status="skipped", reason="cannot reach this fill", **changes)


def out_of_memory(backend, needed_bytes, **changes):
    return cell(
        backend, status="skipped", reason="over --max-memory", needed_bytes=needed_bytes, **changes
    )


def write_run(folder, cells, **header):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "run.json").write_text(json.dumps({**HEADER, "cells": len(cells), **header}))
    (folder / "results.jsonl").write_text("".join(json.dumps(each) + "\n" for each in cells))
    return folder


def plan(sampler, size, backend, seconds, **changes):
    by_budget = sampler in ("token-budget", "packed")
    return {
        "sampler": sampler,
        "batch": None if by_budget else size,
        "tokens": size if by_budget else None,
        "backend": backend,
        "epoch_ns": seconds * 1e9,
        "low_ns": seconds * 0.9e9,
        "high_ns": seconds * 1.1e9,
        "worst_peak_bytes": 10_000_000,
        "fits": True,
        "extrapolated": False,
        "steps": 50,
        "fill": 0.5,
        **changes,
    }


_PLANS = [
    plan("packed", 1024, "jagged", 2),
    plan("packed", 4096, "jagged", 3, extrapolated=True),
    plan("random", 8, "jagged", 4),
    plan("random", 32, "jagged", 5),
    plan("random", 8, "padded", 10),
    plan("random", 32, "padded", 20),
    plan("packed", 16384, "jagged", 1, extrapolated=True, fits=False, worst_peak_bytes=400_000_000),
]
ADVICE = {
    "plans": _PLANS,
    "plan": _PLANS[0],
    "baseline_plan": _PLANS[5],
    "decided": True,
    "needed_seconds": None,
    "cost_model": {"error": 0.06, "batches": 40},
    "max_memory": 100_000_000,
    "order": "any",
    "ranks": 1,
    "rejected": [],
    "measured": {
        "op": None,
        "model": "made-up/model",
        "sizes": "texts.csv",
        "items": 1000,
        "unit": "tokens",
        "device": "cpu",
        "dtype": "f32",
        "pass": "forward",
        "threads": 2,
        "seconds": 30,
        "versions": {"transformers": "1.2.3"},
    },
}


def write_advice(folder, cells=(), **changes):
    """A run of `advise`. With no cells, it is that of a model."""
    spec = {"name": "advise", "description": ""}
    command = ["jagbench", "advise", "--out", "my run"]
    return write_run(folder, cells, spec=spec, command=command, advice=ADVICE | changes)


def study_of(folder, *runs, baseline=None):
    folders = [write_run(folder / f"run{i}", cells) for i, cells in enumerate(runs)]
    return Study(load_runs(folders), baseline)


def undrawn(study):
    """The page without its plots, which take nearly all of the time."""
    return Page(render(study, most_plots=0))


def drawn(section):
    """The section's first plot, as matplotlib's Axes."""
    with house_style():
        return section.plots[0].draw().axes[0]


class Page(HTMLParser):
    """A page's tags, and the words and table rows of each section."""

    def __init__(self, html):
        super().__init__()
        self.tags = []
        self._words = {}
        self._rows = {}
        self._section = "header"
        self._in_cell = self._in_glyph = False
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))
        if tag == "section":
            self._section = dict(attrs)["id"]
        elif tag == "tr":
            self._rows.setdefault(self._section, []).append([])
        elif tag in ("td", "th"):
            self._rows[self._section][-1].append("")
            self._in_cell = True
        self._in_glyph = tag == "i"

    def handle_endtag(self, tag):
        self._in_glyph = False
        self._in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        if self._in_glyph:
            return
        self._words.setdefault(self._section, []).append(data)
        if self._in_cell:
            self._rows[self._section][-1][-1] += data

    def text(self, section):
        return " ".join("".join(self._words[section]).split())

    def rows(self, section):
        return [[" ".join(each.split()) for each in row] for row in self._rows[section]]

    def records(self, section):
        """The rows by heading. One that is cut short, as by a reason, has fewer."""
        headings, *rows = self.rows(section)
        return [dict(zip(headings, row, strict=False)) for row in rows]

    @property
    def sections(self):
        return [attrs["id"] for tag, attrs in self.tags if tag == "section"]

    @property
    def images(self):
        return [attrs for tag, attrs in self.tags if tag == "img"]

    @property
    def plot_labels(self):
        """Every piece of text in every plot. Fails if a plot is not well-formed XML."""
        plots = (base64.b64decode(image["src"].partition(",")[2]) for image in self.images)
        return [
            node.text
            for svg in plots
            for node in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")
        ]
