"""Move batches to a device in one copy each, while the batch before is being used."""

from collections.abc import Iterator
from itertools import accumulate
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_unflatten

Tag = TypeVar("Tag")

# Each tensor starts on a boundary that vectorised and compiled kernels expect.
ALIGNMENT = 256


class Packed:
    """The tensors of a container, end to end in one buffer on the host."""

    def __init__(self, container: Any, *, pin: bool) -> None:
        tensors, self._structure = tree_flatten(container)
        sizes = (tensor.nbytes + -tensor.nbytes % ALIGNMENT for tensor in tensors)
        *starts, total = accumulate(sizes, initial=0)
        tensors = [tensor.contiguous() for tensor in tensors]
        self._places = [
            (start // tensor.itemsize, tensor.dtype, tensor.shape, tensor.stride())
            for start, tensor in zip(starts, tensors, strict=True)
        ]
        self.buffer = torch.empty(total, dtype=torch.uint8, pin_memory=pin)
        for place, tensor in zip(self._views(self.buffer), tensors, strict=True):
            place.copy_(tensor)

    def unpack(self, buffer: Tensor) -> Any:
        """Return the container, with its tensors in `buffer`: a copy of the one packed."""
        return tree_unflatten(self._views(buffer), self._structure)

    def _views(self, buffer: Tensor) -> list[Tensor]:
        # Not slices, which autograd would treat as all changed when any one of them is.
        storage = buffer.untyped_storage()
        return [
            buffer.new_empty(0, dtype=dtype).set_(storage, start, shape, strides)
            for start, dtype, shape, strides in self._places
        ]


def one_step_ahead(
    steps: Iterator[tuple[Tag, Any]], device: torch.device
) -> Iterator[tuple[Tag, Any]]:
    """Yield `steps` with their batches on `device`, having begun to copy the next."""
    stream = torch.cuda.Stream(device) if device.type == "cuda" else None

    def begin(tag: Tag, batch: Any) -> tuple[Tag, Packed, Tensor, Any]:
        packed = Packed(batch, pin=stream is not None)
        if stream is None:
            return tag, packed, packed.buffer.to(device), None
        with torch.cuda.stream(stream):
            return tag, packed, packed.buffer.to(device, non_blocking=True), stream.record_event()

    copies = (begin(*step) for step in steps)
    following = next(copies, None)
    while following:
        (tag, packed, buffer, copied), following = following, next(copies, None)
        if copied is not None:
            computing = torch.cuda.current_stream(device)
            computing.wait_event(copied)
            # Or the allocator could hand the memory to a later copy while kernels still read it.
            buffer.record_stream(computing)
        yield tag, packed.unpack(buffer)
