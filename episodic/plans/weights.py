"""Turn the user's task and class weights into integers, the same on every platform."""

import math
from collections.abc import Mapping, Sequence
from decimal import Context, Decimal
from numbers import Real
from typing import Literal

import numpy as np

from episodic.columns import Array
from episodic.errors import EpisodicError
from episodic.rng import Ints
from episodic.schema.names import name_of

Weights = Literal["uniform", "size", "sqrt", "log"] | float | Mapping[str, float] | None

RESOLUTION = 2**32
_POWERS = {"uniform": 0.0, "size": 1.0, "sqrt": 0.5}
# The last bit of a floating-point log or power depends on the platform. Decimal's does not.
_EXACT = Context(prec=17, Emin=-999_999, Emax=999_999, rounding="ROUND_HALF_EVEN", traps=[])


def checked(argument: str, weights: object) -> Weights:
    """Return `weights` in their simplest spelling: None, a power, "log" or a dict."""
    if isinstance(weights, Mapping):
        if not all(isinstance(w, Real) and 0 <= float(w) < math.inf for w in weights.values()):
            raise EpisodicError(f"Every weight in {argument} must be a number, 0 or more.")
        return {name_of(name) or "": float(weight) for name, weight in weights.items()}
    if isinstance(weights, str):
        if weights == "log":
            return "log"
        weights = _POWERS.get(weights, weights)
    if weights is None or (isinstance(weights, Real) and abs(float(weights)) <= 16):
        return float(weights) if weights else None
    raise EpisodicError(
        f'{argument} must be "uniform", "size", "sqrt", "log", a power of the size, or a mapping '
        f"from names to weights, not {weights!r}."
    )


def relative(weights: Weights, sizes: Ints, names: Sequence[str]) -> Array:
    """Return a weight for each item, up to a common factor."""
    if weights is None:
        return np.ones(len(sizes))
    if isinstance(weights, Mapping):
        return np.array([weights[name] for name in names])
    distinct, places = np.unique(sizes, return_inverse=True)
    if isinstance(weights, str):  # At least 2, so that a lone sample still has some weight.
        values = [_EXACT.ln(Decimal(max(size, 2))) for size in distinct.tolist()]
    else:
        values = [_EXACT.power(Decimal(size), Decimal(weights)) for size in distinct.tolist()]
    return np.array(values, np.float64)[places]


def with_gold_share(weights: Array, is_gold: Array, share: float) -> Array:
    """Return task weights under which `share` of the draws go evenly to the gold tasks first."""
    return (1 - share) * weights / (math.fsum(weights) or 1) + share * is_gold / is_gold.sum()


def running_total(weights: Array, largest: Array | float) -> Ints:
    """Return 0 and the running total of `weights` as integers. No weight above 0 becomes 0."""
    return np.r_[0, np.ceil(weights / largest * RESOLUTION).astype(np.int64).cumsum()]
