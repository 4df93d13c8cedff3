"""Digests of a model, which tell whether it would still give the results that were cached."""

from collections.abc import Mapping
from enum import Enum
from typing import Any

import torch
import xxhash
from torch import Tensor, nn

from episodic.rng import digest

# Code from these packages changes only with their versions, which are part of the digest.
_LIBRARIES = ("builtins", "peft", "torch", "transformers")
# These attributes are covered by `weights_digest` and by visiting every module.
_COVERED = ("_parameters", "_modules")


class _UnknownCodeError(Exception):
    """The model runs code whose effect cannot be told from the model."""


def weights_digest(model: nn.Module) -> str:
    return _tensors_digest(model.state_dict(), type(model).__name__)


def _tensors_digest(tensors: Mapping[str, Tensor], title: str = "") -> str:
    hasher = xxhash.xxh3_128(title.encode())
    for name, tensor in tensors.items():
        hasher.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        values = tensor.detach().cpu().contiguous().view(-1)
        hasher.update(values.view(torch.uint8).numpy().data)
    return hasher.hexdigest()


def state_digest(model: nn.Module) -> str | None:
    """Return a digest of what decides a model's outputs besides its parameters.

    That is its buffers, saved or not, and the attributes of its modules, such as the switch of an
    adapter. Return None if it has hooks or a user's own code, which may do anything.
    """
    import transformers

    if nn.modules.module._global_forward_hooks or nn.modules.module._global_forward_pre_hooks:
        return None
    try:
        modules = [(name, _module_state(module)) for name, module in model.named_modules()]
    except _UnknownCodeError:
        return None
    return digest(modules, str(torch.__version__), transformers.__version__)


def _module_state(module: nn.Module) -> list[object]:
    if module._forward_hooks or module._forward_pre_hooks or "forward" in vars(module):
        raise _UnknownCodeError
    attributes = {name: value for name, value in vars(module).items() if name not in _COVERED}
    return [_described(part) for part in (type(module), type(module).forward, attributes)]


def _described(value: Any) -> object:
    """Return `value` in a form that is the same in every process."""
    if value is None or isinstance(value, int | float | str | Enum | torch.dtype | torch.device):
        return repr(value)
    if isinstance(value, Tensor):
        return _tensors_digest({"": value})
    if isinstance(value, dict):
        return sorted(([repr(key), _described(item)] for key, item in value.items()), key=repr)
    if isinstance(value, list | tuple):
        return [_described(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(_described, value), key=repr)
    code = value if hasattr(value, "__qualname__") else type(value)
    # A wrapper takes on the `__module__` of what it wraps, but keeps its own globals.
    package = getattr(code, "__globals__", {}).get("__name__") or code.__module__ or ""
    if package.partition(".")[0] not in _LIBRARIES:
        raise _UnknownCodeError
    is_config = hasattr(value, "to_json_string") and not isinstance(value, type)
    return [package, code.__qualname__, _described(vars(value)) if is_config else None]
