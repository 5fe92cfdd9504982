"""The loader, on many files and on shuffled rows."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
from harness import Job, Rival, Setup, evict, huge_pages, in_threads

import sluice.numpy


def plain_npy(paths: list[str], size: int) -> Any:
    """Trusts that every file has the same header, of 128 bytes."""
    slot = -(-(128 + size) // 4096) * 4096
    memory = huge_pages(slot * len(paths))

    def read(index: int) -> None:
        descriptor = os.open(paths[index], os.O_DIRECT)
        os.preadv(descriptor, [memory[index * slot : (index + 1) * slot]], 0)
        os.close(descriptor)

    in_threads(read, range(len(paths)))
    return [np.ndarray((len(paths), size), np.uint8, memory, 128, (slot, 1))]


def npy_files(setup: Setup, kib: int, over_numpy: float, over_plain: float) -> Job:
    size, count = kib * 1024, setup.files
    paths = [f"{setup.directory}/{index:06}.npy" for index in range(count)]
    noise = np.random.default_rng(0).integers(0, 256, size + count, np.uint8)
    for index, path in enumerate(paths):
        np.save(path, noise[index:][:size])
    os.sync()

    def check(batches: Any) -> bool:
        rows = [row for batch in batches for row in batch.reshape(-1, size)]
        same = (np.array_equal(row, noise[i:][:size]) for i, row in enumerate(rows))
        return len(rows) == count and all(same)

    return Job(
        f"{count:,} cold `.npy` files of {kib} KiB",
        lambda: list(sluice.numpy.Loader(paths, 256)),
        [
            Rival("A `numpy.load` loop", lambda: [np.load(path) for path in paths], over_numpy),
            Rival("Plain Python", lambda: plain_npy(paths, size), over_plain),
        ],
        lambda: evict(paths),
        check,
        size * count,
    )


ROWS = {
    "small": lambda setup: npy_files(setup, 3, 5, 2),
    "large": lambda setup: npy_files(setup, 147, 3, 1.1),
}
