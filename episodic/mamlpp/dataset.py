"""The `dataset` of a MAML++ loader: its corpus, and the episodes of each split."""

import json
import os
import warnings
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np
import torch
from torch import Tensor

from episodic._util.atomic import write_whole
from episodic.corpus.corpus import Corpus
from episodic.corpus.loading import load
from episodic.encoders.text import open_tokenizer
from episodic.errors import EpisodicError, SamplingError, counted, listed
from episodic.mamlpp.arguments import Arguments, refuse_augmenting
from episodic.mamlpp.task_names import TaskName, TaskNames
from episodic.protocols import Counts, Dice, Needs, Protocol
from episodic.readers.discovery.layout import folder_name
from episodic.rng import Ints, digest
from episodic.schema.names import UNSPLIT
from episodic.sources.episodes import Episodes
from episodic.store.teacher import FLOOR
from episodic.store.upkeep import cache_folder
from episodic.tensors.episodes import Episode
from episodic.tensors.samples import Samples

SPLITS = ("train", "val", "test")
# The ids and mask of the support and of the queries, the targets of both, the task and the seed.
EpisodeTuple = tuple[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor, TaskName, int]


@dataclass(frozen=True, kw_only=True)
class FilledWays(Protocol):
    """A task with fewer classes than `ways` makes up for them with more samples of each."""

    ways: int
    fewest_ways: int
    shots: int
    queries: int

    def needs(self, classes: int) -> Needs:
        multiple = self.ways // max(min(self.ways, classes), self.fewest_ways)
        return Needs(self.fewest_ways, multiple * self.shots, multiple * self.queries)

    def draw_ways(self, classes: Ints, dice: Dice) -> Counts:
        return self.ways

    def draw_samples(self, sizes: Ints, dice: Dice) -> tuple[Counts, Counts]:
        multiple = self.ways // np.count_nonzero(sizes, axis=1, keepdims=True)
        return multiple * self.shots, multiple * self.queries


