"""Puts the sections together into one HTML page."""

import shlex
from collections.abc import Callable

import jinja2

from . import axes, text
from .marks import marks_for
from .ranking import TIE_MARGIN
from .sections import Section, history, ops, reference, summary, workloads
from .study import Study

SECTIONS: tuple[Callable[[Study], Section | None], ...] = (
    summary.summary,
    history.history,
    workloads.workloads,
    ops.ops,
    reference.unmeasured,
    reference.cells,
    reference.provenance,
    reference.glossary,
)


def render(study: Study) -> str:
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
        listed=text.listed,
        number=text.number,
        printable=text.printable,
        rate=text.rate,
        share=text.share,
        size=text.size,
        known=lambda value: text.UNKNOWN if value is None else value,
        shell=shlex.join,
    )
    environment.globals.update(
        study=study, marks=marks_for(study.backends), tie_margin=text.share(TIE_MARGIN)
    )
    sections = [section for build in SECTIONS if (section := build(study))]
    bodies = [
        environment.get_template(f"{section.anchor}.html").render(section.context)
        for section in sections
    ]
    return environment.get_template("page.html").render(sections=sections, bodies=bodies)
