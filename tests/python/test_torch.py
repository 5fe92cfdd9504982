import collections
import copy
import json
import os
from pathlib import Path

import numpy as np
import pytest

torch = pytest.importorskip("torch")
safetensors = pytest.importorskip("safetensors.torch")

import sluice
import sluice.torch as st
from test_file import OnlyDLPack

TYPES = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64".split()
TYPES += "uint16 uint32 uint64 float8_e4m3fn float8_e5m2".split()
TENSORS = {
    **{name: torch.arange(24).reshape(2, 3, 4).to(getattr(torch, name)) for name in TYPES},
    "float4": torch.arange(6, dtype=torch.uint8).view(2, 3).view(torch.float4_e2m1fn_x2),
    "scalar": torch.tensor(1.5),
    "empty": torch.empty(0, 4, dtype=torch.bfloat16),
    "large": torch.randn(1000, 777),
}


def raw(tensor):
    dense = tensor.detach().resolve_conj().clone(memory_format=torch.contiguous_format)
    return dense.reshape(-1).view(torch.uint8).numpy().tobytes()


def assert_same(found, expected):
    assert type(found) is type(expected)
    if isinstance(expected, torch.Tensor):
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
        assert raw(found) == raw(expected)
    elif isinstance(expected, dict):
        assert found.keys() == expected.keys()
        for key in expected:
            assert_same(found[key], expected[key])
    elif isinstance(expected, (list, tuple)):
        assert len(found) == len(expected)
        for pair in zip(found, expected):
            assert_same(*pair)
    else:
        assert repr(found) == repr(expected)


def test_safetensors_reads_our_files_and_we_read_its():
    st.save_file(TENSORS, "ours", {"format": "pt"})
    assert_same(safetensors.load_file("ours"), TENSORS)
    safetensors.save_file(TENSORS, "theirs")
    assert_same(st.load_file("theirs", device="cpu"), TENSORS)
    assert_same(st.load_state_dict("theirs"), TENSORS)


def test_a_model_that_is_large_enough_for_direct_io_keeps_every_byte():
    model = {str(i): torch.randn(2**20 + i) for i in range(6)}
    st.save_file(model, "model")
    assert_same(st.load_file("model"), model)
    assert_same(safetensors.load_file("model"), model)


def test_loaded_tensors_are_ordinary_and_independent():
    st.save_file({"weight": torch.ones(3, 2), "bias": torch.zeros(3)}, "model")
    tensors = st.load_file("model")
    assert [each.untyped_storage().nbytes() for each in tensors.values()] in ([24, 12], [12, 24])
    layer = torch.nn.Linear(2, 3, device="meta")
    layer.load_state_dict(tensors, assign=True)
    layer(torch.ones(2)).sum().backward()
    torch.optim.SGD(layer.parameters(), lr=1).step()
    assert not tensors["weight"].any() and st.load_file("model")["weight"].all()
    safetensors.save_file(copy.deepcopy(tensors), "again")


def test_save_file_takes_views_and_parameters():
    base = torch.nn.Parameter(torch.randn(4, 6, dtype=torch.complex64))
    tensors = {"base": base.data, "t": base.T, "gaps": base[:, ::2], "conj": base.conj()}
    st.save_file(tensors, "model")
    assert_same(safetensors.load_file("model"), tensors)


def test_slices_and_npy_files():
    st.save_file(TENSORS, "model")
    part = st.load_file("model", select={"large": np.s_[:, 100:200], "bfloat16": 1})
    assert_same(part, {"large": TENSORS["large"][:, 100:200], "bfloat16": TENSORS["bfloat16"][1]})
    np.save("x.npy", TENSORS["large"].numpy().T)
    assert_same(st.load_file("x.npy")["x"], TENSORS["large"].T)
    for kind in "f2", "f8", "i4", "u2", "c8":
        np.save("x.npy", np.arange(5).astype(">" + kind))
        assert_same(st.load_file("x.npy")["x"], torch.from_numpy(np.arange(5).astype(kind)))
    np.save("x.npy", np.arange(5).astype(">f4"))
    assert_same(st.load_file("x.npy", dtype=torch.bfloat16)["x"], torch.arange(5).bfloat16())
    np.save("x.npy", np.zeros(2, "U4"))
    with pytest.raises(sluice.FormatError, match="x.npy.*U4, which PyTorch lacks"):
        st.load_file("x.npy")


