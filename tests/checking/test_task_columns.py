"""`check` finds columns that look like a task, and shows what was read."""

import json

import pandas as pd
import pytest

import episodic
from tests.helpers import run, write_json, write_jsonl
from tests.image_files import noise, write_image


def reviews(count=48, **columns):
    """Sorted by domain, as files that were joined end to end are."""
    return [
        {
            "text": f"review {number}",
            "label": ["bad", "good"][number % 2],
            "note": f"n{number}",
            "domain": ["books", "dvd"][2 * number // count],
            **{name: value(number) for name, value in columns.items()},
        }
        for number in range(count)
    ]


def found(corpus):
    return [own for own in episodic.check(corpus).findings if own.check == "column-like-a-task"]


def saved(samples, path, method, **options):
    getattr(pd.DataFrame(samples), method)(path, index=False, **options)
    return path


SOURCES = {
    "list": lambda samples, _: samples,
    "generator": lambda samples, _: iter(samples),
    "frame": lambda samples, _: pd.DataFrame(samples),
    "jsonl": lambda samples, root: {"train": write_jsonl(root / "a.jsonl", samples)},
    "csv": lambda samples, root: saved(samples, root / "a.csv", "to_csv"),
    "parquet": lambda samples, root: saved(samples, root / "a.parquet", "to_parquet"),
    "workbook": lambda samples, root: saved(samples, root / "a.xlsx", "to_excel"),
}


@pytest.mark.parametrize("keep", [[], ["domain"]])
@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_a_column_like_a_task_is_found_and_the_advice_works(source, keep, tmp_path):
    data = source(reviews(), tmp_path)
    (finding,) = found(episodic.load(data, keep=keep))
    assert (finding.severity, finding.examples) == ("warning", ["'domain': 'books', 'dvd'"])
    assert "columns={'task': 'domain'}" in finding.message
    corpus = episodic.load(source(reviews(), tmp_path), keep=keep, columns={"task": "domain"})
    assert (corpus.tasks(), found(corpus)) == (["books", "dvd"], [])


def test_the_whole_of_a_long_file_counts_also_from_the_cache(tmp_path):
    path = saved(reviews(10_000), tmp_path / "a.csv", "to_csv")
    assert [len(found(episodic.load(path))) for _ in range(2)] == [1, 1]


def test_a_manifest_of_images_is_looked_at_too(tmp_path):
    samples = [{**row, "file_name": f"{row.pop('text')}.png"} for row in reviews(8)]
    for number, row in enumerate(samples):
        write_image(tmp_path / row["file_name"], noise(4, 4, 3, seed=number))
    saved(samples, tmp_path / "metadata.csv", "to_csv")
    assert found(episodic.load(tmp_path))[0].examples == ["'domain': 'books', 'dvd'"]
    assert episodic.load(tmp_path, columns={"task": "domain"}).tasks() == ["books", "dvd"]


def test_other_columns_are_not_taken_for_tasks():
    samples = reviews(
        constant=lambda _: "web",
        coarse=lambda number: f"kind {number % 2}",
        opinion=lambda number: ["bad", "good"][number % 3 % 2],
        tags=lambda number: [number // 24],
        pair=lambda number: number // 2,
    )
    assert found(episodic.load(samples))[0].count == 1


def test_values_that_never_meet_in_an_episode_are_no_finding():
    samples = reviews()
    assert not found(episodic.load({"train": samples[:24], "test": samples[24:]}))
    assert not found(episodic.load(samples, keep="domain").select(domain="dvd"))
    assert not found(episodic.load(samples, keep="note").select(note=["n0", "n1", "n2", "n3"]))


def test_a_column_that_cannot_be_kept_hides_no_other(tmp_path):
    path = saved(reviews(blob=lambda _: b"\xff"), tmp_path / "a.parquet", "to_parquet")
    assert found(episodic.load(path))[0].count == 1


def test_beside_a_task_column_the_advice_merges_no_tasks():
    samples = reviews(task=lambda number: f"t{number // 2 % 2}")
    message = found(episodic.load(samples))[0].message
    assert "keep=['domain'], and take one at a time with corpus.select(**{'domain'" in message
    corpus = episodic.load(samples, keep=["domain"]).select(domain="dvd")
    assert (corpus.tasks(), found(corpus)) == (["t0", "t1"], [])


def test_a_kept_part_of_the_path_is_sent_to_the_layout(tmp_path):
    for row in reviews():
        write_json(
            tmp_path / row["domain"] / row["label"] / f"{row['note']}.json", {"text": row["text"]}
        )
    corpus = episodic.load(tmp_path, layout="{shop}/{label}/*", keep="shop")
    assert "write {task} for {shop} in the layout" in found(corpus)[0].message
    assert episodic.load(tmp_path, layout="{task}/{label}/*").tasks() == ["books", "dvd"]


def test_check_does_without_files_that_are_gone(tmp_path):
    corpus = episodic.load(path := write_jsonl(tmp_path / "a.jsonl", reviews()))
    path.unlink()
    assert not found(corpus)


def test_the_command_shows_the_finding_and_the_reading(tmp_path):
    path, page = saved(reviews(), tmp_path / "a.csv", "to_csv"), tmp_path / "page.html"
    report = json.loads(run("-m", "episodic.cli", "check", path, "--json", "--html", page))
    assert [finding["check"] for finding in report["findings"]] == ["column-like-a-task"]
    assert report["reading"]["fields"]["label"] == ["the column 'label'"]
    assert report["reading"]["unused_columns"] == ["note", "domain"]
    assert "What was read" in page.read_text()
    assert "2 columns" in page.read_text()
