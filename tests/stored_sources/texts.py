"""Episodes and batches of texts, and of data in memory."""

import datasets
import numpy as np
import pandas as pd
from PIL import Image

import episodic
from episodic import (
    Loader,
    protocols,
    sequences,
)
from tests.helpers import load, rows, tokenizer, write_jsonl, write_tree
from tests.image_files import (
    noise,
)
from tests.sound_files import clip, write_sound
from tests.stored_sources.common import batches, episodes, multilingual, two_at_a_time


def taught(encoding_of, **fields):
    return [
        {**row, "teacher_encoding": encoding_of(number, int(row["label"][1:]))}
        for number, row in enumerate(rows([4, 4, 4], **fields))
    ]


def logits(number, label):
    return [number / 2, -1.0, 2.0 + label]


def one_hot(number, label):
    return [int(column == label) for column in range(3)]


def keep_even(sample_ids, epoch):
    return sample_ids % 2 == 0


def text_episodes(root):
    corpus, grouped = load(multilingual()), load(multilingual(grouped=True))
    every_protocol = {
        "fixed": protocols.Fixed(ways=3, shots=2, queries=1),
        "ranges": protocols.Ranges(ways=(2, 4), shots=(1, 3), queries=(1, 2)),
        "shot budget": protocols.ShotBudget(queries=2),
        "meta-dataset": protocols.MetaDataset(),
        "flex": protocols.Flex(),
        "leopard": protocols.Leopard(shots=4),
        "imbalanced": protocols.Imbalanced(shots=1, total_queries=12),
        "open set": protocols.OpenSet(ways=3, shots=2, queries=2, open_ways=2),
        "out of scope": protocols.OpenSet(ways=3, shots=1, queries=1, out_of_scope="c1"),
        "cross-lingual": protocols.CrossLingual(ways=3, shots=2, queries=2),
    }
    options = {
        **{name: {"protocol": protocol} for name, protocol in every_protocol.items()},
        "all ways and queries": {"ways": "all", "queries": "all"},
        "pools": {"pools": 0.5},
        "task weights": {"task_weights": {"de": 3, "en": 1}},
        "class weights": {"task_weights": "sqrt", "class_weights": "size"},
        "labels in order": {"shuffle_labels": False, "pad_to": 8},
        "small classes skipped": {"shots": 16, "small": "skip"},
        "endless": {"count": None},
    }
    for name, own in options.items():
        yield name, two_at_a_time(episodes(corpus, "train", **own))
    for name in ("fixed", "cross-lingual", "pools"):
        yield f"groups, {name}", two_at_a_time(episodes(grouped, "train", **options[name]))
    yield "one at a time", Loader(episodes(corpus, "test"))
    yield "second rank", two_at_a_time(episodes(corpus, "test", count=20), rank=1, world_size=2)
    other = episodes(load(rows([5, 5, 5, 5])), ways=3, shots=2, count=None)
    mix = episodic.Mix([episodes(corpus, "train", count=None), other], weights=[2, 1], seed=1)
    yield "mix", two_at_a_time(mix, steps=4)
    episodic.freeze(episodes(corpus, "test"), root / "frozen.jsonl")
    yield "frozen", two_at_a_time(episodic.open_frozen(root / "frozen.jsonl", corpus))
    words = episodic.masked_words(corpus, tokenizer(), min_sentences=4)
    yield "masked words", two_at_a_time(episodes(words, "train", small="skip"))


def teachers(root):
    classes = {"t": ["c0", "c1", "c2"]}
    kinds = {
        "logits": logits,
        "keyed": lambda number, label: {"c2": number, "c0": -2.5, "c1": label},
        "probabilities": lambda number, label: np.roll([0.5, 0.375, 0.125], number).tolist(),
        "one-hot": one_hot,
    }
    for name, encoding_of in kinds.items():
        corpus = load(taught(encoding_of, teacher="t"), teacher_classes=classes)
        yield f"{name} episodes", two_at_a_time(episodes(corpus))
        yield f"{name} batches", Loader(batches(corpus))
    ambiguous = taught(lambda number, label: [0.25, 0.125, number / 32], teacher="t")
    corpus = load(ambiguous, teacher_classes=classes, teacher_values="logits")
    yield "declared logits", two_at_a_time(episodes(corpus))
    samples = taught(logits, teacher="t", language="de") + taught(
        one_hot, teacher="gold", language="en"
    )
    tree = load(write_tree(root / "tree", samples), teacher_classes=classes)
    yield "gold share", two_at_a_time(episodes(tree, gold_share=0.5))
    yield "gold tasks", two_at_a_time(episodes(tree, gold_tasks=["t/de"]))


