"""A batch's items from the smallest to the largest, inside the rectangle that padding fills."""

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from .. import text
from ..results import Batch
from . import frame, style
from .plot import Plot

_WIDTH = 2.6  # Inches. Four fit across a page, and two across a phone.


def sizes_plot(name: str, batch: Batch, unit: str) -> Plot:
    last = len(batch.size_quantiles) - 1
    ranks = [i * (batch.items - 1) // max(last, 1) for i in range(last + 1)]
    column = "size" if unit in ("sizes", "items", "rank") else unit
    data = [
        {"sizes": name, "items": batch.items, "rank": rank, column: size}
        for rank, size in zip(ranks, batch.size_quantiles, strict=True)
        if batch.items and batch.longest
    ]
    title = f"{name}, fill {text.fill(batch.fill)}"
    subject = f"{title}, {text.counted(batch.items, 'item')}"
    return Plot("Sizes", subject, data, lambda: _figure(title, batch, ranks, unit))


def _figure(title: str, batch: Batch, ranks: list[int], unit: str) -> Figure:
    # Two lines in every title keep neighbouring plots level.
    name, _, fill = title.rpartition(", ")
    titles = [f"{frame.wrapped(name, 24, 1)}\n{fill}"]
    figure, (plot,) = frame.new_figure(titles, 1.3, {}, width=_WIDTH, left=0.75)
    edges, sizes = [*ranks, batch.items], [*batch.size_quantiles, batch.size_quantiles[-1]]
    plot.fill_between(edges, sizes, step="post", color=style.MUTED, lw=0.8, clip_on=False)
    plot.set(xlim=(0, batch.items), ylim=(0, batch.longest), facecolor="#e9ecef")
    plot.set(xlabel="Items, smallest first", ylabel=f"Size ({unit})")
    for axis in (plot.xaxis, plot.yaxis):
        axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], integer=True))
        axis.set_major_formatter(FuncFormatter(lambda x, _: text.rate(x, exact=True)))
    if batch.size_quantiles[len(ranks) // 3] < 0.75 * batch.longest:
        plot.text(0.04, 0.94, "padding", va="top", color=style.MUTED, transform=plot.transAxes)
    return figure
