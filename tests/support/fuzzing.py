"""Seeded damage to files."""

import os

ROUNDS = int(os.environ.get("BUDGETED_GS_FUZZ_ROUNDS", 150))


def mutated(data, chance):
    """`data` cut short, spliced or overwritten, most often near its header. `chance` is a `random.Random`."""
    data = bytearray(data)
    for _ in range(chance.choice([1, 1, 2, 6])):
        place = chance.randrange(min(len(data), chance.choice([40, 700, 10**9])) or 1)
        word = chance.choice(
            [b"", b"0", b"-1", b"9" * 12, b"1e999", b"null", b"[]", b" list uchar ", b"\n", b"\xff" * 4]
        )
        match chance.randrange(5):
            case 0:
                del data[place:]
            case 1:
                data[place : place + chance.randrange(8)] = word
            case _:
                data[place : place + 1] = chance.choice([chance.randbytes(1), b"%d" % chance.randrange(10)])
    return bytes(data)