def views(root):
    corpus = load(multilingual(grouped=True))
    train = corpus.select(split="train")
    every_view = {
        "language": corpus.select(language="de"),
        "labels and groups": corpus.select(label=["c0", "c2"], group=[0, 1, 2, 3]),
        "taken": corpus.take(range(0, 300, 2)),
        "renamed": corpus.rename_splits(test="val"),
        "by class": train.split("class", train=0.6, test=0.4, seed=1),
        "by language": train.split("language", train=["de"], test=["en"]),
        "by group": train.split("group", train=0.7, test=0.3),
        "by sample": load(rows([9, 9, 9])).split("sample", train=0.7, test=0.3, seed=2),
    }
    every_view["by class"].save(root / "saved")
    every_view["saved"] = episodic.open_store(root / "saved")
    for name, view in every_view.items():
        yield f"{name} episodes", two_at_a_time(episodes(view, "train", small="skip"))
        yield f"{name} batches", Loader(batches(view, "train"))
    tuning, _ = episodic.finetune_split(corpus, "test", task="de", shots=2, seed=1)
    yield "fine-tuning", Loader(batches(tuning))


def batch_options(root):
    corpus = load(rows([7, 6, 6], split="train"))
    options = {
        "file order": {"shuffle": False},
        "given order": {"shuffle": False, "order": [5, 3, 9, 1, 0, 7]},
        "drop last": {"batch_size": 5, "drop_last": True},
        "pad last": {"batch_size": 5, "pad_last": True, "pad_to": 8},
        "by length": {"by_length": True},
        "max tokens": {"batch_size": None, "max_tokens": 40},
        "halved": {"batch_size": 4, "by_length": True, "halve_above": 9},
        "subset": {"subset": 0.5},
        "repeated subset": {"subset": 5, "repeat": True},
        "parts": {"parts": 2},
        "only": {"only": keep_even},
        "streams": {"shuffle": False, "streams": True},
    }
    for name, own in options.items():
        yield name, Loader(batches(corpus, "train", **own))
    yield "one task", Loader(batches(load(multilingual()), "train", task="en"))
    for unit in ("characters", "words", "bytes"):
        learned = episodic.load(rows([4, 4], split="train"), encoder=sequences.Vocabulary(unit))
        yield f"vocabulary of {unit}", Loader(batches(learned, "train"))


def in_memory(root):
    texts = rows([4, 4, 4], language="de")
    pairs = [{**row, "text_pair": f"and {number}"} for number, row in enumerate(texts)]
    labels = ["a", "b"] * 4
    pixels = noise(8, 6, 6, 3)
    waves = [clip(400 + 40 * number, number) for number in range(8)]
    named = datasets.Dataset.from_dict(
        {"text": [row["text"] for row in texts], "label": [0, 1] * 6}
    )
    named = named.cast_column("label", datasets.ClassLabel(names=["yes", "no"]))
    photos = [
        {"image": Image.fromarray(own), "label": label}
        for own, label in zip(pixels, labels, strict=True)
    ]
    sounds = [
        {"audio": {"array": wave, "sampling_rate": 8000}, "label": label, "speaker": number // 2}
        for number, (wave, label) in enumerate(zip(waves, labels, strict=True))
    ]
    paths = [str(write_sound(root / f"{number}.wav", wave)) for number, wave in enumerate(waves)]
    corpora = {
        "text dicts": load(texts),
        "text pairs": load(pairs, max_length=8),
        "text file": load(write_jsonl(root / "texts.jsonl", texts)),
        "text frame": load(pd.DataFrame(texts)),
        "text dataset": load(named),
        "no tokenizer": episodic.load({"train": texts}),
        "image dicts": episodic.load(photos),
        "image arrays": episodic.load(
            [{"image": own, "label": label} for own, label in zip(pixels, labels, strict=True)]
        ),
        "image frame": episodic.load(pd.DataFrame(photos)),
        "image dataset": episodic.load(datasets.Dataset.from_list(photos)),
        "sound dicts": episodic.load(sounds),
        "sound frame": episodic.load(pd.DataFrame({"path": paths, "label": labels})),
        "sound dataset": episodic.load(datasets.Dataset.from_list(sounds)),
    }
    for name, corpus in corpora.items():
        yield f"{name} episodes", two_at_a_time(episodes(corpus))
        yield f"{name} batches", Loader(batches(corpus))
