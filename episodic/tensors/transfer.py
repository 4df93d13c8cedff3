"""Choose a rank's device, and move batches there while the batch before is being used."""

import os
from collections.abc import Iterator
from typing import Any, TypeVar

import torch
import torch.distributed
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

Device = torch.device | str | None
Tag = TypeVar("Tag")


def own_device(device: torch.device) -> torch.device:
    """Return `device`, or for a bare "cuda" the GPU of this process."""
    if device.type != "cuda" or device.index is not None:
        return device
    # Every process starts on GPU 0, so only another GPU shows that the program has chosen one.
    chosen = torch.cuda.current_device()
    if chosen != 0:
        return torch.device("cuda", chosen)
    rank = 0
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        bound = getattr(torch.distributed.group.WORLD, "bound_device_id", None)
        if bound is not None and bound.type == "cuda":
            return bound
        rank = torch.distributed.get_rank()
    # The remainder also serves launchers that show each process only its own GPU.
    return torch.device("cuda", int(os.environ.get("LOCAL_RANK", rank)) % torch.cuda.device_count())


def one_step_ahead(
    steps: Iterator[tuple[Tag, Any]], device: torch.device
) -> Iterator[tuple[Tag, Any]]:
    """Yield `steps` with their batches on `device`, having begun to copy the next.

    Each tensor is copied on its own. Tensors in one storage would keep each other's memory, and
    neither `torch.save` nor `torch.compile` takes a storage that has several dtypes.
    """
    stream = torch.cuda.Stream(device) if device.type == "cuda" else None

    def copy(tensor: Tensor) -> Tensor:
        tensor = tensor.contiguous()
        if stream is not None and tensor.is_cpu:
            return tensor.pin_memory().to(device, non_blocking=True)
        return tensor.to(device)

    def begin(tag: Tag, batch: Any) -> tuple[Tag, Any, Any]:
        if stream is None:
            return tag, tree_map_only(Tensor, copy, batch), None
        with torch.cuda.stream(stream):
            return tag, tree_map_only(Tensor, copy, batch), stream.record_event()

    copies = (begin(*step) for step in steps)
    following = next(copies, None)
    while following:
        tag, batch, copied = following
        following = next(copies, None)
        if copied is not None:
            _hand_over(batch, copied, torch.cuda.current_stream(device))
        yield tag, batch


def _hand_over(batch: Any, copied: torch.cuda.Event, computing: torch.cuda.Stream) -> None:
    computing.wait_event(copied)
    for leaf in tree_leaves(batch):
        if isinstance(leaf, Tensor):
            # Stops the allocator from reusing the memory while kernels still read it.
            leaf.record_stream(computing)
