import collections
import os
import weakref

import numpy as np
import pytest

torch = pytest.importorskip("torch")
safetensors = pytest.importorskip("safetensors.torch")

import sluice
import sluice.torch as st
from ranks import on_ranks
from test_torch import TENSORS, assert_same

FLOATS = "float64 float32 float16 bfloat16 float8_e4m3fn float8_e4m3fnuz float8_e5m2".split()
FLOATS = [getattr(torch, name) for name in FLOATS + ["float8_e5m2fnuz"]]


def hard_numbers(dtype):
    """Every value of a narrow type. For a wide one, the ties of each narrower type and their
    neighbours, and random bits."""
    every = torch.arange(2**16, dtype=torch.int32)
    if dtype.itemsize <= 2:
        return every.to(torch.int16 if dtype.itemsize == 2 else torch.uint8).view(dtype)
    whole = torch.int32 if dtype.itemsize == 4 else torch.int64
    halves = every.short().view(torch.float16).float().view(torch.int32)
    singles = torch.cat([every << 16, every << 16 | 0x8000, halves, halves | 0x1000])
    bits = singles.view(torch.float32).to(dtype).view(whole)
    subnormal_ties = (torch.arange(4096.0, dtype=dtype) * 2.0**-25).view(whole)
    noise = torch.randint(256, (2**19,), dtype=torch.uint8, generator=torch.manual_seed(0))
    near = [each + step for each in (bits, subnormal_ties) for step in (-1, 0, 1)]
    return torch.cat([*near, noise.view(whole)]).view(dtype)


@pytest.mark.parametrize("source", FLOATS, ids=str)
def test_a_conversion_rounds_as_pytorch_does(source):
    numbers = hard_numbers(source)
    st.save_file({"x": numbers}, "model", sync=False)
    for dtype in FLOATS:
        found, expected = st.load_file("model", dtype=dtype)["x"], numbers.to(dtype)
        assert found.dtype == dtype
        found, expected = found.double(), expected.double()
        same = (found == expected) & (found.signbit() == expected.signbit())
        wrong = ~(same | found.isnan() & expected.isnan())
        assert not wrong.any(), (dtype, numbers.double()[wrong], found[wrong], expected[wrong])


def test_a_conversion_takes_slices_and_leaves_other_types():
    st.save_file(TENSORS, "model")
    expected = {
        name: each.half() if each.is_floating_point() and name != "float4" else each
        for name, each in TENSORS.items()
    }
    assert_same(st.load_file("model", dtype=torch.float16), expected)
    assert_same(dict(st.iter_tensors("model", dtype=torch.float16)), expected)
    part = st.load_file("model", dtype=torch.float16, select={"large": np.s_[5:, 100:200]})
    assert_same(part["large"], expected["large"][5:, 100:200])
    with pytest.raises(TypeError, match="floating-point"):
        st.iter_tensors("model", dtype=torch.int8)


@pytest.mark.parametrize("max_bytes", [0, 50_000, 2**30])
def test_iter_tensors_reads_ahead_within_its_limit_and_keeps_nothing(max_bytes, loads):
    model = {f"{i}": torch.randn(30_000 if i == 20 else 1000 + i) for i in range(50)}
    st.save_file(model, "model")
    given, most_ahead, seen = 0, 0, []
    for name, tensor in st.iter_tensors("model", max_bytes=max_bytes):
        assert_same(tensor, model[name])
        given += tensor.nbytes
        most_ahead = max(most_ahead, sum(each.nbytes for load in loads for each in load) - given)
        seen.append(name)
        alive = weakref.ref(tensor)
        del tensor
        assert alive() is None
    assert seen == list(sluice.open("model"))
    assert min(max_bytes, given) / 2 <= most_ahead <= max_bytes


def test_a_model_streams_through_little_memory():
    def peak():
        return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) >> 10

    def stream(rank):
        with open("/proc/self/clear_refs", "w") as file:
            file.write("5")
        before = peak()
        total = sum(int(each[-1]) for _, each in st.iter_tensors("model", max_bytes=2**23))
        return total, peak() - before

    sluice.save("model", dict.fromkeys(map(str, range(128)), np.ones(2**20, np.uint8)), sync=False)
    [(total, mebibytes)] = on_ranks(1, stream)
    assert total == 128 and mebibytes < 64


def network(seed):
    torch.manual_seed(seed)
    layers = dict(embed=torch.nn.Embedding(6, 4), conv=torch.nn.Conv2d(2, 4, 2))
    model = torch.nn.ModuleDict(
        layers | dict(norm=torch.nn.BatchNorm1d(4), head=torch.nn.Linear(4, 6))
    )
    model.head.weight = model.embed.weight
    model.register_buffer("row", model.embed.weight.detach()[1])
    model.norm.num_batches_tracked += seed
    return model


def test_tied_weights_are_saved_once_and_either_package_loads_them():
    st.save_model(network(1), "ours", {"format": "pt"})
    safetensors.save_model(network(1), "theirs", {"format": "pt"})
    assert_same(st.load_file("ours"), st.load_file("theirs"))
    assert sluice.open("ours").metadata == sluice.open("theirs").metadata
    st.save_file(network(1).state_dict(), "twice")
    for load, path in (
        (safetensors.load_model, "ours"),
        (st.load_model, "theirs"),
        (st.load_model, "twice"),
    ):
        assert load(model := network(2), path) == (set(), [])
        assert_same(model.state_dict(), network(1).state_dict())


