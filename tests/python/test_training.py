"""The loader in PyTorch's training loops."""

import contextlib
import itertools
import multiprocessing
import os
import signal
import types

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from torch.utils.data import DataLoader, IterableDataset

import sluice
import sluice.torch as st

pytestmark = pytest.mark.filterwarnings(
    "ignore:This DataLoader will create", "ignore:.*multi-threaded", "ignore:'set_vital'"
)
FORK = multiprocessing.get_context("fork")


@pytest.fixture(autouse=True)
def rows(in_scratch_directory):
    np.save("rows.npy", np.arange(103))


@pytest.fixture
def stateful():
    return pytest.importorskip("torchdata.stateful_dataloader").StatefulDataLoader


def make(batch_size=8, **options):
    return st.Loader("rows.npy", batch_size, rows=True, shuffle=True, **options)


def wrap(loader, workers, kind=DataLoader, **options):
    start = {"multiprocessing_context": "fork"} if workers else {}
    return kind(loader, batch_size=None, num_workers=workers, **start | options)


def take(batches, steps=None):
    return [batch.tolist() for batch in itertools.islice(batches, steps)]


def epochs(count, **options):
    loader = make(**options)
    return [take(loader) for _ in range(count)]


@pytest.mark.parametrize(
    "options", [{}, {"drop_last": True, "batch_size": 40}, {"rank": 1, "world_size": 3}]
)
def test_workers_give_the_batches_of_no_workers(options):
    batches = wrap(make(**options), 4)
    assert take(batches) == epochs(1, **options)[0]
    assert len(batches) == len(epochs(1, **options)[0]) > 0


@pytest.mark.parametrize("persistent", [False, True])
def test_each_epoch_has_the_order_that_it_has_with_no_workers(persistent):
    expected, loader = epochs(8), make()
    batches = wrap(loader, 3, persistent_workers=persistent)
    found = []
    for steps in None, 2, None:
        torch.manual_seed(0)  # The workers' seeds tell no iteration from another.
        found.append(take(batches, steps))
    assert found == [expected[0], expected[1][:2], expected[2]]
    for epoch in 6, 6:
        loader.set_epoch(epoch)
        assert take(batches) == expected[6]
    assert take(loader) == expected[7]


def test_an_iterator_that_is_never_used_does_not_take_the_epoch_that_is_set_after_it():
    expected, loader, is_set = epochs(4), make(), FORK.Event()
    slow = iter(wrap(loader, 1, worker_init_fn=lambda _: is_set.wait()))
    loader.set_epoch(3)
    is_set.set()
    assert take(slow, 1) == expected[0][:1]
    assert take(wrap(loader, 2)) == expected[3]


def test_workers_may_set_the_epoch_themselves():
    expected, loader = epochs(7), make()
    start = lambda _: loader.set_epoch(5)
    batches = wrap(loader, 2, worker_init_fn=start, persistent_workers=True)
    assert [take(batches), take(batches)] == expected[5:]


def test_spawned_workers_follow_the_epochs_and_the_rank(monkeypatch):
    expected, loader = epochs(4, rank=1, world_size=2), make()
    for name, value in ("is_initialized", True), ("get_rank", 1), ("get_world_size", 2):
        monkeypatch.setattr(torch.distributed, name, lambda value=value: value)
    batches = wrap(loader, 1, multiprocessing_context="spawn", persistent_workers=True)
    assert take(batches) == expected[0]
    loader.set_epoch(2)
    assert [take(batches), take(loader)] == expected[2:]


def test_the_state_is_refused_while_only_workers_know_it():
    expected, stopped = epochs(2), make()
    take(stopped, 5)
    loader = make()
    loader.load_state_dict(stopped.state_dict())
    batches = iter(wrap(loader, 2))
    assert take(batches, 2) == expected[0][5:7]
    with pytest.raises(RuntimeError, match="StatefulDataLoader"):
        loader.state_dict()
    assert take(batches) == expected[0][7:]
    loader.set_epoch(1)
    assert (loader.state_dict()["epoch"], loader.state_dict()["sample"]) == (1, 0)


