"""The loader, on many files and on shuffled rows."""

from __future__ import annotations

import functools
import mmap
import os
from typing import Any

import numpy as np
from harness import THREADS, Job, Rival, Setup
from harness import bare_program, evict, flush, huge_pages, in_threads, warm

import sluice.numpy

BATCH = 256
ROW = 4096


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
    bare = bare_program("files", setup.directory)
    os.sync()

    def check(batches: Any) -> bool:
        rows = [row for batch in batches for row in batch.reshape(-1, size)]
        same = (np.array_equal(row, noise[i:][:size]) for i, row in enumerate(rows))
        return len(rows) == count and all(same)

    return Job(
        f"{count:,} cold `.npy` files of {kib} KiB",
        lambda: list(sluice.numpy.Loader(paths, BATCH)),
        [
            Rival("A `numpy.load` loop", lambda: [np.load(path) for path in paths], over_numpy),
            Rival("Plain Python", lambda: plain_npy(paths, size), over_plain),
            Rival("Bare C", lambda: bare(setup.directory, count, size), checked=False),
        ],
        lambda: evict(paths),
        check,
        size * count,
    )


def shuffled_rows(setup: Setup, cold: bool) -> Job:
    """Cold, one rank of ten, so that few rows are cached for having been next to another."""
    path, count = f"{setup.directory}/rows.npy", max(setup.model_bytes // ROW, 10 * BATCH)
    rows = np.lib.format.open_memmap(path, "w+", np.int64, (count, ROW // 8))
    rows[:] = np.arange(count)[:, None]
    start = rows.offset
    del rows
    flush(path)
    options: Any = dict(rows=True, shuffle=True, drop_last=True, rank=0)
    options["world_size"] = 10 if cold else 1
    indexed = sluice.numpy.Loader(path, BATCH, with_indices=True, **options)
    order = [indices for _, indices in indexed]
    steps, table = len(order), f"{setup.directory}/offsets"
    (start + np.concatenate(order) * ROW).tofile(table)
    bare = bare_program("rows", setup.directory)

    def ours() -> list[int]:
        return [int(batch[:, -1].sum()) for batch in sluice.numpy.Loader(path, BATCH, **options)]

    def in_turn(read: Any, threads: int) -> list[int]:
        sums = [0] * steps

        def step(number: int) -> None:
            sums[number] = int(read(order[number])[:, -1].sum())

        in_threads(step, range(steps), threads)
        return sums

    def with_preadv(threads: int) -> list[int]:
        descriptor = os.open(path, os.O_RDONLY)
        os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_RANDOM)

        def read(indices: Any) -> Any:
            batch = np.empty((BATCH, ROW // 8), np.int64)
            for row, index in zip(batch, indices.tolist()):
                os.preadv(descriptor, [row], start + index * ROW)
            return batch

        sums = in_turn(read, threads)
        os.close(descriptor)
        return sums

    def with_memmap(threads: int) -> list[int]:
        mapped: Any = np.load(path, mmap_mode="r")
        if cold:
            mapped._mmap.madvise(mmap.MADV_RANDOM)
        return in_turn(mapped.__getitem__, threads)

    ways = {
        f"{name} on {threads} threads": functools.partial(run, threads)
        for name, run in (("`preadv`", with_preadv), ("`numpy.memmap`", with_memmap))
        for threads in ((THREADS,) if cold else (1, 2))
    }
    return Job(
        f"{steps * BATCH:,} shuffled rows of 4 KiB, {'cold' if cold else 'warm'}",
        ours,
        [
            Rival("Plain Python", ways, 2 if cold else 1),
            Rival("Bare C", lambda: bare(path, table, ROW), 0.9, False),
        ],
        lambda: (evict if cold else warm)([path]),
        lambda sums: sums == [int(indices.sum()) for indices in order],
        steps * BATCH * ROW,
        kept=0,
    )


ROWS = {
    "small": lambda setup: npy_files(setup, 3, 5, 2),
    "large": lambda setup: npy_files(setup, 147, 3, 1.1),
    "cold-rows": lambda setup: shuffled_rows(setup, cold=True),
    "warm-rows": lambda setup: shuffled_rows(setup, cold=False),
}
