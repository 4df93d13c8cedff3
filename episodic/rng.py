"""The one random generator: SplitMix64, addressed by counter instead of stepped.

A random word is a pure function of a key and a counter, and can itself serve as a key.
Everything is integer arithmetic, so no platform or NumPy version can change a draw.
"""

import numpy as np
import orjson
import xxhash
from numpy.typing import NDArray

Words = NDArray[np.uint64]
Ints = NDArray[np.int64]

# Arrays rather than scalars, which NumPy would convert again on every call.
_GAMMA, _FIRST, _SECOND, _30, _27, _31 = (
    np.array(constant, np.uint64)
    for constant in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB, 30, 27, 31)
)


def digest(*values: object) -> str:
    """Return a fingerprint of JSON-like `values`."""
    options = orjson.OPT_SORT_KEYS | orjson.OPT_NON_STR_KEYS | orjson.OPT_SERIALIZE_NUMPY
    return xxhash.xxh3_128_hexdigest(orjson.dumps(values, default=repr, option=options))


def key(*names: object) -> Words:
    """Return the key of the stream with these `names`. Near names give unrelated keys."""
    joined = "\0".join(map(str, names)).encode(errors="surrogatepass")
    return np.array([xxhash.xxh3_64_intdigest(joined)], np.uint64)


def words(keys: Words, counters: Ints | Words) -> Words:
    """Return the word at each of `counters` in the stream of each of `keys`."""
    mixed = keys + counters.view(np.uint64) * _GAMMA
    mixed ^= mixed >> _30
    mixed *= _FIRST
    mixed ^= mixed >> _27
    mixed *= _SECOND
    mixed ^= mixed >> _31
    return mixed


def below(random: Words, limits: Ints) -> Ints:
    """Return integers uniform in [0, limit). The bias is under limit / 2**64."""
    return (random % limits.view(np.uint64)).view(np.int64)


def unit(random: Words) -> NDArray[np.float64]:
    """Return numbers uniform in [0, 1)."""
    return (random >> np.uint64(11)) * 2.0**-53


def permutation(stream: Words, size: int) -> Ints:
    """Return a uniform order of `size` items."""
    # The words of one stream never repeat, so any sort gives the same order.
    return words(stream, np.arange(size)).argsort()
