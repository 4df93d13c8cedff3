"""The generated sequence tasks."""

from functools import partial
from typing import Any

from episodic.catalog.registry import passing_to, register
from episodic.corpus.subsets import floor_of
from episodic.errors import EpisodicError, share, whole_number
from episodic.sequences import SequenceData
from episodic.sequences.generated import Generated, GeneratedTask
from episodic.sequences.grammar_tasks import EpisodicCopy, TwelveAx, VariableAssignment, Xml
from episodic.sequences.memory_tasks import Adding, Copy, Copying, Dummy


def _register(name: str, kind: type[GeneratedTask], usual_size: int, usually_fresh: bool) -> None:
    @passing_to(kind)
    def recipe(
        size: int = usual_size, val: float = 0.1, fresh: bool = usually_fresh, **options: Any
    ) -> SequenceData:
        task = kind(**options)
        training = floor_of(whole_number("size", size), 1 - share("val", val))
        if not training:
            raise EpisodicError(f"size={size} and val={val} leave nothing to train on.")
        items = {"train": partial(Generated, task, "train", training, fresh)}
        if training < size:
            items["val"] = partial(Generated, task, "val", size - training, False)
        d_input, d_output, l_output = task.dimensions
        return SequenceData(d_input=d_input, d_output=d_output, l_output=l_output, items=items)

    recipe.__doc__ = kind.__doc__
    register(name)(recipe)


# The first two are fixed sets, as in S4. The others are new in each epoch, as in RETURNN.
_register("copying", Copying, 50_000, False)
_register("adding", Adding, 50_000, False)
_register("12ax", TwelveAx, 10_000, True)
_register("episodic-copy", EpisodicCopy, 10_000, True)
_register("xml", Xml, 10_000, True)
_register("variable-assignment", VariableAssignment, 10_000, True)
_register("copy", Copy, 10_000, True)
_register("dummy", Dummy, 100, False)
