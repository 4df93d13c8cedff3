"""Draw the first table of docs/performance.md as docs/benchmark.svg."""

import re
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

DOCS = Path(__file__).parent.parent / "docs"
BARS = {
    "`Loader`, batches of 8": ("episodic", "#1f6fb2"),
    "Hand-written NumPy": ("hand-written NumPy", "#8c8c8c"),
    "learn2learn": ("learn2learn", "#e08a1e"),
    "easyfsl": ("easyfsl", "#5aa469"),
}

table = re.search(r"(?m)(^\|.*\n)+", (DOCS / "performance.md").read_text())[0]
(_, *shapes), *rows = (
    [cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()
)
figure = Figure((7.5, 3.6), layout="constrained")
axes = figure.subplots()
for place, (name, *cells) in enumerate(row for row in rows if row[0] in BARS):
    label, colour = BARS[name]
    rates = [int(cell.replace(",", "")) for cell in cells]
    bars = axes.barh(
        np.arange(len(shapes)) + (place - 1.5) / 5, rates, 0.18, label=label, color=colour
    )
    axes.bar_label(bars, cells, padding=3, fontsize=8)
names = [re.sub(r"(\d+)w (\d+)s (\d+)q", r"\1-way \2-shot\n\3-query", shape) for shape in shapes]
axes.set(
    yticks=range(len(shapes)),
    yticklabels=names,
    xticks=[],
    xlabel="Text episodes a second, on one thread",
)
axes.invert_yaxis()
axes.margins(x=0.1)
axes.spines[["top", "right", "bottom"]].set_visible(False)
axes.legend(loc="lower right", frameon=False)
with rc_context({"svg.fonttype": "none", "svg.hashsalt": "episodic"}):
    figure.savefig(DOCS / "benchmark.svg", metadata={"Date": None})
