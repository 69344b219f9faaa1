"""Go's `math/rand`, draw for draw, so that a seed means here what it means to Simon."""

from collections.abc import MutableSequence
from pathlib import Path
from typing import Any

_LENGTH, _LAG = 607, 273
_PRIME = 2**31 - 1


class GoRandom:
    """A lagged Fibonacci generator, seeded by a Lehmer one."""

    def __init__(self, seed: int) -> None:
        constants = Path(__file__).with_name("go_seeds.txt").read_text().partition("\n")[2].split()
        first = seed % _PRIME or 89482311
        steps = [first * pow(48271, power, _PRIME) % _PRIME for power in range(21, 21 + 3 * _LENGTH)]
        self._values = [
            (high << 40 ^ middle << 20 ^ low ^ int(constant, 16)) % 2**64
            for high, middle, low, constant in zip(steps[::3], steps[1::3], steps[2::3], constants, strict=True)
        ]
        self._tap = 0

    def draw(self) -> int:
        """63 bits."""
        self._tap = tap = (self._tap - 1) % _LENGTH
        values, feed = self._values, (tap - _LAG) % _LENGTH
        values[feed] = value = (values[feed] + values[tap]) % 2**64
        return value % 2**63

    def below(self, bound: int) -> int:
        """`Intn`."""
        while (value := self.draw() >> 32) >= 2**31 - 2**31 % bound:
            pass
        return value % bound

    def shuffle(self, items: MutableSequence[Any]) -> None:
        for at in range(len(items) - 1, 0, -1):
            while (scaled := (self.draw() >> 31) * (at + 1)) % 2**32 < 2**32 % (at + 1):
                pass
            other = scaled >> 32
            items[at], items[other] = items[other], items[at]

    def permutation(self, length: int) -> list[int]:
        numbers = [0] * length
        for at in range(length):
            other = self.below(at + 1)
            numbers[at], numbers[other] = numbers[other], at
        return numbers
