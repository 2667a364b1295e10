"""Sums squares in a pool of three processes."""

import multiprocessing


def sum_of_squares(count: int) -> int:
    return sum(number * number for number in range(count))


if __name__ == "__main__":
    with multiprocessing.get_context("fork").Pool(3) as pool:
        print(sum(pool.map(sum_of_squares, [20_000] * 60, chunksize=1)))