def test_load_model_reads_into_the_weights_whatever_their_type_and_strides(monkeypatch):
    st.save_model(network(1), "model")
    model = network(2).to(torch.float64).to(memory_format=torch.channels_last)
    made, allocate = [], sluice._tensors.allocate_tensors
    recording = lambda arrays, device: made.extend(arrays) or allocate(arrays, device)
    monkeypatch.setattr(sluice._tensors, "allocate_tensors", recording)
    del model.row
    st.load_model(model, "model")
    expected = network(1).double()
    del expected.row
    assert_same(model.state_dict(), expected.state_dict())
    assert [array.name for array in made] == ["conv.weight"]


def test_load_model_runs_a_models_hooks_on_the_files_values():
    def swap(module, state, *others):
        state["0.bias"], state["1.bias"] = state["1.bias"], state["0.bias"]

    saved, model = (torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Linear(2, 2)) for _ in "ab")
    st.save_model(saved, "model")
    model.register_load_state_dict_pre_hook(swap)
    st.load_model(model, "model")
    assert_same([model[0].bias, model[1].bias], [saved[1].bias, saved[0].bias])


def test_load_model_names_what_does_not_fit():
    state = network(1).state_dict() | {"extra": torch.ones(1), "head.weight": torch.ones(6, 4)}
    del state["conv.bias"]
    st.save_file(state, "model")
    missing, unexpected = st.load_model(network(2), "model", strict=False)
    assert (missing, unexpected) == ({"conv.bias"}, ["extra", "head.weight"])
    with pytest.raises(RuntimeError, match="Missing.*conv.bias.*Unexpected.*extra"):
        st.load_model(network(2), "model")
    st.save_file(state | {"conv.bias": torch.ones(5)}, "model")
    with pytest.raises(RuntimeError, match="size mismatch for conv.bias"):
        st.load_model(network(2), "model", strict=False)


def test_the_ranks_of_a_group_read_each_byte_once(loads):
    model = TENSORS | {name: torch.randn(600, 300) for name in ("rows", "columns", "halo")}
    st.save_file(model, "model.safetensors")
    np.save("fortran.npy", model["rows"].numpy().T)
    model["fortran"] = model["rows"].T
    files = ["model.safetensors", "fortran.npy"]

    def work(rank):
        world = torch.distributed.group.WORLD
        third = slice(100 * rank, 100 * rank + 100)
        select = {name: ... for name in TENSORS if name != "large"}
        select |= {"rows": np.s_[200 * rank : 200 * rank + 200], "columns": np.s_[:, third]}
        select |= {"halo": np.s_[150 * rank : 150 * rank + 300], "fortran": third, "int8": rank % 2}
        select |= {"large": ...} if rank else {}
        expected = {name: model[name][index] for name, index in select.items()}
        found = st.load_file(files, select=select, group=world)
        assert_same(found, expected)
        assert list(found) == list(select)
        read = collections.Counter()
        for array in sum(loads, []):
            read[array.name] += array.nbytes

        assert_same(
            dict(st.iter_tensors(files, select=select, max_bytes=10**5, group=world)), expected
        )
        pair = torch.distributed.new_group([1, 2])
        if rank:
            found = st.load_file(files, dtype=torch.bfloat16, select=["rows", "halo"], group=pair)
            assert_same(found, {name: model[name].bfloat16() for name in ("rows", "halo")})

        # One rank's failure, in opening or in reading, is everyone's.
        with pytest.raises(OSError, match="absent"):
            st.load_file("absent" if rank == 1 else files, group=world)
        with pytest.raises(ValueError, match="other files or dtypes"):
            st.load_file(files, dtype=torch.float16 if rank else None, group=world)
        with pytest.raises(sluice.Error, match="'x'"):
            st.load_file("damaged", group=world)
        return read

    st.save_state_dict({"x": torch.ones(9)}, "damaged")
    os.truncate("damaged", os.path.getsize("damaged") - 4)
    with open("damaged", "ab") as file:
        file.write(bytes(4))
    reads = on_ranks(3, work)
    assert sum(reads, collections.Counter()) == {k: v.nbytes for k, v in model.items() if v.nbytes}
    assert max(read["columns"] for read in reads) == model["columns"].nbytes / 3


@pytest.mark.parametrize("kind", ["safetensors", "bin"])
def test_from_pretrained_reads_a_hub_cache_through_sluice(kind, loads):
    transformers = pytest.importorskip("transformers")
    sizes = dict(hidden_size=16, intermediate_size=32, num_attention_heads=2, vocab_size=50)
    config = transformers.LlamaConfig(num_hidden_layers=12, tie_word_embeddings=True, **sizes)
    model = transformers.LlamaForCausalLM(config).eval()
    repository, revision = "cache/models--team--tiny", "a" * 40
    snapshot = f"{repository}/snapshots/{revision}"
    if kind == "bin":
        config.save_pretrained(snapshot)
        torch.save(model.state_dict(), f"{snapshot}/pytorch_model.bin")
    else:
        model.save_pretrained(snapshot, max_shard_size=50_000)
    os.mkdir(f"{repository}/blobs"), os.mkdir(f"{repository}/refs")
    with open(f"{repository}/refs/main", "w") as file:
        file.write(revision)
    for number, name in enumerate(os.listdir(snapshot)):
        os.rename(f"{snapshot}/{name}", f"{repository}/blobs/{number:064x}")
        os.symlink(f"../../blobs/{number:064x}", f"{snapshot}/{name}")

    def load():
        options = dict(cache_dir="cache", local_files_only=True, use_safetensors=kind != "bin")
        return transformers.AutoModelForCausalLM.from_pretrained("team/tiny", **options)

    with sluice.patch_transformers():
        loaded = load()
    tokens = torch.arange(20).view(2, 10)
    assert torch.equal(loaded(tokens).logits, model(tokens).logits)
    assert sum(each.nbytes for each in sum(loads, [])) >= sum(p.nbytes for p in model.parameters())
    loads.clear()
    assert load() and not loads
