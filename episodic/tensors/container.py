"""What all containers of tensors can do: move, pin and compare."""

from typing import Self

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_map_only


class Container:
    """A base for frozen dataclasses that are registered as pytrees."""

    def to(self, device: torch.device | str | int, non_blocking: bool = False) -> Self:
        """Return a copy on `device`. Tensors that are there already are shared."""
        # Through torch.device, which refuses a dtype: token ids must stay integers.
        target = torch.device(device)
        return tree_map_only(Tensor, lambda t: t.to(target, non_blocking=non_blocking), self)

    def pin_memory(self) -> Self:
        """Return a copy in pinned memory."""
        return tree_map_only(Tensor, Tensor.pin_memory, self)

    def __eq__(self, other: object) -> bool:
        (mine, structure), (theirs, other_structure) = tree_flatten(self), tree_flatten(other)
        return structure == other_structure and all(map(torch.equal, mine, theirs))