class Transformed(IterableDataset):
    def __init__(self):
        self.loader = make()
        self.state_dict, self.load_state_dict = self.loader.state_dict, self.loader.load_state_dict

    def __iter__(self):
        for batch in self.loader:
            yield batch + 0


@pytest.mark.parametrize(
    "dataset, workers, persistent",
    [(make, 0, False), (make, 3, False), (make, 2, True), (Transformed, 2, True)],
)
def test_a_stateful_dataloader_resumes_exactly(stateful, dataset, workers, persistent):
    def start():
        return wrap(dataset(), workers, stateful, persistent_workers=persistent)

    expected, stopped = epochs(3), start()
    take(stopped, 4)
    running = iter(stopped)
    states = [stopped.state_dict(), *(stopped.state_dict() for _ in running)]
    for steps in 1, 11, 13:
        resumed = start()
        resumed.load_state_dict(states[steps])
        assert [take(resumed), take(resumed)] == [expected[1][steps:], expected[2]], steps
    resumed = start()
    resumed.load_state_dict(stopped.state_dict())
    assert take(resumed) == expected[2]
    if dataset is make:
        resumed.load_state_dict(states[0])
        assert take(resumed) == expected[1]


def test_the_state_of_workers_is_refused_for_another_batch_size(stateful):
    stopped, resumed = wrap(make(), 1, stateful), wrap(make(9), 1, stateful)
    take(stopped, 2)
    resumed.load_state_dict(stopped.state_dict())
    with pytest.raises(ValueError, match="batch_size=8, and this loader has batch_size=9"):
        take(resumed)


def test_ranks_that_join_a_group_later_each_get_their_share():
    loader, results = make(), FORK.SimpleQueue()

    def run(rank):
        found = None
        try:
            store = torch.distributed.FileStore("store", 2)
            torch.distributed.init_process_group("gloo", store=store, rank=rank, world_size=2)
            found = [take(wrap(loader, 2)), take(loader)]
        finally:
            results.put((rank, found))

    ranks = [FORK.Process(target=run, args=(rank,)) for rank in range(2)]
    for process in ranks:
        process.start()
    found = dict(results.get() for _ in ranks)
    for process in ranks:
        process.join()
    assert found == {rank: epochs(2, rank=rank, world_size=2) for rank in range(2)}
    assert take(loader) == epochs(1)[0]


def train(stateful, name, killed_at=None):
    os.setpgid(0, 0)
    torch.set_num_threads(1)
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.Tanh(), torch.nn.Linear(16, 3))
    batches = wrap(st.Loader("train.npz", 8, rows=True, shuffle=True), 3, stateful)
    parts, first, step = {"model": model, "data": batches}, 0, 0
    if os.path.exists(name):
        saved = st.load_state_dict(name)
        first, step = saved["epoch"], saved["step"]
        for key, part in parts.items():
            part.load_state_dict(saved[key])
    for epoch in range(first, 3):
        for batch in batches:
            model.zero_grad()
            torch.nn.functional.cross_entropy(model(batch["x"]), batch["y"]).backward()
            for weights in model.parameters():
                weights.data -= 0.1 * weights.grad
            step += 1
            if step == killed_at:
                os.killpg(0, signal.SIGKILL)
            if step % 4 == 0:
                state = {key: part.state_dict() for key, part in parts.items()}
                st.save_state_dict(state | {"epoch": epoch, "step": step}, name, sync=False)
    st.save_file(model.state_dict() | {"step": torch.tensor(step)}, f"{name}.final", sync=False)


def test_a_run_that_is_killed_and_resumed_ends_with_the_same_weights(stateful):
    random = np.random.default_rng(0)
    np.savez("train.npz", x=random.random((103, 8), np.float32), y=random.integers(0, 3, 103))
    for name, killed_at in ("whole", None), ("cut", 19), ("cut", 30), ("cut", None):
        run = FORK.Process(target=train, args=(stateful, name, killed_at))
        run.start()
        run.join()
        assert run.exitcode == (-signal.SIGKILL if killed_at else 0)
    whole, cut = st.load_file("whole.final"), st.load_file("cut.final")
    assert whole["step"] == 39 and all(torch.equal(whole[key], cut[key]) for key in whole)


