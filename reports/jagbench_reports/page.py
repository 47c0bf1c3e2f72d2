"""Puts the sections together into one HTML page."""

import base64
import hashlib
import shlex
from collections.abc import Callable

import jinja2

from . import axes, text
from .errors import InputError
from .figures import MOST_PLOTS, FigureFolder, draw_plots
from .results import GREATEST_PLOTTED, LEAST_PLOTTED, RESULTS_FILE
from .sections import Section, advice, history, plotted, reference, summary
from .study import Study

SECTIONS: tuple[Callable[[Study], Section | None], ...] = (
    advice.advice,
    summary.summary,
    history.history,
    plotted.winners,
    plotted.speedup,
    reference.key_access,
    plotted.memory,
    plotted.conversion,
    plotted.roofline,
    plotted.sizes,
    plotted.ops,
    reference.support,
    reference.unmeasured,
    reference.cells,
    reference.provenance,
    reference.glossary,
)
# The others need cells to rank.
_SECTIONS_OF_ADVICE_ALONE = (advice.advice, reference.provenance, reference.glossary)

_PLOTTED = (
    *("time_ns", "time_low_ns", "time_high_ns", "rows_per_s", "gb_per_s", "gflop_per_s"),
    *("ceiling_gb_per_s", "ceiling_gflop_per_s", "fill", "work_fill", "target_fill"),
)


def render(study: Study, figures: FigureFolder | None = None, most_plots: int = MOST_PLOTS) -> str:
    """The page. The plots on it are also saved in `figures`."""
    _refuse_unplottable(study)
    builders = SECTIONS if study.cells else _SECTIONS_OF_ADVICE_ALONE
    sections = [section for build in builders if (section := build(study))]
    plots = [list(filter(None, section.plots)) for section in sections]
    drawn = draw_plots(plots, most_plots, figures)
    environment = _environment()
    environment.globals.update(
        study=study,
        drawn=drawn,
        tie_margin=text.share(study.tie_ratio - 1),
    )
    bodies = [
        environment.get_template(f"{section.anchor}.html").render(section.context)
        for section in sections
    ]
    script = environment.get_template("table.js").render() if study.cells else ""
    return environment.get_template("page.html").render(
        sections=sections,
        bodies=bodies,
        left_out=[sum(plot not in drawn for plot in each) for each in plots],
        script=script,
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _refuse_unplottable(study: Study) -> None:
    for run in study.given_runs:
        for cell in run.cells:
            for key in _PLOTTED:
                if (value := cell.record[key]) and not LEAST_PLOTTED <= value <= GREATEST_PLOTTED:
                    file = run.folder / RESULTS_FILE
                    raise InputError(
                        f'{file}: cannot plot {value:g}, the "{key}" of cell {cell.id}'
                    )


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("jagbench_reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        counted=text.counted,
        describe=axes.describe,
        duration=text.duration,
        factor=text.factor,
        fill=text.fill,
        in_unit=text.in_unit,
        listed=text.listed,
        number=text.number,
        printable=text.printable,
        rate=text.rate,
        share=text.share,
        size=text.size,
        known=lambda value: text.UNKNOWN if value is None else value,
        shell=shlex.join,
        whole=lambda value: text.UNKNOWN if value is None else f"{value:,.0f}",
    )
    return environment
