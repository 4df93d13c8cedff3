"""Refuse batches in which one class of one teacher would have two labels."""

from episodic.corpus.view import View
from episodic.errors import EpisodicError
from episodic.schema.names import task_name


def refuse_classes_with_two_numbers(view: View, split: str) -> None:
    """Raise if a class of `split` has another number in another language of its teacher.

    That happens where a language lacks a class. The other language may be in another split.
    """
    tasks = view.store.tasks
    served = [tasks[number] for number in view.task_numbers(split)]
    shown = [tasks[number] for number in view.task_numbers()]
    numbers = {
        (task.task_field, task.teacher, name): (number, task)
        for task in served
        for name, number in zip(task.classes, task.numbers, strict=True)
    }
    for task in shown:
        for name, number in zip(task.classes, task.numbers, strict=True):
            other_number, other = numbers.get((task.task_field, task.teacher, name), (number, task))
            if number != other_number:
                key = task_name(task.task_field, task.teacher, None)
                raise EpisodicError(
                    f"The class {name!r} has the label {number} in task {task.name!r} and "
                    f"{other_number} in task {other.name!r}. Number the tasks alike by giving load "
                    f"all their classes, as in teacher_classes={{{key!r}: [first, "
                    "second, ...]}, or pass task= to serve one with its own numbers."
                )
