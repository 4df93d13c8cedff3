"""Stack episodes that were gathered apart, because they come from different stores."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from episodic.columns import IGNORED
from episodic.store.teacher import FLOOR
from episodic.tensors.episodes import Episode, EpisodeBatch, Extent
from episodic.tensors.provenance import Provenance
from episodic.tensors.samples import TEACHER_LOGITS, Samples


def with_logits(episode: Episode) -> Episode:
    """Return an episode with its labels as logits, if its corpus has no teacher."""
    if TEACHER_LOGITS in episode.query.extras:
        return episode
    support, query = (
        replace(side, extras={TEACHER_LOGITS: (1 - side.targets()) * float(FLOOR), **side.extras})
        for side in (episode.support, episode.query)
    )
    return replace(episode, support=support, query=query)


def stack_episodes(episodes: list[Episode], count: int, global_size: int) -> EpisodeBatch:
    """Return the first `count` of `episodes` as a batch. With 0, the rest show what it is like."""
    outlines = [
        (e.origin, e.query.metadata, _extent(e.support), _extent(e.query)) for e in episodes[:count]
    ]
    support, query = ([getattr(e, side) for e in episodes] for side in ("support", "query"))
    return EpisodeBatch(_stacked(support, count), _stacked(query, count), global_size, outlines)


def _extent(samples: Samples) -> Extent:
    widths = {axis: getattr(samples, name).shape[1] for name, axis in samples.metadata.axes}
    return slice(len(samples)), *(axis.cut(width) for axis, width in widths.items())


def _stacked(sides: list[Samples], count: int) -> Samples:
    metadata, store = sides[0].metadata, sides[0].metadata.provenance.store
    fills = {column.name: column.fill for column in store.columns} if store else {}
    left = {name for name, axis in metadata.axes if axis.pad_left}

    def padded(tensors: list[Tensor], fill: float, is_left: bool = False) -> Tensor:
        shape = np.max([tensor.shape for tensor in tensors], 0)
        stack = np.full((len(tensors), *shape), fill, tensors[0].numpy().dtype)
        for own, tensor in zip(stack, tensors, strict=True):
            place = [slice(size) for size in tensor.shape]
            if is_left:
                place[1] = slice(shape[1] - tensor.shape[1], None)
            own[tuple(place)] = tensor.numpy()
        return torch.from_numpy(stack)

    sample_ids = padded([side.sample_ids for side in sides], -1)
    inputs = {}
    for name in sides[0].inputs:
        inputs[name] = values = padded(
            [s.inputs[name] for s in sides], fills.get(name, 0), name in left
        )
        if sample_ids.numel():  # Filler repeats a real row, as in any batch.
            values[sample_ids < 0] = values[sample_ids >= 0][0]
    extras = {
        name: padded([s.extras[name] for s in sides], float(FLOOR) * (name == TEACHER_LOGITS))[
            :count
        ]
        for name in sides[0].extras
    }
    stores = tuple(side.metadata.provenance.stores[0] for side in sides)
    metadata = metadata._replace(
        ways=max(side.ways for side in sides),
        provenance=Provenance(stores, np.arange(count).repeat(sample_ids.shape[1])),
        no_logits=next(filter(None, (side.metadata.no_logits for side in sides)), None),
        open_set=any(side.metadata.open_set for side in sides),
    )
    labels = padded([side.labels for side in sides], IGNORED)[:count]
    return Samples(
        {n: t[:count] for n, t in inputs.items()}, labels, sample_ids[:count], extras, metadata
    )