@pytest.mark.filterwarnings("ignore")
def test_lightning_resumes_in_an_epoch_and_at_its_end():
    lightning = pytest.importorskip("lightning")

    class Model(lightning.LightningModule):
        def training_step(self, batch, number):
            self.seen.append(batch.tolist())

        def configure_optimizers(self):
            return None

    def fit(checkpoint=None, callbacks=()):
        model = Model()
        model.seen = []
        quiet = dict(logger=False, enable_progress_bar=False, enable_model_summary=False)
        trainer = lightning.Trainer(max_epochs=3, callbacks=list(callbacks), **quiet)
        trainer.fit(model, make(40), ckpt_path=checkpoint)
        return model.seen

    saver = lightning.pytorch.callbacks.ModelCheckpoint
    savers = [
        saver("epochs", "{step}", save_top_k=-1),
        saver("steps", "{step}", save_top_k=-1, every_n_train_steps=1),
    ]
    expected = sum(epochs(3, batch_size=40), [])
    assert fit(callbacks=savers) == expected
    for folder, step in ("epochs", 3), ("steps", 4), ("steps", 6):
        assert fit(f"{folder}/step={step}.ckpt") == expected[step:], (folder, step)


@pytest.mark.filterwarnings("ignore")
def test_lightning_validates_and_predicts_with_a_loader():
    lightning = pytest.importorskip("lightning")
    seen = []

    class Model(lightning.LightningModule):
        def validation_step(self, batch, number):
            seen.append(batch.tolist())

        def predict_step(self, batch, number):
            return batch.tolist()

    trainer = lightning.Trainer(logger=False, enable_progress_bar=False)
    trainer.validate(Model(), make(40), verbose=False)
    assert [seen] == [trainer.predict(Model(), make(40))] == epochs(1, batch_size=40)


def test_dlpack_gives_types_that_numpy_lacks():
    rows = torch.arange(12).bfloat16().view(6, 2)
    st.save_file({"x": rows}, "rows.safetensors")
    [batch] = sluice.Loader("rows.safetensors", 6, rows=True)
    assert torch.equal(torch.from_dlpack(batch["x"]), rows)


@pytest.fixture
def allocations(monkeypatch):
    """Makes PyTorch give host memory for any, and lists what it was asked for."""
    asked, empty = [], torch.empty

    def allocate(*size, device, pin_memory, **options):
        asked.append((str(device), pin_memory, empty(*size, **options)))
        return asked[-1][2]

    monkeypatch.setattr(torch, "empty", allocate)
    return asked


def test_pinned_batches_come_from_pytorchs_allocator(allocations):
    batches = list(make(pin_memory=True))
    assert take(batches) == epochs(1)[0]
    assert [("cpu", True, batch.data_ptr()) for batch in batches] == [
        (device, pinned, tensor.data_ptr()) for device, pinned, tensor in allocations
    ]


@pytest.mark.parametrize("stream, consumer", [(None, "current"), (0, "default"), (4096, 4096)])
def test_device_batches_are_pytorchs_own(hip, allocations, monkeypatch, stream, consumer):
    """With no GPU, `torch.cuda` is a stand-in that notes its calls."""
    calls = []
    copier = types.SimpleNamespace(cuda_stream=0, synchronize=lambda: calls.append("synchronize"))
    monkeypatch.setattr(sluice._torch_loader, "_copy_stream", lambda device: copier)
    monkeypatch.setattr(torch.cuda, "stream", contextlib.nullcontext)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda device: "current")
    monkeypatch.setattr(torch.cuda, "default_stream", lambda device: "default")
    monkeypatch.setattr(torch.cuda, "ExternalStream", lambda handle, device: handle)
    monkeypatch.setattr(torch, "from_dlpack", lambda array: torch.from_numpy(hip.fetch(array)))
    monkeypatch.setattr(torch.Tensor, "record_stream", lambda _, stream: calls.append(stream))
    [batch] = make(103, device="cuda:0", stream=stream)
    [(device, _, tensor)] = allocations
    assert [batch.tolist()] == epochs(1, batch_size=103)[0]
    assert (device, tensor.data_ptr()) == ("cuda:0", batch.data_ptr())
    assert calls == ["synchronize", consumer]
