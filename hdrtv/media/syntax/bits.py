"""Fields of any number of bits, high bit first, and the Exp-Golomb codes of ITU-T H.265, clause 9.2."""

_REVERSED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def with_bits_reversed(data: bytes) -> bytes:
    """Put the low bit of each byte first."""
    return data.translate(_REVERSED)


class BitWriter:
    def __init__(self) -> None:
        self._value = 0
        self._count = 0

    def fixed(self, width: int, *values: int) -> None:
        """Write each value in so many bits, in two's complement."""
        for value in values:
            self._value = self._value << width | value % (1 << width)
            self._count += width

    def unsigned(self, *values: int) -> None:
        for value in values:
            self.fixed(2 * (value + 1).bit_length() - 1, value + 1)

    def signed(self, value: int) -> None:
        self.unsigned(2 * value - 1 if value > 0 else -2 * value)

    def pad(self) -> None:
        self.fixed(-self._count % 8, 0)

    def __bytes__(self) -> bytes:
        """The bits so far, with zeros up to a whole byte."""
        return (self._value << -self._count % 8).to_bytes(-(-self._count // 8))


class BitReader:
    """A reader of fields. It raises ValueError past the end."""

    def __init__(self, data: bytes) -> None:
        self._value = int.from_bytes(data)
        self._left = 8 * len(data)

    def fixed(self, width: int) -> int:
        self._left -= width
        return self._value >> self._left & (1 << width) - 1

    def unsigned(self) -> int:
        """Read an Exp-Golomb code. That of a signed value has the same length."""
        zeros = 0
        while not self.fixed(1):
            zeros += 1
        return (1 << zeros) - 1 + self.fixed(zeros)

    def skip_padding(self) -> None:
        self._left -= self._left % 8