@pytest.mark.parametrize("wrap", [lambda tensor: tensor, OnlyDLPack])
def test_the_generic_calls_take_tensors(wrap):
    source = torch.randn(6, 4).bfloat16()[2:]
    target = torch.zeros_like(source)
    with sluice.File("data", "w+") as file:
        assert file.write(wrap(source)) == file.pread(wrap(target)).get() == 32
        assert file.read(wrap(torch.empty(0))) == 0
        with pytest.raises(ValueError, match="not C-contiguous"):
            file.read(wrap(target.T))
    sluice.save("model", {"x": wrap(target)})
    assert_same(safetensors.load_file("model")["x"], source)


def training(seed):
    torch.manual_seed(seed)
    model = torch.nn.Sequential(
        torch.nn.Conv2d(2, 4, 2),
        torch.nn.BatchNorm2d(4),
        torch.nn.Linear(3, 3),
        torch.nn.Linear(3, 3),
    ).to(memory_format=torch.channels_last)
    model[3].weight = model[2].weight
    optimizer = torch.optim.AdamW(model.parameters())
    return model, optimizer, torch.optim.lr_scheduler.MultiStepLR(optimizer, [1, 3])


def train(model, optimizer, schedule):
    for _ in range(2):
        optimizer.zero_grad()
        model(torch.randn(5, 2, 4, 4)).square().sum().backward()
        optimizer.step()
        schedule.step()


def test_training_goes_on_during_a_save_and_resumes_bit_for_bit():
    first, second = training(0), training(1)
    train(*first)
    state = {"parts": [part.state_dict() for part in first], "rng": torch.get_rng_state()}
    saving = st.save_state_dict_async(state, "checkpoint")
    train(*first)
    saving.result()

    state = st.load_state_dict_async("checkpoint").result()
    assert state["parts"][0]._metadata == first[0].state_dict()._metadata
    for part, saved in zip(second, state["parts"]):
        part.load_state_dict(saved)
    torch.set_rng_state(state["rng"])
    train(*second)
    assert_same([part.state_dict() for part in second], [part.state_dict() for part in first])


def test_a_snapshot_is_taken_before_the_call_returns():
    weights = torch.ones(2**24)
    saving = st.save_state_dict_async({"w": weights}, "checkpoint", sync=False)
    weights[-1] = 0
    saving.result()
    assert st.load_state_dict("checkpoint")["w"].all()


SAVES = {
    "now": st.save_state_dict,
    "snapshot": lambda *args: st.save_state_dict_async(*args).result(),
    "in place": lambda *args: st.save_state_dict_async(*args, snapshot=False).result(),
}


@pytest.mark.parametrize("save", SAVES)
def test_plain_data_of_every_kind_comes_back(save):
    state = {
        "tensors": TENSORS,
        "wide": [torch.randn(3, dtype=torch.complex128), torch.empty(0, 2, dtype=torch.complex128)],
        "numbers": [None, True, 2**80, 0.1, -0.0, float("inf"), float("nan"), 1 + 2j],
        "text": ["", "\0\ud800é", b"\xff", bytearray(b"a")],
        "containers": ((), {3}, frozenset(), torch.Size([2]), collections.Counter({1: 2})),
        "defaults": [collections.defaultdict(list, a=[1]), collections.defaultdict(None, b=2)],
        "keys": {1: torch.ones(1), "1": torch.ones(2), (1, None): 3, "tensor": {"tuple": []}},
        "keys.1": torch.ones(3),
        "\0": torch.ones(4),
        "__metadata__": torch.nn.Parameter(torch.ones(5)),
        "torch": [torch.bfloat16, torch.device("cuda:1")],
        "numpy": [np.random.RandomState(0).get_state(), np.float64(2), np.eye(2).T, np.empty(0)],
    }
    SAVES[save](state, "checkpoint")
    loaded = st.load_state_dict("checkpoint")
    assert_same(loaded, state)
    assert [each.default_factory for each in loaded["defaults"]] == [list, None]
    assert list(loaded) == list(state) and loaded["__metadata__"].requires_grad
    assert_same(safetensors.load_file("checkpoint")["tensors.large"], TENSORS["large"])


def views():
    base, tied = torch.arange(48.0).view(6, 8), torch.arange(6).bfloat16()
    wide = torch.arange(12).to(torch.complex128).view(3, 4)
    return {
        "base": base[1:],
        "column": base[1:, 3],
        "bytes": base.view(torch.uint8)[5, 3:],
        "tied": [tied, tied.detach()],
        "transposed": torch.arange(15).view(3, 5).T,
        "conv": torch.arange(48.0).view(2, 3, 2, 4).to(memory_format=torch.channels_last),
        "expanded": torch.arange(3.0).expand(4, 3),
        "wide": [wide.T, wide[1]],
        "step": collections.OrderedDict(count=7, rate=torch.nn.Parameter(torch.tensor(0.5))),
    }


