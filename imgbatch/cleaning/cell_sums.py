"""The kernel that sums a picture's samples, and their squares, in one reading."""

from imgbatch.jit.compiler import Float64s, Samples


def cell_sums(
    source: Samples,
    height: int,
    width: int,
    channels: int,
    side: int,
    sums: Float64s,
    squares: Float64s,
    cells: Float64s,
    total_squares: Float64s,
) -> None:
    """Adds to `side` x `side` cells, and to each channel's total of squares.

    A pixel counts side**2 times, shared out by area, so sums of integers are exact. `sums` and
    `squares` are scratch, one row long, and `squares` starts at 0.
    """
    length = width * channels
    for band in range(side):
        for at in range(length):
            sums[at] = 0
        top, bottom = band * height, (band + 1) * height
        for y in range(top // side, (bottom + side - 1) // side):
            weight = float(min(bottom, (y + 1) * side) - max(top, y * side))
            for at in range(length):
                sample = float(source[y * length + at])
                sums[at] += weight * sample
                squares[at] += weight * sample * sample
        for cell in range(side):
            left, right = cell * width, (cell + 1) * width
            for channel in range(channels):
                total = 0.0
                for x in range(left // side, (right + side - 1) // side):
                    share = min(right, (x + 1) * side) - max(left, x * side)
                    total += share * sums[x * channels + channel]
                cells[(band * side + cell) * channels + channel] += total
    for x in range(width):
        for channel in range(channels):
            total_squares[channel] += side * squares[x * channels + channel]
