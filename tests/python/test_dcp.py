import glob
import os
import signal
import threading

import pytest

torch = pytest.importorskip("torch")

import torch.distributed.checkpoint as dcp
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, Shard, distribute_tensor, init_device_mesh

import sluice
from ranks import on_ranks
from sluice.dcp import Reader, Writer
from test_torch import TENSORS, assert_same

pytestmark = pytest.mark.filterwarnings("ignore:torch.distributed is")
WRITERS = {"ours": Writer, "theirs": dcp.FileSystemWriter}
READERS = {"ours": Reader, "theirs": dcp.FileSystemReader}


def mixed_state():
    torch.manual_seed(0)
    flat = torch.randn(100_000)
    views = {"part": flat[7:1007], "gaps": flat[::50], "transposed": flat[:12].view(3, 4).T}
    views["conv"] = torch.randn(4, 3, 2, 5).to(memory_format=torch.channels_last)
    tensors = {name: each for name, each in TENSORS.items() if name != "float4"}
    wide = torch.randn(3, dtype=torch.complex128)
    return {"tensors": tensors, "views": views, "wide": wide, "step": 7, "note": ("a", 1.5)}


def blank(state):
    if isinstance(state, dict):
        return {key: blank(value) for key, value in state.items()}
    return torch.zeros(state.shape, dtype=state.dtype) if isinstance(state, torch.Tensor) else None


def load(like, reader=Reader, path="checkpoint"):
    state = blank(like)
    dcp.load(state, storage_reader=reader(path))
    return state


@pytest.mark.parametrize(
    "writer, reader", [("ours", "ours"), ("ours", "theirs"), ("theirs", "ours")]
)
def test_either_reader_opens_what_either_writer_wrote(writer, reader, loads):
    state = mixed_state()
    dcp.save(state, storage_writer=WRITERS[writer]("checkpoint"))
    assert_same(load(state, READERS[reader]), state)
    read = {array.name for array in sum(loads, []) if array.dtype == "float32"}
    assert reader == "theirs" or {"tensors.large", "views.part", "views.conv"} <= read
    assert os.path.getsize(*glob.glob("checkpoint/*.distcp")) < TENSORS["large"].nbytes + 100_000


def test_a_target_may_have_another_type_or_other_strides():
    saved = {"a": torch.randn(5, 6), "b": torch.randn(5, 6), "c": torch.arange(4)}
    dcp.save(saved, storage_writer=Writer("checkpoint"))
    state = {"a": torch.zeros(5, 6).bfloat16(), "b": torch.zeros(6, 5).T, "c": torch.zeros(4)}
    dcp.load(state, storage_reader=Reader("checkpoint"))
    assert_same(state, {name: each.to(state[name].dtype) for name, each in saved.items()})


def test_fsdp_state_of_four_ranks_loads_on_three(loads):
    def make(seed):
        torch.manual_seed(seed)
        model = torch.nn.Sequential(torch.nn.Linear(250, 500), torch.nn.Linear(500, 2))
        mesh = init_device_mesh("cpu", (torch.distributed.get_world_size(),))
        fully_shard(model, mesh=mesh)
        optimizer = torch.optim.AdamW(model.parameters(), lr=seed / 100)
        model(torch.randn(4, 250)).square().sum().backward()
        optimizer.step()
        grid = distribute_tensor(torch.randn(12, 24), mesh, [Shard(seed % 2)])
        return model, optimizer, grid

    def state_of(model, optimizer, grid):
        return dict(zip(("model", "optimizer"), get_state_dict(model, optimizer)), grid=grid)

    def whole(state):
        gather = lambda each: each.full_tensor() if isinstance(each, DTensor) else each
        return torch.utils._pytree.tree_map(gather, state)

    def save(rank):
        state = state_of(*make(1))
        expected = whole(state)
        saving = dcp.async_save(state, storage_writer=Writer("ours"))
        state["grid"].to_local().zero_()
        saving.result()
        state["grid"] = distribute_tensor(expected["grid"], state["grid"].device_mesh, [Shard(1)])
        dcp.save(state, storage_writer=dcp.FileSystemWriter("theirs"))
        return expected

    def restore(rank):
        for reader, path in (Reader, "ours"), (Reader, "theirs"), (dcp.FileSystemReader, "ours"):
            model, optimizer, grid = make(2)
            state = state_of(model, optimizer, grid)
            loads.clear()
            dcp.load(state, storage_reader=reader(path))
            share = 3 * sum(each.to_local().nbytes for each in model.parameters())
            if reader is Reader:
                assert share < sum(array.nbytes for array in sum(loads, [])) < 1.4 * share
            options = dict(model_state_dict=state["model"], optim_state_dict=state["optimizer"])
            set_state_dict(model, optimizer, **options)
            assert_same(whole(state_of(model, optimizer, grid)), expected)
        with pytest.raises(dcp.CheckpointException, match="different checkpoints"):
            dcp.load(state, storage_reader=Reader("ours" if rank else "theirs"))

    expected = on_ranks(4, save)[0]
    on_ranks(3, restore)