def assert_views_came_back(loaded):
    state = views()
    assert_same(loaded, state)
    for name in "transposed", "conv", "expanded", "column":
        assert loaded[name].stride() == state[name].stride()
    loaded["base"].zero_(), loaded["tied"][0].zero_(), loaded["wide"][0].zero_()
    assert not (loaded["column"].any() or loaded["bytes"].any() or loaded["tied"][1].any())
    assert not loaded["wide"][1].any()


@pytest.mark.parametrize("save", SAVES)
def test_views_keep_their_strides_and_what_they_share(save):
    SAVES[save](views(), "checkpoint")
    assert_views_came_back(st.load_state_dict("checkpoint"))


def test_a_state_of_the_first_version_loads():
    """The file is `views()`, as saved by commit 861cd01."""
    path = Path(__file__).parent / "data/state_dict_1.safetensors"
    assert json.loads(sluice.open(path).metadata["sluice.state_dict"])["version"] == 1
    assert_views_came_back(st.load_state_dict(path))


@pytest.mark.parametrize("save", SAVES)
def test_any_reader_finds_each_tensor_under_its_name_whatever_its_strides(save):
    state = {name: each for name, each in views().items() if isinstance(each, torch.Tensor)}
    state |= {name: each.T for name, each in TENSORS.items() if each.ndim == 2} | {
        name: each.permute(2, 0, 1) for name, each in TENSORS.items() if each.ndim == 3
    }
    SAVES[save](state, "checkpoint")
    assert_same(safetensors.load_file("checkpoint"), state)
    assert_same(st.load_file("checkpoint"), state)
    assert_same(st.load_state_dict("checkpoint"), state)


def test_tied_tensors_are_stored_once_and_gaps_not_at_all():
    tied, flat = torch.randn(100, 100), torch.randn(20_000)
    state = {"tied": [tied, tied.detach()], "ends": [flat[:2], flat[-2:]]}
    state["gaps"] = torch.randn(100, 100)[::50, ::50]
    st.save_state_dict(state, "checkpoint")
    assert os.path.getsize("checkpoint") < tied.nbytes + 8192
    loaded = st.load_state_dict("checkpoint")
    assert_same(loaded, state)
    assert loaded["gaps"].is_contiguous()


@pytest.mark.parametrize("save", SAVES)
def test_attributes_come_back(save):
    weight = torch.nn.Parameter(torch.ones(4, dtype=torch.int8), requires_grad=False)
    weight.scale, weight.scheme = torch.tensor([0.5]), {"bits": 8}
    weight.scale.axis = 0
    state = collections.OrderedDict(weight=weight, alias=weight.detach())
    state.note = "quantised"
    SAVES[save](state, "checkpoint")
    loaded = st.load_state_dict("checkpoint")
    assert_same(vars(loaded["weight"]), vars(weight))
    assert (loaded["weight"].scale.axis, loaded.note, vars(loaded["alias"])) == (0, "quantised", {})
    assert_same(safetensors.load_file("checkpoint")["weight.scale"], weight.scale)


@pytest.mark.parametrize("save", SAVES)
def test_a_zeroed_block_is_an_error_that_names_its_tensor(save, zero_block):
    state = {"model": {name: torch.ones(10_000) for name in ("first", "second", "third")}}
    SAVES[save](state, "checkpoint")
    zero_block("checkpoint", sluice.open("checkpoint")["model.second"].offset + 8192)
    for load in st.load_state_dict, st.load_file, lambda path: st.load_state_dict_async(path).get():
        with pytest.raises(sluice.FormatError, match="checkpoint.*'model.second'"):
            load("checkpoint")


def test_a_changed_digit_of_a_plain_value_is_an_error():
    st.save_state_dict({"weight": torch.ones(3), "step": 123456789012, "name": "é"}, "checkpoint")
    saved = Path("checkpoint").read_bytes()
    Path("checkpoint").write_bytes(saved.replace(b"123456789012", b"123456789013"))
    with pytest.raises(sluice.FormatError, match="checkpoint.*damaged"):
        st.load_state_dict("checkpoint")


def test_checksums_that_safetensors_copied_are_ignored_whatever_the_size_of_the_header():
    def save(note):
        st.save_state_dict({"x": torch.zeros(2), "note": note}, "ours", sync=False)
        return len(Path("ours").read_bytes()[8:4096].rstrip())

    room = 4096 - 8 - save("")
    for length in range(room - 10, room + 2):
        save("n" * length)
        assert_same(st.load_state_dict("ours")["x"], torch.zeros(2))
        metadata = safetensors.safe_open("ours", "pt").metadata()
        safetensors.save_file({"x": torch.ones(2)}, "edited", metadata)
        assert_same(st.load_state_dict("edited")["x"], torch.ones(2))
        Path("ours").write_bytes(Path("ours").read_bytes()[:-1] + b"\1")
        with pytest.raises(sluice.FormatError, match="checksum"):
            st.load_state_dict("ours")


