"""Damage the bytes of a file at random."""

import os

ROUNDS = int(os.environ.get("EPISODIC_FUZZ_ROUNDS", 300))
PIECES = [bytes([b]) for b in b'",;\t\n\r\0[]{}:\\\xff'] + [
    b"text",
    b"label",
    b"null",
    b"1e999",
    b'""',
]


def mutated(content, dice):
    content = bytearray(content)
    for _ in range(dice.randint(1, 4)):
        at, other = (dice.randrange(len(content) + 1) for _ in "ab")
        new = dice.choice([b"", dice.choice(PIECES), dice.randbytes(1), content[other : other + 9]])
        content[at : at + dice.choice([0, 1, len(new), len(new), 20])] = new
    return bytes(content)
