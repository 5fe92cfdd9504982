"""The files of torch.save, as PyTorch writes and reads them."""

import argparse
import collections
import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pytest

import sluice

torch = pytest.importorskip("torch")
from sluice.torch import load_file  # noqa: E402

CUBE = torch.arange(4 * 5 * 6 * 7, dtype=torch.float32).reshape(4, 5, 6, 7)
VIEWS = {
    "whole": CUBE,
    "tied": CUBE,
    "offset": CUBE[2],
    "element": CUBE[1, 2, 3, 4],
    "empty": CUBE[4:],
    "transposed": CUBE[1, 1].T,
    "columns": CUBE[:, 1:3],
    "steps": CUBE[::2, :, 1::3, ::2],
    "permuted": CUBE.permute(2, 0, 3, 1),
    "channels_last": CUBE.contiguous(memory_format=torch.channels_last),
    "diagonal": CUBE.diagonal(dim1=1, dim2=3),
    "expanded": CUBE[:, :1, 0, :].expand(2, 4, 3, 7),
    "windows": CUBE[0].unfold(2, 3, 2).unfold(1, 2, 1),
    "large": torch.arange(600_000.0).reshape(3, 400, 500).permute(1, 0, 2)[:, :, 1:].mT,
}


def assert_same(found, expected):
    assert list(found) == list(expected)
    for name, tensor in expected.items():
        assert (found[name].dtype, found[name].shape) == (tensor.dtype, tensor.shape), name
        ours, theirs = (each.detach().reshape(-1).contiguous() for each in (found[name], tensor))
        assert torch.equal(ours.view(torch.uint8), theirs.view(torch.uint8)), name