def test_a_state_that_torch_saved_comes_back_with_its_nesting_and_its_plain_data():
    state = {"model": {"weight": torch.ones(2, 3).t()}, "moments": {0: [torch.ones(2)]}, "step": 7}
    torch.save(state, "checkpoint.pt")
    assert_same(st.load_state_dict("checkpoint.pt"), state)
    assert_same(st.load_state_dict_async("checkpoint.pt").result(), state)
    np.savez("arrays.npz", x=np.ones(2, np.float32))
    assert_same(st.load_state_dict("arrays.npz"), {"x": torch.ones(2)})
    torch.save({"x": torch.ones(1), "code": print}, "checkpoint.pt")
    with pytest.raises(sluice.FormatError, match="weights_only"):
        st.load_state_dict("checkpoint.pt")


def test_what_cannot_be_saved_is_named_by_its_place():
    loop = []
    loop.append(loop)
    hooked = torch.ones(1)
    hooked.loader = print
    for value, words in (
        (print, "not a tensor or plain data"),
        (torch.eye(2).to_sparse(), "sparse"),
        (torch.empty(2, device="meta"), "meta"),
        (loop, "contains itself"),
        (hooked, "loader.*not a tensor or plain data"),
        (torch.ones(1).as_subclass(type("Packed", (torch.Tensor,), {})), "Packed"),
        (collections.defaultdict(lambda: 1), "default"),
    ):
        with pytest.raises((TypeError, ValueError), match=f"'a.0.b.*{words}"):
            st.save_state_dict_async({"a": [{"b": value}]}, "checkpoint")
    with pytest.raises(FileNotFoundError, match="absent/checkpoint"):
        st.save_state_dict_async({}, "absent/checkpoint").result()
    assert not os.listdir()


@pytest.mark.parametrize(
    "state",
    [
        {"eval": "1"},
        {"dtype": "load"},
        {"tensor": {"name": "absent"}},
        {"tensor": {"name": "x", "view": ["float32", 1, [4], [1]]}},
        {"tensor": {"name": "x", "layout": [0, 16, 0, [2]]}},
        {"defaultdict": ["eval", [[], None]]},
        {"numpy": [{"name": "x"}, "|O", [2], False]},
    ],
    ids=json.dumps,
)
def test_a_damaged_description_is_an_error(state):
    text = json.dumps({"version": 2, "state": state})
    sluice.save("checkpoint", {"x": bytes(16)}, {"sluice.state_dict": text})
    with pytest.raises(sluice.FormatError, match="checkpoint: cannot rebuild"):
        st.load_state_dict("checkpoint")


@pytest.mark.parametrize("workers, start", [(0, None), (2, "fork"), (1, "spawn")])
def test_a_dataloader_gives_each_of_the_ranks_samples_once(workers, start):
    rows = torch.arange(200).bfloat16().view(100, 2)
    st.save_file({"x": rows}, "rows")
    options = dict(rows=True, shuffle=True, with_indices=True, rank=1, world_size=2)
    loader = st.Loader("rows", 8, **options)
    expected = torch.cat([indices for _, indices in loader])
    loader.set_epoch(0)
    batches = list(
        torch.utils.data.DataLoader(
            loader, batch_size=None, num_workers=workers, multiprocessing_context=start
        )
    )
    assert all(torch.equal(batch["x"], rows[indices]) for batch, indices in batches)
    assert sorted(torch.cat([indices for _, indices in batches])) == sorted(expected)
    assert len(expected) == 50


def test_forked_workers_use_a_file_that_their_parent_has_used():
    class Records(torch.utils.data.Dataset):
        file = sluice.File("records", "w+")
        file.pwrite(torch.arange(40)).get()

        def __len__(self):
            return 10

        def __getitem__(self, index):
            record = torch.empty(4, dtype=torch.int64)
            self.file.pread(record, file_offset=32 * index).get()
            return record + st.load_file("offset")["x"]

    st.save_file({"x": torch.tensor(1)}, "offset")
    batches = torch.utils.data.DataLoader(
        Records(), 3, num_workers=2, multiprocessing_context="fork"
    )
    assert torch.cat(list(batches)).flatten().tolist() == list(range(1, 41))