class FewShotDataset:
    """What MAML++ code reads from `loader.dataset`."""

    def __init__(self, args: Arguments) -> None:
        args.refuse_unsupported()
        self._args = args
        self.tokenizer = open_tokenizer(args.get("pretrained_weights"))
        val_seed = args.number("val_seed", 0, least=None)
        self.seed = {"train": args.number("train_seed", 0, least=None), "val": val_seed}
        self.seed["test"] = val_seed
        self.distils = args.choice("meta_loss", ("ce", "kl"), "ce") == "kl"
        self.corpus = self._with_splits(self.load(args.get("dataset_path")))
        self.names = TaskNames(self.corpus)
        gold = args.get("gold_label_tasks", [])
        gold_names = gold.split() if isinstance(gold, str) else gold
        self.gold_tasks = {self.names.find(name).task for name in gold_names}

        ways = args.number("num_classes_per_set")
        is_proto = "proto" in str(args.get("meta_update_method", "")).lower()
        self.protocol = FilledWays(
            ways=ways,
            fewest_ways=min(2, ways) if is_proto else ways,
            shots=args.number("num_samples_per_class"),
            queries=args.number("num_target_samples"),
        )
        self._episodes: dict[str, Episodes | SamplingError] = {}
        self.task_set_sizes: dict[str, dict[TaskName, dict[str, int]]] = {}
        for split in SPLITS:
            try:
                self._episodes[split] = episodes = self._make_episodes(split)
                self.task_set_sizes[split] = self._class_sizes(episodes)
            except SamplingError as error:  # It matters only if the split is asked for.
                self._episodes[split], self.task_set_sizes[split] = error, {}
        if not any(self.task_set_sizes.values()):
            self.episodes("train")
        self._warn_of_skipped()

    def load(self, path: str) -> Corpus:
        args = self._args
        with warnings.catch_warnings():  # Bad files are counted in the one warning instead.
            warnings.filterwarnings("ignore", "Left out")
            return load(
                path,
                self.tokenizer,
                max_length=args.number("max_length", 128),
                columns={"task": None},  # Its tasks are named by teacher and language alone.
                cache_dir=self._cache_dir(path),
                on_error="skip",
                teacher_classes=args.get("teacher_classes", None),
                teacher_values=args.get("teacher_values", None),
                workers=args.number("num_dataprovider_workers", 0, least=0) or None,
                rebuild=args.flag("reset_stored_filepaths") or args.flag("reset_stored_paths"),
            )

    def episodes(self, split: str) -> Episodes:
        episodes = self._episodes[self.corpus.view.split_named(split)]
        if isinstance(episodes, SamplingError):
            raise SamplingError(
                f"{episodes}\nIn args, ways is num_classes_per_set, shots is "
                "num_samples_per_class and queries is num_target_samples; there are no ranges."
            )
        return episodes

    def get_set(self, split: str, seed: int, augment_images: bool = False) -> EpisodeTuple:
        """Replay one episode, given its entry in a batch's `seeds`."""
        refuse_augmenting(augment_images)
        episodes = self.episodes(split)
        return self.as_tuple(episodes[seed], episodes.options.split)

    def as_tuple(self, episode: Episode, split: str) -> EpisodeTuple:
        support, query = episode.support, episode.query
        soft = self.distils and episode.task not in self.gold_tasks
        return (
            support.inputs["input_ids"],
            support.inputs["attention_mask"],
            query.inputs["input_ids"],
            query.inputs["attention_mask"],
            targets_of(support, as_floats=self.distils, as_logits=soft),
            targets_of(query, as_floats=self.distils, as_logits=soft),
            self.names.by_split[split][episode.task],
            episode.index,
        )

    @cached_property
    def index_to_label_name_dict_file(self) -> str:
        """A JSON file that maps each task name a batch can carry to `teacher_language`."""
        names = {name: name for tasks in self.task_set_sizes.values() for name in tasks}
        path = self.corpus.path.parent / f"task-names-{digest(list(map(str, names)))}.json"
        if not path.exists():
            if not os.access(path.parent, os.W_OK):  # Another user built the store.
                path = Path(mkdtemp(prefix="episodic-"), path.name)
            write_whole(path, [json.dumps(names).encode()])
        return str(path)

    @staticmethod
    def load_from_json(filename: str) -> Any:
        return json.loads(Path(filename).read_bytes())

    def _cache_dir(self, path: str) -> Path:
        name = folder_name(f"{self._args.get('dataset_name', 'mamlpp')}.episodic")
        chosen = cache_folder(os.environ.get("DATASET_DIR"))
        if chosen.is_relative_to(Path(path).resolve()):  # Nothing is written among the data.
            chosen = cache_folder(None)
        return chosen / name

    def _with_splits(self, corpus: Corpus) -> Corpus:
        has_splits = corpus.splits != [UNSPLIT]
        if self._args.flag("sets_are_pre_split", has_splits) != has_splits:
            found = f"the splits {listed(corpus.splits)}" if has_splits else "no split folders"
            raise EpisodicError(f"The corpus has {found}. Set sets_are_pre_split to {has_splits}.")
        if has_splits:
            return corpus
        shares = self._args.get("train_val_test_split")
        if len(shares) != 3 or not sum(shares) > 0:
            raise EpisodicError(f"train_val_test_split must be three fractions, not {shares!r}.")
        train, val, test = (share / sum(shares) for share in shares)
        return corpus.split("task", train=train, val=val, test=test, seed=self.seed["val"])

    def _make_episodes(self, split: str) -> Episodes:
        args, is_train = self._args, split == "train"
        uses_whole_task = not is_train and args.flag("eval_using_full_task_set")
        pooled = args.flag("split_support_and_query") and not uses_whole_task
        weights: Any = "log" if args.flag("sample_task_to_size_ratio") else None
        gold = self.gold_tasks & set(self.corpus.tasks(split))
        share = args.get("gold_label_task_sample_ratio", 0) if is_train and self.gold_tasks else 0
        return Episodes(
            self.corpus,
            split,
            protocol=self.protocol,
            seed=self.seed[split],
            pools=0.5 if pooled else None,
            task_weights=weights,
            class_weights=weights,
            gold_tasks=gold,
            gold_share=share,
            small="skip",
        )

    def _class_sizes(self, episodes: Episodes) -> dict[TaskName, dict[str, int]]:
        split, skipped = episodes.options.split, defaultdict(set)
        for item in episodes.skipped:
            skipped[item.task].add(item.label)
        sizes = {}
        for task, name in self.names.by_split[split].items():
            every_class = self.corpus.class_sizes(split, task)
            kept = {label: n for label, n in every_class.items() if label not in skipped[task]}
            if kept and None not in skipped[task]:  # None stands for the whole task.
                sizes[name] = kept
        return sizes

    def _warn_of_skipped(self) -> None:
        drawn = [episodes for episodes in self._episodes.values() if isinstance(episodes, Episodes)]
        classes = sum(item.label is not None for episodes in drawn for item in episodes.skipped)
        tasks = sum(
            len(self.names.by_split.get(s, ())) - len(self.task_set_sizes[s]) for s in SPLITS
        )
        files = len({item.file for item in self.corpus.rejected})
        if tasks or classes or files:
            warnings.warn(
                f"Skipped {counted(tasks, 'task')} and {counted(classes, 'class')} as too small, "
                f"and {counted(files, 'bad file')}. See dataset.episodes(split).skipped and "
                "dataset.corpus.rejected.",
                stacklevel=4,
            )


def targets_of(samples: Samples, *, as_floats: bool, as_logits: bool) -> Tensor:
    """Return `[n, ways]` targets: the teacher's logits if asked for, else one-hot labels."""
    if as_logits and (logits := samples.teacher_logits) is not None:
        return logits
    one_hot = np.zeros((len(samples), samples.ways), np.float32 if as_floats else np.int64)
    one_hot[np.arange(len(one_hot)), samples.labels.numpy()] = 1
    return torch.from_numpy((1 - one_hot) * FLOOR if as_logits else one_hot)