@pytest.mark.parametrize("earlier", WRITERS)
@pytest.mark.parametrize("step", ["write_data", "finish"])
def test_a_killed_save_leaves_the_earlier_checkpoint_and_the_next_clears_up(earlier, step):
    states = [{"x": torch.full((100_000,), float(i)), "step": i} for i in range(3)]
    dcp.save(states[0], storage_writer=WRITERS[earlier]("checkpoint"))
    open("checkpoint/notes.txt", "w").close()
    if not (child := os.fork()):
        try:
            torch.set_num_threads(1)
            writer = Writer("checkpoint")
            setattr(writer, step, lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL))
            dcp.save(states[1], storage_writer=writer)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == signal.SIGKILL
    assert_same(load(states[0]), states[0])
    dcp.save(states[2], storage_writer=Writer("checkpoint"))
    assert_same(load(states[2]), states[2])
    assert len(os.listdir("checkpoint")) == 3 and os.path.exists("checkpoint/notes.txt")


def test_a_save_that_is_overtaken_leaves_the_later_checkpoint():
    first, second = {"x": torch.ones(3)}, {"x": torch.zeros(3)}

    class Overtaken(Writer):
        def finish(self, **arguments):
            dcp.save(second, storage_writer=Writer("checkpoint"))
            super().finish(**arguments)

    dcp.async_save(first, storage_writer=Overtaken("checkpoint")).result()
    assert_same(load(second), second)
    assert len(os.listdir("checkpoint")) == 2

    # A writer whose earlier save never ran does not count as old.
    writer = Writer("checkpoint")
    writer.stage(second)
    dcp.save(second, storage_writer=Writer("checkpoint"))
    dcp.save(first, storage_writer=writer)
    assert_same(load(first), first)


def test_saves_that_overlap_leave_only_the_files_of_the_later():
    first, second = {"x": torch.ones(3)}, {"x": torch.zeros(3)}
    planned, published = threading.Event(), threading.Event()

    class Earlier(Writer):
        def write_data(self, plan, planner):
            assert planned.wait(60)
            return super().write_data(plan, planner)

    class Later(Writer):
        def write_data(self, plan, planner):
            planned.set()
            assert published.wait(60)
            return super().write_data(plan, planner)

    earlier = dcp.async_save(first, storage_writer=Earlier("checkpoint"))
    earlier.add_done_callback(lambda _: published.set())
    dcp.save(second, storage_writer=Later("checkpoint"))
    earlier.result()
    assert_same(load(second), second)
    assert len(os.listdir("checkpoint")) == 2


def test_an_earlier_save_that_starts_late_spares_the_files_of_a_later_one():
    first, second = {"x": torch.ones(3)}, {"x": torch.zeros(3)}
    written = threading.Event()

    class Earlier(Writer):
        def prepare_local_plan(self, plan):
            assert written.wait(60)
            return super().prepare_local_plan(plan)

    class Later(Writer):
        def finish(self, **arguments):
            written.set()
            earlier.result()
            super().finish(**arguments)

    earlier = dcp.async_save(first, storage_writer=Earlier("checkpoint"))
    dcp.save(second, storage_writer=Later("checkpoint"))
    assert_same(load(second), second)
    assert len(os.listdir("checkpoint")) == 2


def test_a_save_whose_data_has_vanished_is_not_published():
    class Robbed(Writer):
        def finish(self, metadata, results):
            os.unlink(self.path / results[0][0].storage_data.relative_path)
            super().finish(metadata, results)

    dcp.save({"x": torch.ones(3)}, storage_writer=Writer("checkpoint"))
    with pytest.raises(dcp.CheckpointException, match="is missing"):
        dcp.save({"x": torch.zeros(3)}, storage_writer=Robbed("checkpoint"))
    assert load({"x": torch.ones(3)})["x"].all()


@pytest.mark.parametrize(
    "writer, name", [("ours", "large"), ("ours", "small"), ("ours", "text"), ("theirs", "large")]
)
def test_damage_is_an_error_that_names_the_item(writer, name, zero_block):
    state = {"large": torch.ones(100_000), "small": torch.ones(5000), "text": "x" * 20_000}
    metadata = dcp.save(state, storage_writer=WRITERS[writer]("checkpoint"))
    [place] = [each for index, each in metadata.storage_data.items() if index.fqn == name]
    path = f"checkpoint/{place.relative_path}"
    zero_block(path, place.offset + place.length // 2)
    with pytest.raises(dcp.CheckpointException, match=f"FormatError: .*distcp.*{name}"):
        load(state)
    os.truncate(path, place.offset + 100)
    with pytest.raises(dcp.CheckpointException, match="FormatError: .*distcp"):
        load(state)
