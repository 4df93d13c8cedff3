"""How a corpus serves its samples differently from how they are stored."""

from collections.abc import Callable
from typing import Any, NamedTuple

# A picklable function of the gathered inputs. Fingerprints know it by its `repr`.
Adjustment = Callable[[dict[str, Any]], dict[str, Any]]


class Serving(NamedTuple):
    """Changes to the labels and inputs of a view.

    Attributes:
        first_label: What is added to the class numbers of batches.
        label_count: How many labels there are, if more than its own.
        adjustments: What is applied to the inputs, in order.
        kept_classes: The class numbers that get labels, one after another. None means all.
    """

    first_label: int = 0
    label_count: int = 0
    adjustments: tuple[Adjustment, ...] = ()
    kept_classes: tuple[int, ...] | None = None

    def __repr__(self) -> str:
        # Fingerprints digest this, so kept_classes must not show in those that do without it.
        shown = (f"{name}={value!r}" for name, value in self._asdict().items() if value is not None)
        return f"Serving({', '.join(shown)})"


AS_STORED = Serving()
