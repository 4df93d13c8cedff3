"""`MetaLearningSystemDataLoader`: the one class through which MAML++ code gets its data."""

import itertools
import warnings
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from episodic.corpus.corpus import Corpus
from episodic.errors import EpisodicError, counted, whole_number
from episodic.loader import Loader
from episodic.mamlpp.arguments import Arguments, refuse_augmenting
from episodic.mamlpp.dataset import SPLITS, FewShotDataset, targets_of
from episodic.mamlpp.task_names import TaskNames
from episodic.sources.batches import Batches
from episodic.sources.finetuning import finetune_split
from episodic.tensors.samples import Samples

Batch = tuple[list[Any], ...]


class MetaLearningSystemDataLoader:
    """Serves MAML++ batches: eight lists, with one entry per episode. See docs/mamlpp.md.

    Args:
        args: The experiment's settings, as attributes or keys. They are never changed.
        current_iter: The number of the first training batch.
    """

    def __init__(self, args: Any, current_iter: int = 0) -> None:
        self.args, self._args = args, Arguments(args)
        self.dataset = FewShotDataset(self._args)
        self.batch_size = self._args.number("batch_size")
        self.num_of_gpus = self._args.number("num_of_gpus", 1, least=0) or 1
        self.samples_per_iter = self._args.number("samples_per_iter", 1)
        self._episodes_per_batch = self.batch_size * self.num_of_gpus * self.samples_per_iter
        self.continue_from_iter(current_iter)

    def continue_from_iter(self, current_iter: int) -> None:
        """Make training batch number `current_iter` the next one."""
        self._next_batch = whole_number("current_iter", current_iter)

    def get_train_batches(
        self, total_batches: int = -1, augment_images: bool = False
    ) -> Iterator[Batch]:
        """Yield the next `total_batches` batches of the stream. Ranks share each one."""
        refuse_augmenting(augment_images)
        episodes = self.dataset.episodes("train")
        world_size = Loader(episodes).world_size
        per_rank, rest = divmod(self._episodes_per_batch, world_size)
        if rest:
            raise EpisodicError(
                f"{world_size} ranks cannot share a batch of {self._episodes_per_batch} episodes "
                "evenly. Change batch_size, num_of_gpus or samples_per_iter."
            )
        loader = Loader(episodes, per_rank, steps=self._batch_count("train", total_batches))
        start = self._next_batch * self._episodes_per_batch
        loader.load_state_dict({**loader.state_dict(), "consumed": start, "end": start})
        for batch in self._batches(loader, "train"):
            self._next_batch += 1
            yield batch

    def get_val_batches(
        self, total_batches: int = -1, augment_images: bool = False
    ) -> Iterator[Batch]:
        """Yield the same batches on every call and every rank."""
        refuse_augmenting(augment_images)
        return self._fixed_batches("val", total_batches)

    def get_test_batches(
        self, total_batches: int = -1, augment_images: bool = False
    ) -> Iterator[Batch]:
        """Yield the same batches on every call and every rank."""
        refuse_augmenting(augment_images)
        return self._fixed_batches("test", total_batches)

    def get_finetune_dataloaders(
        self, task_name: str, percentage_train: float = 0, seed: int = 0
    ) -> tuple[DataLoader[Any], DataLoader[Any]]:
        """Return `(train, dev)` loaders of `(input_ids, mask, targets)` for a task.

        The one training batch holds K samples of every class. `percentage_train` has no effect.
        """
        dataset, name = self.dataset, self.dataset.names.find(task_name)
        shots = dataset.protocol.shots
        corpus = dataset.corpus.select(split=name.split_name, task=name.task)
        if usable := dataset.task_set_sizes.get(name.split_name, {}).get(name):
            corpus = corpus.select(label=usable)
        train, dev = finetune_split(corpus, None, None, shots=shots, seed=seed, small="skip")
        classes = train.classes()
        size = max(dataset.protocol.ways, len(classes)) * shots
        numbers = {label: n for n, label in enumerate(Batches(train, batch_size=size).classes)}
        as_floats = dataset.distils and not self._args.flag("val_using_cross_entropy")
        as_logits = as_floats and name.task not in dataset.gold_tasks
        targets = partial(_class_targets, [numbers[c] for c in classes], as_floats, as_logits)
        return (
            _data_loader(Batches(train, batch_size=size), targets),
            _data_loader(Batches(dev, batch_size=size), targets),
        )

    def get_task_set_splits(self, task_suffix: str) -> tuple[DataLoader[Any], ...]:
        """Return `(train, dev, test)` loaders of `(input_ids, mask, teacher_encoding)`."""
        corpus, names = self._finetuning
        task = names.find(str(task_suffix).strip("/")).task
        size, seed = self._args.number("finetune_batch_size"), self.dataset.seed["train"]
        return tuple(
            _data_loader(
                Batches(
                    corpus, split, task=task, batch_size=size, shuffle=split == "train", seed=seed
                ),
                partial(_stored_encodings, corpus),
            )
            for split in SPLITS
        )

    @cached_property
    def _finetuning(self) -> tuple[Corpus, TaskNames]:
        corpus = self.dataset.load(self._args.get("finetune_data_path"))
        if corpus.rejected:
            skipped = counted(len(corpus.rejected), "bad sample")
            warnings.warn(f"Skipped {skipped}, such as {corpus.rejected[0]}.", stacklevel=4)
        return corpus, TaskNames(corpus)

    def _batch_count(self, split: str, total_batches: int) -> int:
        if total_batches != -1:
            whole = int(total_batches)  # Callers compute it by dividing, so it may be a float.
            return whole_number("total_batches", whole if whole == total_batches else total_batches)
        classes = sum(map(len, self.dataset.task_set_sizes[split].values()))
        return max(classes // self._episodes_per_batch, 1)

    def _fixed_batches(self, split: str, total_batches: int) -> Iterator[Batch]:
        episodes, steps = self.dataset.episodes(split), self._batch_count(split, total_batches)
        loader = Loader(episodes, self._episodes_per_batch, steps=steps, world_size=1)
        return self._batches(loader, split)

    def _batches(self, loader: Loader, split: str) -> Iterator[Batch]:
        for batch in loader:
            values = (self.dataset.as_tuple(episode, split) for episode in batch)
            yield tuple(map(list, zip(*values, strict=True)))


class _SampleIds:
    """The sample ids of each epoch of `batches`. It is both a `DataLoader`'s data and sampler."""

    def __init__(self, batches: Batches) -> None:
        self._batches, self._epochs = batches, itertools.count()

    def __len__(self) -> int:
        return len(self._batches.order(0))

    def __iter__(self) -> Iterator[int]:
        yield from self._batches.order(next(self._epochs)).tolist()

    def __getitem__(self, sample_id: int) -> int:
        return sample_id


def _data_loader(batches: Batches, targets: Callable[[Samples], Tensor]) -> DataLoader[Any]:
    order: Any = _SampleIds(batches)
    return DataLoader(
        order,
        batches.batch_size,
        sampler=order,
        collate_fn=partial(_collate, batches, targets),
        generator=torch.Generator(),  # Otherwise each pass would advance the global generator.
    )


def _collate(
    batches: Batches, targets: Callable[[Samples], Tensor], sample_ids: list[int]
) -> tuple[Tensor, Tensor, Tensor]:
    samples = batches.gather(sample_ids)
    return samples.input_ids, samples.attention_mask, targets(samples)


def _class_targets(
    columns: list[int], as_floats: bool, as_logits: bool, samples: Samples
) -> Tensor:
    return targets_of(samples, as_floats=as_floats, as_logits=as_logits)[:, columns]


def _stored_encodings(corpus: Corpus, samples: Samples) -> Tensor:
    written = np.stack(corpus.teacher_encodings(samples.sample_ids))
    return torch.from_numpy(written) if written.size else samples.targets()
