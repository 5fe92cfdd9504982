"""The calls that frameworks make: `safe_open`, `from_pretrained` and distributed checkpoints."""

from __future__ import annotations

import contextlib
import functools
import gc
import glob
import multiprocessing
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from typing import Any

import safetensors.torch
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from harness import MIB, Job, Rival, Setup, Timed, evict, warm
from torch.distributed.tensor import DTensor, Shard, init_device_mesh

import sluice.dcp
from rows.model import Tensors, bare_whole, make_model, same_tensors

RANKS = 2
WRITER_THREADS = 1, 2, 8


def touch(tensors: Iterable[torch.Tensor]) -> None:
    """Makes mapped tensors resident at the least cost."""
    for tensor in tensors:
        tensor.detach().view(-1).view(torch.uint8)[::4096].max()


def open_loop(setup: Setup, cold: bool) -> Job:
    path, model = f"{setup.directory}/model.safetensors", make_model(setup.model_bytes)
    safetensors.torch.save_file(model, path)
    os.sync()

    def loop(package: Any, then: Callable[[Any], Any] = lambda each: each, **options: str) -> Any:
        with package.safe_open(path, "pt", **options) as file:
            return {name: then(file.get_tensor(name)) for name in file.keys()}

    def mapped() -> Tensors:
        tensors: Tensors = loop(safetensors)
        touch(tensors.values())
        return tensors

    ways: dict[str, Callable[[], Any]] = {
        "with a clone": lambda: loop(safetensors, torch.clone),
        "with `pread`": lambda: loop(safetensors, backend="pread"),
    }
    return Job(
        f"A `safe_open` loop over {setup.model_bytes // MIB:,} {'cold' if cold else 'warm'} MiB",
        lambda: loop(sluice),
        [Rival("`safetensors`", ways, 2 if cold else 1), Rival("Its mapping, touched", mapped)],
        lambda: (evict if cold else warm)([path]),
        lambda found: same_tensors(found, model),
        sum(tensor.nbytes for tensor in model.values()),
    )


def from_pretrained(setup: Setup) -> Job:
    import transformers

    transformers.logging.disable_progress_bar()
    layers = max(1, setup.model_bytes // (32 * MIB))
    sizes = dict(hidden_size=1024, intermediate_size=4096, num_attention_heads=8, vocab_size=256)
    with torch.device("meta"):
        model = transformers.LlamaForCausalLM(
            transformers.LlamaConfig(num_hidden_layers=layers, **sizes)
        )
    noise = torch.randn(4096 * 1024 + 9 * layers + 3).bfloat16()
    weights = {
        name: noise[i:][: each.numel()].view(each.shape).clone()
        for i, (name, each) in enumerate(model.state_dict().items())
    }
    model.load_state_dict(weights, assign=True)
    model.save_pretrained(setup.directory, max_shard_size=512 * MIB)
    os.sync()

    def load(patch: Callable[[], Any]) -> Tensors:
        with patch():
            state: Tensors = type(model).from_pretrained(setup.directory).state_dict()
        touch(state.values())
        return state

    load(contextlib.nullcontext)  # The first call imports much.
    return Job(
        f"`from_pretrained` of {setup.model_bytes // MIB:,} cold MiB",
        lambda: load(sluice.patch_transformers),
        [Rival("`transformers` as it is", lambda: load(contextlib.nullcontext), 1.5)],
        lambda: evict(glob.glob(f"{setup.directory}/*.safetensors")),
        lambda found: same_tensors(found, weights),
        sum(tensor.nbytes for tensor in weights.values()),
    )


def on_ranks(model: Tensors, work: Callable[[Any], object], loads: bool) -> Timed:
    """Times `work` on the sharded model in new processes, and says if they then hold its values."""
    context = multiprocessing.get_context("fork")
    results = context.SimpleQueue()

    def run(rank: int, place: str) -> None:
        os.environ["GLOO_SOCKET_IFNAME"] = "lo"
        torch.set_num_threads(1)
        gc.freeze()  # A collection would copy the parent's heap, page by page.
        dist.init_process_group("gloo", f"file://{place}/store", world_size=RANKS, rank=rank)
        mesh = init_device_mesh("cpu", (RANKS,))
        own = {name: tensor.chunk(RANKS)[rank] for name, tensor in model.items()}
        local = {name: (torch.zeros_like if loads else torch.clone)(own[name]) for name in own}
        state = {name: DTensor.from_local(each, mesh, [Shard(0)]) for name, each in local.items()}
        # The first calls import much.
        dcp.save(first := dict([min(state.items())]), checkpoint_id=f"{place}/first")
        dcp.load(first, checkpoint_id=f"{place}/first")
        dist.barrier()
        start = time.perf_counter()
        work(state)
        dist.barrier()
        results.put((time.perf_counter() - start, same_tensors(local, own)))

    with tempfile.TemporaryDirectory() as place:
        ranks = [context.Process(target=run, args=(rank, place)) for rank in range(RANKS)]
        for process in ranks:
            process.start()
        for process in ranks:
            process.join()
    if any(process.exitcode for process in ranks):
        sys.exit("a rank failed")
    seconds, same = zip(*(results.get() for _ in ranks))
    return Timed(max(seconds), all(same))


def dcp_save(model: Tensors, writer: Any) -> Timed:
    return on_ranks(model, lambda state: dcp.save(state, storage_writer=writer), loads=False)


def dcp_load(model: Tensors, reader: Any) -> Timed:
    return on_ranks(model, lambda state: dcp.load(state, storage_reader=reader), loads=True)


def distributed_save(setup: Setup) -> Job:
    path, model = f"{setup.directory}/checkpoint", make_model(setup.model_bytes)
    total = sum(tensor.nbytes for tensor in model.values())

    def remove() -> None:
        shutil.rmtree(path, ignore_errors=True)
        os.mkdir(path)
        os.sync()

    theirs = {
        f"`thread_count={n}`": functools.partial(
            dcp_save, model, dcp.FileSystemWriter(path, thread_count=n)
        )
        for n in WRITER_THREADS
    }
    return Job(
        f"`dcp.save` of {setup.model_bytes // MIB:,} MiB on {RANKS} ranks, durable",
        lambda: dcp_save(model, sluice.dcp.Writer(path)),
        [
            Rival("`FileSystemWriter`", theirs, 1.5),
            Rival("Bare C", bare_whole("write", f"{path}/bare", total, setup.directory), None, False),
        ],
        remove,
        lambda _: dcp_load(model, dcp.FileSystemReader(path)).result,
        total,
        measures_memory=False,
    )


def distributed_load(setup: Setup) -> Job:
    ours, theirs = f"{setup.directory}/ours", f"{setup.directory}/theirs"
    model = make_model(setup.model_bytes)
    dcp_save(model, sluice.dcp.Writer(ours))
    dcp_save(model, dcp.FileSystemWriter(theirs))
    return Job(
        f"`dcp.load` of {setup.model_bytes // MIB:,} cold MiB on {RANKS} ranks",
        lambda: dcp_load(model, sluice.dcp.Reader(ours)),
        [Rival("`FileSystemReader`", lambda: dcp_load(model, dcp.FileSystemReader(theirs)), 1.5)],
        lambda: evict(glob.glob(f"{setup.directory}/*/*.distcp")),
        bool,
        sum(tensor.nbytes for tensor in model.values()),
        measures_memory=False,
    )


ROWS = {
    "open-cold": lambda setup: open_loop(setup, cold=True),
    "open-warm": lambda setup: open_loop(setup, cold=False),
    "pretrained": from_pretrained,
    "dcp-save": distributed_save,
    "dcp-load": distributed_load,
}
