"""What a training run feels: padding, the MAML++ loader, plain batches and waiting for data."""

import itertools
import random
import time
from functools import partial
from pathlib import Path

import datasets
import orjson
import torch
from torch.utils.data import DataLoader
from transformers import AutoModel, DataCollatorWithPadding

import episodic
from benchmarks import synthetic
from benchmarks.timing import at_least, at_most, print_table, rates, real_data, seconds
from episodic.mamlpp import MetaLearningSystemDataLoader

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SHAPE = {"ways": 5, "shots": 5, "queries": 15}
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def plainly(fn, samples):
    return fn(**samples.inputs)


def train_on(model, apply, episodes) -> None:
    def pooled(**inputs):
        return (model(**inputs).last_hidden_state * inputs["attention_mask"][..., None]).sum(1)

    for episode in episodes:
        model.zero_grad()
        support, query = (apply(pooled, side) for side in (episode.support, episode.query))
        (query @ support.T).logsumexp(1).mean().backward()
    if DEVICE == "cuda":
        torch.cuda.synchronize()


def padding(corpus: episodic.Corpus) -> list[list[str]]:
    model = AutoModel.from_pretrained(MODEL).to(DEVICE).train()

    def drawn(source=corpus, **options):
        return list(episodic.Loader(episodic.Episodes(source, **options), device=DEVICE))

    def both(episodes):
        ways = {"ours": episodic.apply_by_length, "plain": plainly}
        return {name: partial(train_on, model, apply, episodes) for name, apply in ways.items()}

    fixed = partial(train_on, model, plainly, drawn(count=6, pad_to=128, **SHAPE))
    taken = seconds({**both(drawn(count=6, **SHAPE)), "128": fixed}, rounds=2)
    rows = [
        ["`apply_by_length`", f"{taken['ours'] / 6:.2f} s", f"padding to {name}",
         f"{taken[key] / 6:.2f} s", at_least(taken[key] / taken["ours"], goal), f"{goal}x faster"]
        for key, name, goal in (("plain", "the longest row", 2), ("128", "128", 8))
    ]  # fmt: skip

    # Where there is least to gain: a handful of rows, and rows of one length.
    texts = [{"text": f"{n % 900} " * 12, "label": n % 9} for n in range(900)]
    for name, episodes in {
        "10 rows": drawn(count=8, ways=5, shots=1, queries=1),
        "equal lengths": drawn(episodic.load(texts, MODEL, max_length=12), count=3, **SHAPE),
    }.items():
        taken = seconds(both(episodes))
        ours, plain = (f"{taken[key] / len(episodes):.3f} s" for key in ("ours", "plain"))
        ratio = at_most(taken["ours"] / taken["plain"], 1.05)
        rows.append(
            [f"`apply_by_length`, {name}", ours, "the plain call", plain, ratio, "within 1.05x"]
        )

    loader = episodic.Loader(episodic.Episodes(corpus, **SHAPE), 2, steps=8, device=DEVICE)
    start, working = time.perf_counter(), 0.0
    for batch in loader:
        episodes = list(batch)
        began = time.perf_counter()
        train_on(model, episodic.apply_by_length, episodes)
        working += time.perf_counter() - began
    total = time.perf_counter() - start
    share = f"{1 - working / total:.2%}" + " (miss)" * (working < 0.99 * total)
    waiting, step = (f"{1000 * part / len(loader):,.2f} ms" for part in (total - working, total))
    return [*rows, ["Waiting for data", waiting, "a training step", step, share, "under 1 %"]]


def mamlpp(tree: Path) -> list[str]:
    tokenizer, (ways, shots, queries) = synthetic.bert(), SHAPE.values()
    args = {"dataset_path": tree, "pretrained_weights": tokenizer, "batch_size": 8}
    args |= {"num_classes_per_set": ways, "num_samples_per_class": shots, "meta_loss": "kl"}
    args |= {"num_target_samples": queries, "train_val_test_split": [8, 1, 1]}
    data = MetaLearningSystemDataLoader(args)
    tasks = [{int(c.name): [*c.iterdir()] for c in task.iterdir()} for task in tree.glob("*/*")]

    def from_files(count: int) -> None:
        for task in random.choices(tasks, k=count):
            classes = random.sample(sorted(task), ways)
            files = [random.sample(task[label], shots + queries) for label in classes]
            for side in (slice(shots), slice(shots, None)):
                read = [orjson.loads(file.read_bytes()) for own in files for file in own[side]]
                texts = [sample["target_sentence"] for sample in read]
                tokenizer(texts, padding=True, truncation=True, max_length=128, return_tensors="pt")
                torch.tensor([sample["teacher_encoding"] for sample in read])[:, classes]

    def ours(count: int) -> None:
        for _ in data.get_train_batches(count // 8):
            pass

    return compared("The MAML++ loader, episodes", ours, "files read per episode", from_files, 100)


def batches() -> list[str]:
    samples, tokenizer = list(synthetic.samples(100_000, 100)), synthetic.bert()
    loader = episodic.Loader(
        episodic.Batches(episodic.load(samples, tokenizer), batch_size=32, shuffle=True)
    )
    datasets.disable_progress_bars()
    tokenised = datasets.Dataset.from_list(samples).map(
        lambda rows: tokenizer(rows["text"]), batched=True, remove_columns="text"
    )
    peer = DataLoader(tokenised, 32, shuffle=True, collate_fn=DataCollatorWithPadding(tokenizer))

    def taking(epoch):
        endless = itertools.chain.from_iterable(itertools.repeat(epoch))
        return lambda count: sum(1 for _ in itertools.islice(endless, count))

    name = "`DataLoader`, `DataCollatorWithPadding`"
    return compared("`Batches` of 32", taking(loader), name, taking(peer), 10)


def compared(name, ours, peer_name, peer, target) -> list[str]:
    rate = rates({"ours": ours, "peer": peer}, turn=0.4)
    ratio = at_least(rate["ours"] / rate["peer"], target)
    return [
        name,
        f"{rate['ours']:,.0f}/s",
        peer_name,
        f"{rate['peer']:,.0f}/s",
        ratio,
        f"{target}x faster",
    ]


def run(scratch: Path) -> None:
    synthetic.write_tree(scratch / "tree", 100_000)
    rows = [mamlpp(scratch / "tree"), batches()]
    if data := real_data("protaugment"):
        rows += padding(episodic.load(Path(data, "BANKING77/full.jsonl"), MODEL))
    print_table(
        f"Training on {DEVICE}", ["", "Ours", "Beside", "Its figure", "Ratio", "Target"], rows
    )
