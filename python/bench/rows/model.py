"""Loading and saving a model, and reading the scattered blocks of a cache."""

from __future__ import annotations

import functools
import json
import math
import os
import pathlib
from typing import Any

import numpy as np
import safetensors.torch
import torch
from harness import CHUNK, MIB, THREADS, Job, Rival, Run, Setup
from harness import bare_program, evict, flush, huge_pages, in_threads, warm

import sluice.torch

Tensors = dict[str, torch.Tensor]


def make_model(size: int) -> Tensors:
    """Layers of a transformer, in bfloat16: 32 MiB each, with norms and biases among them."""
    shapes = {"norm": (1024,), "bias": (4096,), "up": (6144, 1024), "down": (1024, 6144)}
    shapes |= {name: (1024, 1024) for name in "qkvo"}
    noise = torch.randn(6144 * 1024 + size // MIB).bfloat16()
    return {
        f"layers.{layer}.{name}": noise[layer:][: math.prod(shape)].view(shape).clone()
        for layer in range(max(1, size // (32 * MIB)))
        for name, shape in shapes.items()
    }


def same_tensors(found: Tensors, model: Tensors) -> bool:
    return all(
        torch.equal(found[k].view(torch.int64), v.view(torch.int64)) for k, v in model.items()
    )


def plain_load(path: str, flags: int) -> Tensors:
    size = os.path.getsize(path)
    memory, descriptor = huge_pages(size), os.open(path, flags)
    in_threads(lambda at: os.preadv(descriptor, [memory[at:][:CHUNK]], at), range(0, size, CHUNK))
    os.close(descriptor)
    start = 8 + int.from_bytes(memory[:8], "little")
    tensors = {}
    for name, entry in json.loads(bytes(memory[8:start])).items():
        first, end = entry["data_offsets"]
        flat = torch.frombuffer(memory[start + first : start + end], dtype=torch.bfloat16)
        tensors[name] = flat.view(entry["shape"])
    return tensors


def plain_save(model: Tensors, path: str) -> None:
    """Direct writes of the bytes alone. Each thread gathers a chunk in a buffer of its own."""
    chunks: list[list[Any]] = [[]]
    room = CHUNK
    for tensor in model.values():
        data = tensor.view(-1).view(torch.uint8).numpy()
        while len(data):
            if not room:
                chunks.append([])
                room = CHUNK
            chunks[-1].append(data[:room])
            data, room = data[room:], max(0, room - len(data))
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_DIRECT)
    os.posix_fallocate(descriptor, 0, len(chunks) * CHUNK)
    buffers = np.frombuffer(huge_pages(THREADS * CHUNK), np.uint8).reshape(THREADS, CHUNK)

    def write(index: int) -> None:
        buffer = buffers[index % THREADS]
        np.concatenate(chunks[index], out=buffer[: sum(map(len, chunks[index]))])
        os.pwritev(descriptor, [buffer.data], index * CHUNK)

    in_threads(write, range(len(chunks)))
    os.fsync(descriptor)
    os.close(descriptor)


def bare_ring(path: str, places: Any, size: int, depths: list[int], memory: str) -> dict[str, Run]:
    """`places` has a row for each read: its offsets in the file and in memory."""
    ring = bare_program("ring", os.path.dirname(path))
    np.ascontiguousarray(places, np.uint64).tofile(f"{path}.table")
    return {
        f"{depth} deep": functools.partial(ring, path, f"{path}.table", size, depth, memory)
        for depth in depths
    }


def bare_whole(direction: str, path: str, size: int, directory: str) -> dict[str, Run]:
    whole = bare_program("whole", directory)
    return {
        f"{threads} threads": functools.partial(whole, direction, path, size, threads)
        for threads in (len(os.sched_getaffinity(0)), THREADS)
    }


def load(setup: Setup, cold: bool) -> Job:
    path, model = f"{setup.directory}/model.safetensors", make_model(setup.model_bytes)
    safetensors.torch.save_file(model, path)
    flush(path)

    def clones() -> Tensors:
        return {name: each.clone() for name, each in safetensors.torch.load_file(path).items()}

    rivals = [
        Rival("`safetensors` and a clone", clones, 2 if cold else 1),
        Rival("Plain Python", lambda: plain_load(path, os.O_DIRECT if cold else 0), 1),
    ]
    if cold:
        places = np.arange(0, os.path.getsize(path), MIB).repeat(2)
        rivals.append(Rival("A bare ring", bare_ring(path, places, MIB, [16, 64], "fresh"), 0.95, False))
    else:
        bare = bare_whole("read", path, os.path.getsize(path), setup.directory)
        rivals.append(Rival("Bare C", bare, 0.9, False))
    return Job(
        f"Load a {'cold' if cold else 'warm'} model of {setup.model_bytes // MIB:,} MiB",
        lambda: sluice.torch.load_file(path),
        rivals,
        lambda: (evict if cold else warm)([path]),
        lambda found: same_tensors(found, model),
        sum(tensor.nbytes for tensor in model.values()),
    )


def save(setup: Setup) -> Job:
    path, model = f"{setup.directory}/saved", make_model(setup.model_bytes)
    total = sum(tensor.nbytes for tensor in model.values())

    def torch_save() -> None:
        torch.save(model, path)
        flush(path)

    def remove_saved() -> None:
        pathlib.Path(path).unlink(missing_ok=True)
        os.sync()

    return Job(
        f"Save a model of {setup.model_bytes // MIB:,} MiB durably",
        lambda: sluice.torch.save_state_dict(model, path),
        [
            Rival("`torch.save` and `fsync`", torch_save, 2),
            Rival("Plain Python", lambda: plain_save(model, path), 1),
            Rival("Bare C", bare_whole("write", path, total, setup.directory), 0.9, False),
        ],
        remove_saved,
        lambda _: os.path.getsize(path) >= total,
        total,
        kept=0,
    )


def blocks(setup: Setup) -> Job:
    count, size, path = min(4096, setup.model_bytes // (128 * 1024)), 32 * 1024, f"{setup.directory}/cache"
    random = np.random.default_rng(0)
    stored = np.frombuffer(random.bytes(4 * count * size), np.uint8).reshape(-1, size)
    stored.tofile(path)
    flush(path)
    rows, numbers = random.permutation(4 * count)[:count], random.permutation(2 * count)[:count]
    pages = np.frombuffer(huge_pages(2 * count * size), np.uint8).reshape(-1, size)
    file, pairs = sluice.File(path, direct=True), list(zip(numbers.tolist(), (rows * size).tolist()))

    def threads(number: int) -> None:
        descriptor = file.fileno()
        in_threads(lambda pair: os.preadv(descriptor, [pages[pair[0]]], pair[1]), pairs, number)

    def prepare() -> None:
        evict([path])
        pages.fill(0)

    ring = bare_ring(path, np.stack([rows, numbers], 1) * size, size, [64, 256], "touched")
    return Job(
        f"Read {count:,} scattered blocks of 32 KiB",
        lambda: file.pread_many(pages, rows * size, blocks=numbers).result(),
        [
            Rival("Threads with `preadv`", {str(n): functools.partial(threads, n) for n in (16, 64)}, 2),
            Rival("A bare ring", ring, 0.9, False),
        ],
        prepare,
        lambda _: np.array_equal(pages[numbers], stored[rows]),
        count * size,
        kept=0,
        measures_memory=False,
    )


ROWS = {
    "cold": lambda setup: load(setup, cold=True),
    "warm": lambda setup: load(setup, cold=False),
    "save": save,
    "blocks": blocks,
}
