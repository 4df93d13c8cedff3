"""Reword remedies for the command line."""

import re

_ARGUMENT = re.compile(r'\b(on_error|small|layout|encoding|sheet|teacher_values)=(?=")')
_COLUMN = re.compile(r"columns=\{'(\w+)': ([^}]*)\}")
_UNLABELLED = re.compile(r"unlabelled=\[([^]]*)\]")
_NAMES = {"None": "", "...": "NAME"}


def for_the_shell(message: str) -> str:
    """Return `message` with arguments of `load` spelt as options.

    >>> for_the_shell('''Pass on_error="skip", or columns={'text': ...}.''')
    'Pass --on-error "skip", or --column text=NAME.'
    """
    message = _ARGUMENT.sub(lambda found: f"--{found[1].replace('_', '-')} ", message)
    message = message.replace("encoder=episodic.images.Pixels(size=84)", "--image-size 84")
    message = message.replace("a range such as ways=(2, 5)", "--ways all")
    message = _UNLABELLED.sub(lambda found: "--unlabelled=" + (found[1] or "''"), message)
    return _COLUMN.sub(
        lambda found: f"--column {found[1]}={_NAMES.get(found[2], found[2])}", message
    )
