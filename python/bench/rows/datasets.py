"""Shuffled samples of 100 KiB as bytes, from tar shards and from folders of classes.

Every contender starts from the paths, so its time includes listing and indexing them.
"""

from __future__ import annotations

import functools
import io
import os
import pathlib
import tarfile
import warnings
from collections.abc import Iterable
from typing import Any

import torch.utils.data
import webdataset
from harness import Job, Rival, Setup, evict

import sluice.torch

SIZE = 100 * 1024
BATCH = 256
SHARDS = CLASSES = 10
WORKERS = 0, 2, 4, 8

warnings.filterwarnings("ignore", "This DataLoader will create")


def sample(number: int) -> bytes:
    return number.to_bytes(4, "little") * (SIZE // 4)


def numbers(batches: Iterable[list[bytes]]) -> list[int]:
    return [int.from_bytes(data[SIZE - 4 :], "little") for batch in batches for data in batch]


def job(
    title: str, ours: Any, rival: str, theirs: Any, target: float, paths: list[str], count: int
) -> Job:
    os.sync()
    ways = {f"{workers} workers": functools.partial(theirs, workers) for workers in WORKERS}
    return Job(
        title,
        ours,
        [Rival(rival, ways, target)],
        lambda: evict(paths),
        lambda found: sorted(found) == list(range(count)),
        SIZE * count,
        kept=2 * BATCH * SIZE,  # The loop holds a batch while it gets the next.
    )


def tar_shards(setup: Setup) -> Job:
    paths = [f"{setup.directory}/{shard:03}.tar" for shard in range(SHARDS)]
    for shard, path in enumerate(paths):
        with tarfile.open(path, "w") as archive:
            for number in range(shard, setup.files, SHARDS):
                for extension, data in ("cls", b"7"), ("jpg", sample(number)):
                    member = tarfile.TarInfo(f"{number:08}.{extension}")
                    member.size = len(data)
                    archive.addfile(member, io.BytesIO(data))

    def ours() -> list[int]:
        return numbers(batch["jpg"] for batch in sluice.torch.Loader(paths, BATCH, shuffle=True))

    def theirs(workers: int) -> list[int]:
        samples = webdataset.WebDataset(paths, shardshuffle=SHARDS).shuffle(1000)
        batches = samples.to_tuple("jpg", "cls").batched(BATCH)
        loader = torch.utils.data.DataLoader(batches, batch_size=None, num_workers=workers)
        return numbers(images for images, _ in loader)

    title = f"{setup.files:,} samples of 100 KiB in cold tar shards"
    return job(title, ours, "`webdataset`", theirs, 3, paths, setup.files)


class Folders:
    def __init__(self, root: str) -> None:
        self.paths = sorted(pathlib.Path(root).glob("*/*.jpg"))

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> tuple[bytes, int]:
        return self.paths[index].read_bytes(), int(self.paths[index].parent.name)


def folders(setup: Setup) -> Job:
    paths = [f"{setup.directory}/{number % CLASSES}/{number}.jpg" for number in range(setup.files)]
    for number, path in enumerate(map(pathlib.Path, paths)):
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(sample(number))

    def ours() -> list[int]:
        loader = sluice.torch.Loader(setup.directory, BATCH, pattern="*.jpg", shuffle=True)
        return numbers(batch["data"] for batch in loader)

    def theirs(workers: int) -> list[int]:
        files: Any = Folders(setup.directory)
        loader = torch.utils.data.DataLoader(files, BATCH, shuffle=True, num_workers=workers)
        return numbers(images for images, _ in loader)

    title = f"{setup.files:,} cold files of 100 KiB in folders"
    return job(title, ours, "`DataLoader`", theirs, 2, paths, setup.files)


ROWS = {"tar": tar_shards, "folders": folders}
