"""What all containers of tensors can do: move, pin, compare and be cast by a framework."""

from copy import deepcopy
from dataclasses import InitVar, fields
from typing import TYPE_CHECKING, Annotated, Any, Self, TypeVar

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_map_only

# `name: NotAField[Type] = REQUIRED` declares an attribute that holds no tensors. Frameworks cast a
# dataclass by rebuilding all that they find in its `fields()`, where an InitVar is not listed.
# `dataclasses.replace` still carries it over, provided that it has a default.
if TYPE_CHECKING:
    _Value = TypeVar("_Value")
    NotAField = Annotated[_Value, "not a field"]
else:
    NotAField = InitVar
REQUIRED: Any = None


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

    def __deepcopy__(self: Any, memo: dict[int, Any]) -> Any:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        # Lightning casts a dataclass by asking for a copy that shares every field, and then
        # assigning to each. No other copy can be assigned to.
        if all(id(value) in memo and memo[id(value)] is value for value in values.values()):
            return _Unfilled(self, set(values))
        copy = object.__new__(type(self))
        vars(copy).update(deepcopy(vars(self), memo))
        return copy


class _Unfilled:
    """A copy of a container that becomes one, and so frozen, once each field has been assigned."""

    def __init__(self, original: Container, names: set[str]) -> None:
        vars(self).update(vars(original), _waiting=(type(original), names))

    def __setattr__(self, name: str, value: Any) -> None:
        own = vars(self)
        own[name] = value
        container_type, names = own["_waiting"]
        names.discard(name)
        if not names:
            del own["_waiting"]
            object.__setattr__(self, "__class__", container_type)
