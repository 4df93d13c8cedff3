"""Other ways to get episodes. All start from rows that are tokenised, padded and in memory."""

import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NamedTuple
from unittest.mock import MagicMock, patch

import numpy as np
import torch

# The peers import these for features that we do not time.
UNUSED = [
    *(
        f"torchvision{part}"
        for part in ("", ".transforms", ".datasets", ".models", ".models.resnet", ".datasets.utils")
    ),
    *("gym", "qpth", "qpth.qp", "learn2learn.gym", "learn2learn.vision", "learn2learn.text"),
]
sys.modules.update({name: MagicMock() for name in UNUSED})

from easyfsl.methods import PrototypicalNetworks  # noqa: E402
from easyfsl.samplers import TaskSampler  # noqa: E402
from learn2learn.data import MetaDataset, Taskset, transforms  # noqa: E402

for name in UNUSED:  # Or transformers and datasets would take the stand-ins for real.
    del sys.modules[name]

Maker = Callable[[int], None]


class Shape(NamedTuple):
    ways: int
    shots: int
    queries: int

    def __str__(self) -> str:
        return f"{self.ways}w {self.shots}s {self.queries}q"


class Padded(NamedTuple):
    ids: np.ndarray
    masks: np.ndarray
    labels: np.ndarray
    logits: np.ndarray | None


def hand_written(data: Padded, shape: Shape) -> Maker:
    ways, shots, queries = shape
    random = np.random.default_rng(0)
    members = [np.flatnonzero(data.labels == label) for label in np.unique(data.labels)]
    labels = np.arange(ways).repeat(shots), np.arange(ways).repeat(queries)

    def make(count: int) -> None:
        for _ in range(count):
            classes = random.choice(len(members), ways, replace=False)
            drawn = np.array([random.choice(members[c], shots + queries, False) for c in classes])
            for rows, own in zip((drawn[:, :shots], drawn[:, shots:]), labels, strict=True):
                rows = rows.ravel()
                arrays = [data.ids[rows], data.masks[rows], own]
                if data.logits is not None:
                    arrays.append(data.logits[rows[:, None], classes])
                list(map(torch.from_numpy, arrays))

    return make


class _Rows(torch.utils.data.Dataset):
    """Each sample as one ready tensor (ids, mask, row number), so that it is collated once."""

    def __init__(self, data: Padded) -> None:
        packed = np.c_[data.ids, data.masks, np.arange(len(data.ids))]
        self.items = list(zip(torch.from_numpy(packed).unbind(), data.labels.tolist(), strict=True))
        self.data = data

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, row: int) -> Any:
        return self.items[row]

    def get_labels(self) -> list[int]:
        return self.data.labels.tolist()

    def unpack(self, packed: torch.Tensor, classes: Any) -> list[torch.Tensor]:
        width = self.data.ids.shape[1]
        tensors = [packed[..., :width], packed[..., width:-1]]
        if self.data.logits is not None:
            rows = packed.numpy()[..., -1:]
            tensors.append(torch.from_numpy(self.data.logits[rows, classes]))
        return tensors


def learn2learn(data: Padded, shape: Shape) -> Maker:
    ways, shots, queries = shape
    rows = _Rows(data)
    dataset = MetaDataset(rows)
    steps = [
        transforms.FusedNWaysKShots(dataset, n=ways, k=shots + queries),
        transforms.LoadData(dataset),
    ]
    tasks = Taskset(dataset, steps, num_tasks=-1)

    def make(count: int) -> None:
        for _ in range(count):
            packed, labels = tasks.sample()
            # Rows come class by class, so RemapLabels and ConsecutiveLabels would only cost time.
            packed, classes = (
                packed.view(ways, shots + queries, -1),
                labels.numpy()[:: shots + queries],
            )
            rows.unpack(packed[:, :shots], classes)
            rows.unpack(packed[:, shots:], classes)

    return make


def _task_sampler(dataset: Any, shape: Shape) -> TaskSampler:
    # TaskSampler passes an argument that torch's Sampler no longer takes.
    with patch.object(torch.utils.data.Sampler, "__init__", lambda *_, **__: None):
        return TaskSampler(dataset, *shape, n_tasks=0)


def easyfsl_scoring(features: torch.Tensor, labels: torch.Tensor, shape: Shape) -> Maker:
    items = list(zip(features.unbind(), labels.tolist(), strict=True))
    sampler, method = (
        _task_sampler(SimpleNamespace(get_labels=labels.tolist), shape),
        PrototypicalNetworks(),
    )

    @torch.no_grad()
    def score(count: int) -> None:
        sampler.n_tasks = count
        for drawn in sampler:
            support, known, query, asked, _ = sampler.episodic_collate_fn(
                [items[row] for row in drawn]
            )
            method.process_support_set(support, known)
            (method(query).argmax(1) == asked).sum().item()

    return score


def easyfsl(data: Padded, shape: Shape) -> Maker:
    rows = _Rows(data)
    sampler = _task_sampler(rows, shape)

    def make(count: int) -> None:
        sampler.n_tasks = count
        for drawn in sampler:  # Without a DataLoader, which would only add its own cost.
            support, _, query, _, classes = sampler.episodic_collate_fn(
                [rows[row] for row in drawn]
            )
            rows.unpack(support, classes)
            rows.unpack(query, classes)

    return make


class Indexed(torch.utils.data.Dataset):
    """Samples that `read(row)` makes when they are asked for."""

    def __init__(self, read: Callable[[int], Any], labels: list[int]) -> None:
        self.read, self.labels = read, labels

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, row: int) -> Any:
        return self.read(row), self.labels[row]

    def get_labels(self) -> list[int]:
        return self.labels


def learn2learn_images(images: Indexed, shape: Shape) -> Maker:
    dataset = MetaDataset(images)
    draw = transforms.FusedNWaysKShots(dataset, n=shape.ways, k=shape.shots + shape.queries)
    tasks = Taskset(dataset, [draw, transforms.LoadData(dataset)], num_tasks=-1)

    def make(count: int) -> None:
        for _ in range(count):
            tasks.sample()  # Not even divided into support and query.

    return make


def easyfsl_images(images: Indexed, shape: Shape) -> Maker:
    sampler = _task_sampler(images, shape)

    def make(count: int) -> None:
        sampler.n_tasks = count
        for drawn in sampler:
            sampler.episodic_collate_fn([images[row] for row in drawn])

    return make
