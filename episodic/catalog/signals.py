"""BIDMC: vital signs from two channels of a patient monitor."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from episodic.catalog.registry import Download, register
from episodic.columns import LABELS, Array
from episodic.errors import DataError, one_of
from episodic.sequences import Arrays, SequenceData
from episodic.sequences.time_axis import padded_slice
from episodic.tensors.samples import Samples
from episodic.tensors.transforms import Key


@register("bidmc", "https://github.com/state-spaces/s4 (which prepares it from PhysioNet's BIDMC)")
def bidmc(
    files: Download,
    target: Literal["RR", "HR", "SpO2"] = "RR",
    division: Literal["reshuffle", "original"] = "reshuffle",
    prediction: bool = False,
) -> SequenceData:
    """A vital sign, or with `prediction` each next step."""
    one_of("target", target, ("RR", "HR", "SpO2"))
    one_of("division", division, ("reshuffle", "original"))
    items = {}
    for split, name in (("train", "train"), ("val", "valid"), ("test", "test")):
        x, y = (files.find(f"{target}/{division}/{name}{end}.npy") for end in "xy")
        inputs, targets = _mapped(x), _mapped(y)
        if inputs.shape[2:] != (2,) or targets.size != len(inputs):
            raise DataError(
                f"{str(x)!r} must be [n, steps, 2] and {y.name!r} have n values, not "
                f"{list(inputs.shape)} and {list(targets.shape)}."
            )
        items[split] = partial(_signals, inputs, targets.reshape(-1, 1), split)
    return SequenceData(
        d_input=2,
        d_output=2 if prediction else 1,
        l_output=inputs.shape[1] if prediction else 0,
        items=items,
        transform=[_next_step] if prediction else [],
    )


def _mapped(path: Path) -> Array:
    try:
        return np.asarray(np.lib.format.open_memmap(path, "r"))
    except Exception as error:  # A damaged header raises errors of many types.
        raise DataError(f"{str(path)!r} is not an array of numbers ({error}).") from error


def _signals(inputs: Array, targets: Array, split: str, seed: int) -> Arrays:
    return Arrays({"input_values": inputs, LABELS: targets.astype(np.float32)}, split, per_step=())


# Saved loader states know this transform by its name.
def _next_step(batch: Samples, key: Key) -> Samples:
    following = padded_slice(batch.input_values, 1, 1, batch.input_values.shape[1] + 1, 0)
    return replace(
        batch, labels=following, metadata=batch.metadata._replace(per_step=frozenset([LABELS]))
    )
