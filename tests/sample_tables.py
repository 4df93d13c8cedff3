"""One table of fields, given as texts, images or sound, in a file or in memory."""

import csv
import json

import pandas as pd
from PIL import Image

from tests.helpers import write_jsonl
from tests.image_files import noise, write_image
from tests.sound_files import clip, write_sound

KINDS = ("text", "images", "audio")
FORMS = ("csv", "jsonl", "dicts", "frame", "paths")
INPUTS = {"text": "text", "images": "image", "audio": "audio"}
RATE = 8000


def field_rows():
    """Two tasks, teachers and languages. Every third sample of train has an augmented copy."""
    table = []
    for item in range(72):
        task, label = ("mood", "topic")[item % 2], f"c{item // 2 % 3}"
        split = "train" if item < 48 else "test"
        for language in ("de", "en"):
            for is_copy in (False, True) if split == "train" and item % 3 == 0 else (False,):
                table.append(
                    {
                        "split": split,
                        "task": task,
                        "teacher": "small" if task == "mood" else "large",
                        "language": language,
                        "label": label,
                        "group": f"g{item // 6}",
                        "id": f"item-{item}",
                        "augmented": is_copy,
                        "logits": {"c0": len(table) / 4, "c1": -1.5, "c2": 2.0 + item},
                        "site": f"site {item % 4}",
                        "note": "unchecked",
                    }
                )
    return table


def value_of(kind, number):
    """The text, pixels or wave of the sample in this row."""
    if kind == "text":
        return f"sample number {number}"
    return noise(6, 6, 3, seed=number) if kind == "images" else clip(400, number)


def data_of(kind, form, table, folder):
    """Return what to pass to `load` for the rows of `table`."""
    is_on_disk = form in ("csv", "jsonl", "paths")
    values = [_cell(kind, number, folder if is_on_disk else None) for number in range(len(table))]
    if form in ("csv", "jsonl") and kind != "text":
        values = [str(path.relative_to(folder)) for path in values]
    samples = [{INPUTS[kind]: value, **row} for value, row in zip(values, table, strict=True)]
    if form == "jsonl":
        return write_jsonl(folder / "samples.jsonl", samples)
    if form == "csv":
        folder.mkdir(exist_ok=True)
        with (folder / "samples.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, list(samples[0]))
            writer.writeheader()
            writer.writerows({**row, "logits": json.dumps(row["logits"])} for row in samples)
        return folder / "samples.csv"
    return pd.DataFrame(samples) if form == "frame" else samples


def _cell(kind, number, folder):
    value = value_of(kind, number)
    if kind == "text":
        return value
    if folder is None:
        return (
            Image.fromarray(value) if kind == "images" else {"array": value, "sampling_rate": RATE}
        )
    path = folder / "files" / f"{number}.{'png' if kind == 'images' else 'wav'}"
    if kind == "images":
        write_image(path, value)
    else:
        write_sound(path, value, RATE)
    return path
