"""Collect what each rank scored."""

from contextlib import nullcontext
from typing import Any, TypeVar

import torch
import torch.distributed

from episodic.loader import Loader

T = TypeVar("T")


def from_all_ranks(value: T, loader: Loader) -> list[T]:
    """Return the value of each rank that shares `loader`, in rank order."""
    values: list[Any] = [value] * loader.world_size
    if loader.world_size > 1:
        # NCCL sends objects through the current GPU, which is 0 on every rank unless it was set.
        on_gpu = loader.device is not None and loader.device.type == "cuda"
        with torch.cuda.device(loader.device) if on_gpu else nullcontext():
            torch.distributed.all_gather_object(values, value)
    return values
