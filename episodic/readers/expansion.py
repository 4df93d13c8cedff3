"""The limit on how far compressed data may expand, which makes a bomb a quick refusal."""

from episodic.errors import DataError

# Real text shrinks 3 to 20 times. Small files may expand more.
MAX_EXPANSION = 200
FREE_EXPANSION_BYTES = 64 * 2**20


def most_bytes(packed: int) -> int:
    return max(MAX_EXPANSION * packed, FREE_EXPANSION_BYTES)


def check_expansion(size: int, packed: int) -> None:
    if size > most_bytes(packed):
        raise DataError(
            f"it expands more than {MAX_EXPANSION} times, which real data does not; "
            "if it is what you meant, save it uncompressed"
        )
