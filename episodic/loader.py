"""`Loader`: a sized, sharded and resumable iterable over a source.

Items are pure functions of their index, so all that the loader keeps is a counter. It is a plain
iterable on purpose: Accelerate and Lightning would shard a `DataLoader` a second time.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import torch
import torch.distributed

from episodic.errors import EpisodicError, whole_number
from episodic.integrations.registration import CallbackCheck
from episodic.sources.source import Source
from episodic.tensors.transfer import one_step_ahead, own_device
from episodic.tensors.transforms import Transforms

# Format 1 has neither "settings" nor "order".
STATE_FORMAT = 2


class Cursor(NamedTuple):
    """Where a loader stands: the same on every rank.

    Attributes:
        epoch: The number of the current pass, from 0.
        consumed: The index of the next item, counted across all ranks.
        end: The index at which the current pass ends, or None if it never does.
    """

    epoch: int
    consumed: int
    end: int | None

    @property
    def is_unfinished(self) -> bool:
        return self.end is not None and self.consumed < self.end


# Where the loader stands after a batch, and the batch's indices and epoch in its source.
_Place = tuple[Cursor, range, int]

_UNUSED = Cursor(epoch=0, consumed=0, end=0)


class Loader:
    """Serves a source step by step, each rank taking its own part of every step.

    A pass over an endless source continues where the last one stopped. A pass over a finite
    source starts from its beginning and covers it exactly once; in its last step some ranks may
    get a batch with no rows.

    Args:
        source: `Episodes`, `Batches` or another source.
        batch_size: Episodes per step on each rank. Without it, items come one by one, unstacked.
        steps: The most steps in a pass. Without it, a pass lasts as long as the source does.
        device: Where the tensors go. Each batch is copied while the one before is in use.
            `"cuda"` is this rank's own GPU.
        transform: A transform or a list of them, run on the device.
        augment: Whether random transforms run. By default they do only on training data.
        rank: This process's rank. The default is that of `torch.distributed` when a pass starts.
        world_size: The number of ranks, with the same default. `1` turns sharding off.
    """

    # Lightning calls `sampler.set_epoch`, and expects a `batch_sampler` beside any sampler.
    sampler, batch_sampler = CallbackCheck(), None

    def __init__(
        self,
        source: Source[Any],
        batch_size: int | None = None,
        *,
        steps: int | None = None,
        device: torch.device | str | int | None = None,
        transform: Transforms = None,
        augment: bool | None = None,
        rank: int | None = None,
        world_size: int | None = None,
    ) -> None:
        if not isinstance(source, Source):
            raise EpisodicError(
                f"Loader needs a source such as Episodes or Batches, not a {type(source).__name__}."
            )
        if batch_size is not None and not source.stackable:
            raise EpisodicError(
                f"{type(source).__name__} serves whole batches already. Leave out batch_size here."
            )
        if transform is not None or augment is not None:
            source = source.transformed(transform, augment)
        self._sources: dict[int, Source[Any]] = {1: source}
        self._is_endless = source.count_of(0) is None
        self.batch_size = _optional("batch_size", batch_size, least=1)
        self.steps = _optional("steps", steps, least=0)
        self._device = None if device is None else torch.device(device)
        if self._device and self._device.type == "cuda" and not torch.cuda.is_available():
            raise EpisodicError(
                "This torch finds no CUDA device. Leave out device= to use the CPU."
            )
        self._shard = _chosen_shard(rank, world_size)
        self._cursor = _UNUSED
        self._resuming = False  # Whether the next iteration finishes the cursor's pass.

    @property
    def source(self) -> Source[Any]:
        """The source with its transforms, as this number of ranks sees it."""
        world_size = self.world_size
        if world_size not in self._sources:
            self._sources[world_size] = self._sources[1].for_ranks(world_size)
        return self._sources[world_size]

    @property
    def device(self) -> torch.device | None:
        """Where the tensors go. A GPU always has its index."""
        return None if self._device is None else own_device(self._device)

    @property
    def rank(self) -> int:
        return (self._shard or _distributed_shard())[0]

    @property
    def world_size(self) -> int:
        return (self._shard or _distributed_shard())[1]

    def __len__(self) -> int:
        """Return the steps in a whole pass: the one under way, or else the next."""
        items = self._items_in_pass(self._epoch_due())
        if items is None:
            raise TypeError("This loader is endless. Pass steps= to give it a length.")
        return -(-items // self._step_size())

    def __bool__(self) -> bool:
        return self._items_in_pass(self._epoch_due()) != 0

    def __iter__(self) -> Iterator[Any]:
        # A generator, so nothing moves until a batch is asked for: frameworks call iter() freely.
        source, start, device = self.source, self._start_of_pass(), self.device
        if self._resuming and start.consumed == start.end:  # No batch will move the cursor on.
            self._cursor, self._resuming = start, False
        steps = self._steps(source.untransformed, start)
        if device and device.type != "cpu":
            steps = one_step_ahead(steps, device)
        for (cursor, indices, epoch), batch in steps:
            batch = source.finish(batch, indices, epoch)
            self._cursor, self._resuming = cursor, False
            yield batch

    def state_dict(self) -> dict[str, int | str | None]:
        """Return where the loader stands, after the last batch it gave out."""
        source, cursor = self.source, self._cursor
        return {
            "format": STATE_FORMAT,
            "source": source.fingerprint,
            "settings": source.settings_digest,
            "order": source.order_digest(cursor.epoch) if cursor.is_unfinished else None,
            **cursor._asdict(),
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next pass finish the one that `state` was taken in, or follow it if it ended.

        With `"same_pass": True` added to the state, the next pass is the rest of that one even if
        nothing is left. That is for frameworks that go back into an epoch which they count.
        """
        self._check_source(state)
        self._cursor = cursor = self._checked_cursor(state)
        self._resuming = cursor.is_unfinished or bool(state.get("same_pass"))

    def _check_source(self, state: Mapping[str, Any]) -> None:
        required = {"format", "source", *Cursor._fields}
        if not isinstance(state, Mapping) or not required.issubset(state):
            raise EpisodicError("This is not a loader's state. Pass what state_dict() returned.")
        if state["format"] not in (1, STATE_FORMAT):
            raise EpisodicError(
                f"This state has format {state['format']!r}, and this version of episodic reads "
                f"formats up to {STATE_FORMAT}. Upgrade the package."
            )
        digests = {"source": self.source.fingerprint}
        if state["format"] > 1:
            digests["settings"] = self.source.settings_digest
        if any(state.get(name) != digest for name, digest in digests.items()):
            raise EpisodicError(
                "This state was saved for another corpus or other settings. Resume with the same "
                "samples, targets, tokenizer, split, transforms and arguments of the source, such "
                "as seed, shots, pad_to or a batch_size given to it, or start afresh. Windows and "
                "streams also need the same number of ranks."
            )

    def _checked_cursor(self, state: Mapping[str, Any]) -> Cursor:
        epoch, consumed, end = cursor = Cursor(
            epoch=whole_number("epoch", state["epoch"]),
            consumed=whole_number("consumed", state["consumed"]),
            end=_optional("end", state["end"], least=0),
        )
        count = self.source.count_of(epoch)
        if state.get("order") and state["order"] != self.source.order_digest(epoch):
            problem = f"only= now keeps other samples of epoch {epoch}"
        elif end is not None and consumed > end:
            problem = f"it stands at item {consumed:,} of a pass that ends at {end:,}"
        elif count is not None and (end is None or end > count):
            ending = "never ends" if end is None else f"ends at item {end:,}"
            problem = f"its pass {ending}, but the source has {count:,} items"
        else:
            return cursor
        raise EpisodicError(
            f"This state does not fit the source: {problem}. Pass an unchanged state_dict() of a "
            "loader with the same source, or start afresh."
        )

    def _step_size(self) -> int:
        return (self.batch_size or 1) * self.world_size

    def _epoch_due(self) -> int:
        epoch, consumed, end = self._cursor
        has_ended = consumed > 0 and consumed == end
        return epoch + 1 if has_ended else epoch

    def _kept(self, items: int) -> int:
        """Return how many of so many items are served: under `drop_last`, only whole steps."""
        return items - items % self._step_size() if self.source.drop_last else items

    def _items_in_pass(self, epoch: int) -> int | None:
        asked = None if self.steps is None else self.steps * self._step_size()
        limits = [n for n in (asked, self.source.count_of(epoch)) if n is not None]
        return self._kept(min(limits)) if limits else None

    def _start_of_pass(self) -> Cursor:
        epoch, consumed, end = self._cursor
        if self._resuming:
            # The steps may be wider now than when the pass began.
            end = None if end is None else consumed + self._kept(end - consumed)
            return Cursor(epoch, consumed, end)
        start = consumed if self._is_endless else 0
        if consumed > 0:
            epoch += 1
        items = self._items_in_pass(epoch)
        return Cursor(epoch, start, None if items is None else start + items)

    def _steps(self, source: Source[Any], cursor: Cursor) -> Iterator[tuple[_Place, Any]]:
        """Yield each batch of a pass, with where the loader stands once it is given out."""
        epoch, start, end = cursor
        size, per_rank = self._step_size(), self.batch_size or 1
        # Contiguous parts, so results gathered in rank order are in episode order.
        own = slice(self.rank * per_rank, (self.rank + 1) * per_rank)
        fetch, stack = source.fetch, self.batch_size is not None
        source_epoch = 0 if self._is_endless else epoch
        while end is None or start < end:
            step = range(start, start + size if end is None else min(start + size, end))
            start, indices = step.stop, step[own]
            place = Cursor(epoch, start, end), indices, source_epoch
            yield place, fetch(indices, source_epoch, step, stack)


def _optional(name: str, value: object, *, least: int) -> int | None:
    return None if value is None else whole_number(name, value, least=least)


def _chosen_shard(rank: int | None, world_size: int | None) -> tuple[int, int] | None:
    if rank is None and world_size is None:
        return None
    if world_size is None or (rank is None and world_size != 1):
        raise EpisodicError("Pass both rank and world_size, or neither to use torch.distributed's.")
    shard = whole_number("rank", rank or 0), whole_number("world_size", world_size, least=1)
    if shard[0] >= shard[1]:
        raise EpisodicError(
            f"There is no rank {rank} when world_size is {world_size}. Ranks count from 0, and "
            "world_size is the number of processes on all nodes."
        )
    return shard


def _distributed_shard() -> tuple[int, int]:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_rank(), torch.distributed.get_world_size()
    return 0, 1
