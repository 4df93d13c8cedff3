"""A check's report as one HTML page that needs nothing else."""

from collections.abc import Iterator

import numpy as np

from episodic._util.markup import html_table, html_text
from episodic.checking.report import CheckReport
from episodic.columns import Array
from episodic.corpus.corpus import Corpus
from episodic.corpus.defaults import usual_split, usual_ways
from episodic.corpus.summary import targets_without_classes, task_table
from episodic.encoders.sound import CLIP_LENGTH
from episodic.encoders.text import FULL_LENGTH
from episodic.errors import SamplingError, counted

_HEAD = """<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif }
body { max-width: 64rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
table { border-collapse: collapse; width: 100% } caption { text-align: start; padding: .3rem 0 }
th, td { padding: .25rem .6rem .25rem 0; border-bottom: 1px solid #8884; vertical-align: top }
th, td:not(:last-child) { overflow-wrap: normal }
details { margin: .5rem 0; padding: .4rem .8rem; border-left: 4px solid #d90; background: #8881 }
details.error { border-color: #d33 } summary { cursor: pointer }
.plots { display: flex; flex-wrap: wrap; gap: 2rem } figure { flex: 1 20rem; margin: 0 }
rect { fill: #47c } rect.cut { fill: #d90 } text { fill: currentColor; font-size: 12px }
</style>"""


def report_page(corpus: Corpus, report: CheckReport, title: str) -> str:
    parts = [_HEAD, f"<title>episodic check</title><h1>{html_text(title)}</h1>"]
    parts.append(f"<p>{counted(len(corpus), 'sample')}: {report.verdict}.</p>")
    for finding in report.findings:
        examples = "".join(f"<li>{html_text(example)}</li>" for example in finding.examples)
        parts.append(
            f'<details class="{finding.severity}"><summary><b>{finding.severity}: {finding.check} '
            f"({finding.count:,})</b> {html_text(finding.message)}</summary>"
            f"<ul>{examples}</ul></details>"
        )
    if report.reading.fields:
        parts += ["<h2>What was read</h2>", html_table(report.reading.rows())]
    if not any(finding.check == "damaged-store" for finding in report.findings):
        if plots := list(_plots(corpus)):
            parts += ['<h2>Sizes</h2><div class="plots">', *plots, "</div>"]
        parts += ["<h2>Tasks</h2>", html_table(task_table(corpus.view))]
        if report.unknown_rates:
            rates = [[name or "-", f"{rate:.2%}"] for name, rate in report.unknown_rates.items()]
            parts += ["<h2>Unknown tokens</h2>", html_table([["language", "share"], *rates])]
        parts += ["<h2>A sample episode</h2>", _episode(corpus)]
    return "\n".join(parts)


def _plots(corpus: Corpus) -> Iterator[str]:
    view, store, rows = corpus.view, corpus.view.store, corpus.sample_ids()
    sizes = np.concatenate([view.class_rows(split).sizes for split in view.splits])
    if len(sizes):
        yield _histogram("Classes of each task and split, by size", sizes)
    if store.has_column(FULL_LENGTH):
        lengths, limit = store.values(FULL_LENGTH)[rows], store.max_length("tokens")
        note = " (orange: truncated)" if lengths.max() > limit else ""
        yield _histogram(f"Samples, by length in tokens{note}", lengths, limit)
    elif store.kind == "text":
        lengths = store.lengths("text", rows) + store.lengths("text_pair", rows)
        yield _histogram("Samples, by length in bytes", lengths)
    elif store.has_column(CLIP_LENGTH):
        lengths, unit = store.values(CLIP_LENGTH)[rows], "frames"
        if rate := store.notes.get("sample_rate"):
            lengths, unit = 1000 * lengths // rate, "milliseconds"
        yield _histogram(f"Clips, by length in {unit}", lengths)


def _histogram(caption: str, values: Array, limit: float = np.inf) -> str:
    step = int(values.max()) // 40 + 1
    counts = np.bincount(np.maximum(values - 1, 0) // step)
    width, shapes = 400 / len(counts), []
    for place, count in enumerate(counts.tolist()):
        height = max(130 * count / counts.max(), 1.5) if count else 0
        style = "cut" if place * step >= limit else ""
        shapes.append(
            f'<rect class="{style}" x="{50 + place * width:.1f}" '
            f'y="{140 - height:.1f}" width="{0.9 * width:.1f}" height="{height:.1f}">'
            f"<title>{place * step + 1} to {(place + 1) * step}: {count:,}</title></rect>"
        )
    for share in (0, 0.25, 0.5, 0.75, 1):
        tick = round(share * len(counts))
        shapes.append(
            f'<text x="{50 + tick * width:.1f}" y="156" text-anchor="middle">{tick * step:,}</text>'
        )
    for height, count in ((14, counts.max()), (140, 0)):
        shapes.append(f'<text x="45" y="{height}" text-anchor="end">{count:,}</text>')
    svg = f'<svg viewBox="0 0 475 165" role="img" aria-label="{caption}">{"".join(shapes)}</svg>'
    return f"<figure><figcaption>{caption}</figcaption>{svg}</figure>"


def _episode(corpus: Corpus) -> str:
    from episodic.sources.episodes import Episodes

    if targets := targets_without_classes(corpus.view.store):
        return f"<p>None: the samples have {targets} instead of classes. Serve them in batches.</p>"
    split = usual_split(corpus) or corpus.splits[0]
    try:
        ways = usual_ways(corpus, split)
        return Episodes(corpus, split, ways=ways, shots=1, queries=1, small="skip")[0]._repr_html_()
    except SamplingError as error:
        return f"<p>None can be drawn. {html_text(' '.join(str(error).split()))}</p>"