def rewrite(path, change=lambda name, data: data, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as archive:
        members = {name: change(name, archive.read(name)) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", compression, compresslevel=1) as archive:
        for name, data in members.items():
            if data is not None:
                archive.writestr(name, data)


def test_every_dtype_loads_under_any_pickle_protocol():
    names = """bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32
        float64 complex64 complex128 float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz
        float8_e8m0fnu float4_e2m1fn_x2""".split()
    data = (torch.arange(96, dtype=torch.uint8) % 2).reshape(3, 32)
    tensors = {n: data.clone().view(getattr(torch, n))[1:] for n in names if hasattr(torch, n)}
    for protocol in range(2, 6):
        torch.save(tensors, "any name", pickle_protocol=protocol)
        assert_same(load_file("any name"), tensors)


@pytest.mark.parametrize("compressed", [False, True])
def test_views_of_shared_storages_arrive_whole_sliced_and_converted(compressed):
    torch.save(VIEWS, "a.pt")
    if compressed:
        rewrite("a.pt", compression=zipfile.ZIP_DEFLATED)
    assert_same(load_file("a.pt"), VIEWS)
    select = {name: np.s_[1:, ..., 1:3] for name, view in VIEWS.items() if view.ndim > 1}
    assert_same(load_file("a.pt", select=select), {n: VIEWS[n][i] for n, i in select.items()})
    halves = {name: view.to(torch.bfloat16) for name, view in VIEWS.items()}
    assert_same(load_file("a.pt", dtype=torch.bfloat16), halves)


def test_views_reach_a_device_in_the_order_of_a_stream(hip):
    views = {name: VIEWS[name] for name in ("columns", "permuted", "expanded", "windows")}
    torch.save(views, "a.pt")
    stream = hip.Stream()
    arrays = {name: hip.InterfaceArray(np.zeros(view.shape, "f4")) for name, view in views.items()}
    copy = hip.InterfaceArray(np.zeros(views["permuted"].shape, "f4"))
    stream.fill(arrays["permuted"], 0xFF)
    future = sluice.open("a.pt").load_into_async(arrays, stream)
    stream.copy(copy, arrays["permuted"])
    future.result()
    stream.synchronize()
    assert_same({name: torch.from_numpy(each.get()) for name, each in arrays.items()}, views)
    assert np.array_equal(copy.get(), views["permuted"])


def test_nested_keys_are_joined_and_plain_values_are_metadata():
    layer = torch.nn.Linear(2, 3)
    scaled = torch.ones(2)
    scaled.scale = torch.tensor(0.5)
    layer.bias.note = "an attribute"
    state = {
        "model": layer.state_dict(),
        "parameters": list(layer.parameters()),
        "state": {0: {"step": scaled}},
        "groups": [{"lr": 1e-3, "betas": (0.9, 1 / 3), "best": float("-inf"), "on": True}],
        "numbers": [-1, 300, -(2**40), None],
        "long": -(2**70),
        "é": "a\0b",
        "objects": [torch.Size([2]), torch.float16, {7}, b"ab", collections.Counter("zz")],
    }
    torch.save(state, "a.pth")
    assert_same(
        load_file("a.pth"),
        {
            "model.weight": layer.weight,
            "model.bias": layer.bias,
            "parameters.0": layer.weight,
            "parameters.1": layer.bias,
            "state.0.step": scaled,
            "state.0.step.scale": scaled.scale,
        },
    )
    assert sluice.open("a.pth").metadata == {
        "parameters.1.note": "an attribute",
        "groups.0.lr": "0.001",
        "groups.0.betas": json.dumps([0.9, 1 / 3]),
        "groups.0.best": "-inf",
        "groups.0.on": "true",
        "numbers": json.dumps(state["numbers"]),
        "long": hex(state["long"]),
        "é": "a\0b",
        "objects.0": "[2]",
        "objects.1": "torch.float16",
        "objects.2": "[7]",
        "objects.3": "ab",
        "objects.4.z": "2",
        "format": "pt",
    }
    torch.save(CUBE, "lone.pt")
    assert_same(load_file("lone.pt"), {"lone": CUBE})


def test_a_directory_gives_its_model_and_none_of_the_trainers_files():
    os.mkdir("model")
    torch.save({"a": CUBE}, "model/weights.PT")
    assert_same(load_file("model"), {"a": CUBE})
    torch.save(argparse.Namespace(), "model/training_args.bin")
    homes = {name: f"pytorch_model-0000{i + 1}-of-00002.bin" for i, name in enumerate("xy")}
    torch.save({"x": CUBE}, f"model/{homes['x']}")
    with pytest.raises(FileNotFoundError, match=f"{homes['y']}: this shard is missing"):
        load_file("model")
    torch.save({"y": CUBE[0]}, f"model/{homes['y']}")
    assert_same(load_file("model"), {"x": CUBE, "y": CUBE[0]})

    index = Path("model/pytorch_model.bin.index.json")
    index.write_text(json.dumps({"weight_map": homes}))
    torch.save({"x": CUBE}, "model/pytorch_model-00001-of-00001.bin")
    assert_same(load_file("model"), {"x": CUBE, "y": CUBE[0]})
    torch.save({"x": CUBE}, "model/pytorch_model.bin")
    with pytest.raises(ValueError, match=f"model/pytorch_model.bin and {index}"):
        load_file("model")
    assert_same(load_file(index), {"x": CUBE, "y": CUBE[0]})


class MakesADirectory:
    def __reduce__(self):
        return os.mkdir, ("made",)


def holding_itself():
    value = [CUBE]
    value.append(value)
    return value


def doubling():
    value = [0]
    for _ in range(50):
        value = [value, value]
    return value


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "make, cause",
    [
        (MakesADirectory, "posix.mkdir, which PyTorch's weights_only rules do not allow"),
        (lambda: torch.nn.Linear(1, 1), "torch.nn.modules.linear.Linear"),
        (lambda: np.ones(1), "pickled numpy"),
        (lambda: CUBE.to_sparse(), "'x': it is made by _rebuild_sparse_tensor"),
        (lambda: CUBE.to("meta"), "'x': it is made by _rebuild_meta"),
        (lambda: CUBE.to(torch.complex32), "'x': the library has no type for complex32"),
        (lambda: CUBE.to(torch.complex64).conj(), "'x': it is a lazy conjugate"),
        (lambda: {"a.b": CUBE, "a": {"b": CUBE}}, "'x.a.b': two tensors have this name"),
        (lambda: torch.ones(1).expand(2**20 + 1), "'x': it repeats its elements"),
        (holding_itself, "holds itself"),
        (doubling, "repeats its parts too often"),
    ],
)
def test_what_is_no_plain_tensor_is_refused_by_name_and_nothing_runs(make, cause):
    torch.save({"x": make()}, "a.pt")
    with pytest.raises(OSError, match=f"a.pt: .*{cause}"):
        load_file("a.pt")
    assert os.listdir() == ["a.pt"]


def test_damage_is_found_by_checksums_where_there_are_any():
    def flip(bytes_):
        content = Path("a.pt").read_bytes()
        Path("a.pt").write_bytes(content.replace(bytes_, bytes([bytes_[0] ^ 1]) + bytes_[1:]))

    state = {"weight": torch.tensor(list(b"its data"), dtype=torch.uint8)}
    for place, cause in (b"its data", "array 'weight': damaged"), (b"weight", "pickle: damaged"):
        torch.save(state, "a.pt")
        flip(place)
        with pytest.raises(sluice.FormatError, match=cause):
            load_file("a.pt")
    torch.serialization.set_crc32_options(False)
    try:
        torch.save(state, "a.pt")
    finally:
        torch.serialization.set_crc32_options(True)
    assert_same(load_file("a.pt"), state)


@pytest.mark.parametrize(
    "member, change, cause",
    [
        ("data/0", lambda data: None, "'x': the archive lacks its storage, data/0"),
        ("data/0", lambda data: data[:-4], "has 24 bytes for 7 elements"),
        ("data.pkl", lambda data: data.replace(b"QK\0", b"QK\1"), "reaches past the end"),
        ("data.pkl", lambda data: data[:-1], "ends too soon"),
        ("byteorder", lambda data: b"big", "not little-endian"),
    ],
)
def test_an_archive_that_is_not_whole_is_refused(member, change, cause):
    torch.save({"x": torch.ones(7)}, "a.pt")
    rewrite("a.pt", lambda name, data: change(data) if name == f"a/{member}" else data)
    with pytest.raises(sluice.FormatError, match=f"a.pt: .*{cause}"):
        load_file("a.pt")


@pytest.mark.filterwarnings("ignore")
def test_pytorchs_other_formats_are_named():
    torch.save({"x": CUBE}, "old.pt", _use_new_zipfile_serialization=False)
    torch.jit.save(torch.jit.trace(torch.nn.Identity(), CUBE), "script.pt")
    for name, cause in ("old.pt", "before 1.6"), ("script.pt", "TorchScript"):
        with pytest.raises(sluice.FormatError, match=cause):
            load_file(name)
