import concurrent.futures
import os
import pickle
import random

import numpy as np
import pytest

import sluice
import sluice.numpy
from sluice import _read_ahead, _safe_open

S = np.s_
CUBE = np.arange(7 * 9 * 11, dtype=np.float32).reshape(7, 9, 11)
INDICES = [
    *(..., (), 3, -1, S[:], S[2:5], S[-3:], S[:-2], S[5:2], S[1:99], S[::2], S[1::3], S[::50]),
    *(S[..., 4], S[..., ::4], S[2, ..., -1], S[:, 1:8:3], S[1:6:2, -2, 3::5], S[1, 2, 3]),
    *(S[2:3, ::2], S[4:4, ::2], S[::2, 4:4, ::2], S[np.int64(2)], S[None, 2], S[[0, 2]]),
]
LAYERS = {
    f"layers.{layer}.{name}": np.full(size, layer, dtype)
    for layer in range(40)
    for name, size, dtype in (("bias", 8, "f4"), ("up", 8192, "f2"), ("down", 4096, "f4"))
}


def names(loads):
    return [array.name for load in loads for array in load]


@pytest.fixture
def layers():
    sluice.save("layers", LAYERS)
    with sluice.safe_open("layers", "np") as file:
        yield file


@pytest.mark.parametrize("piece, gap", [(2**20, 2**20), (1000, 2**20), (1000, 10)])
@pytest.mark.parametrize("framework", ["np", "pt"])
def test_a_slice_is_what_indexing_the_tensor_gives(framework, piece, gap, monkeypatch):
    if framework == "pt":
        pytest.importorskip("torch")
    monkeypatch.setattr(_safe_open, "_PIECE_BYTES", piece)
    monkeypatch.setattr(_safe_open, "_GAP_BYTES", gap)
    sluice.save("cube", {"cube": CUBE})
    np.save("cube.npy", np.asfortranarray(CUBE))
    for path in "cube", "cube.npy":
        with sluice.safe_open(path, framework) as file:
            cube = file.get_slice("cube")
        assert (cube.get_shape(), cube.get_dtype()) == ([7, 9, 11], "F32")
        for index in INDICES:
            assert np.array_equal(cube[index], CUBE[index]), index


def test_a_slice_reads_little_more_than_itself(loads):
    sluice.save("rows", {"rows": np.ones((8, 2**17), np.uint8)})
    rows = sluice.safe_open("rows", "np").get_slice("rows")
    assert rows[::4].nbytes == rows[2:4].nbytes == 2**18
    assert sum(array.nbytes for load in loads for array in load) == 2**19


@pytest.mark.parametrize("order", ["keys", "offset_keys", "layers", "weights", "late"])
def test_a_loop_is_read_ahead(order, layers, loads):
    wanted = {"layers": sorted(LAYERS, key=lambda name: (int(name.split(".")[1]), name))}
    wanted["weights"] = [name for name in layers.keys() if "bias" not in name]
    # Threads overtake one that is held up.
    late = sorted(enumerate(layers.keys()), key=lambda each: each[0] + 12 * (each[0] % 15 == 14))
    wanted["late"] = [name for _, name in late]
    wanted = wanted.get(order) or getattr(layers, order)()
    early = 0
    for name in wanted:
        early += name in names(loads)
        assert np.array_equal(layers.get_tensor(name), LAYERS[name])
    assert early > 0.8 * len(wanted) and len(loads) < len(wanted) / 2
    assert len(names(loads)) < 1.3 * len(LAYERS)


def test_reading_ahead_stays_within_its_budget(layers, loads, monkeypatch):
    monkeypatch.setattr(_read_ahead, "MAX_BYTES", 100_000)
    given = 0
    for name in layers.keys():
        given += layers.get_slice(name)[...].nbytes
        assert sum(LAYERS[each].nbytes for each in names(loads)) - given <= 100_000
    assert names(loads) == layers.keys()


def test_requests_in_no_order_read_little_else(layers, loads):
    layers.get_tensor("layers.0.bias")
    assert names(loads) == ["layers.0.bias"]
    for name in random.Random(0).choices(list(LAYERS), k=300):
        assert np.array_equal(layers.get_tensor(name), LAYERS[name])
    assert len(names(loads)) < 400


def test_threads_and_children_share_a_file_and_get_tensors_of_their_own(layers):
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        found = list(pool.map(layers.get_tensor, layers.keys() * 2))
    for name, array in zip(layers.keys() * 2, found):
        assert np.array_equal(array, LAYERS[name])
        array[:] = -1
    for name in layers.keys()[:20]:
        layers.get_tensor(name)
    if not (child := os.fork()):
        same = False
        try:
            same = all(np.array_equal(layers.get_tensor(k), LAYERS[k]) for k in layers.keys()[20:])
        finally:
            os._exit(not same)
    assert os.waitpid(child, 0)[1] == 0


def test_only_the_damaged_array_of_a_loop_fails(zero_block):
    np.savez("arrays.npz", **{f"{i:02}": np.ones(10_000) for i in range(30)})
    zero_block("arrays.npz", sluice.open("arrays.npz")["20"].offset + 8192)
    with sluice.safe_open("arrays.npz", "np") as file:
        for name in file.keys():
            if name == "20":
                with pytest.raises(sluice.SafetensorError, match="20"):
                    file.get_tensor(name)
            else:
                assert file.get_tensor(name).all()


def test_it_answers_as_safetensors_does():
    torch, theirs = pytest.importorskip("torch"), pytest.importorskip("safetensors")
    from test_torch import TENSORS, assert_same, st

    more = "float8_e4m3fnuz", "float8_e5m2fnuz", "float8_e8m0fnu"
    tensors = TENSORS | {name: torch.ones(2).to(getattr(torch, name)) for name in more}
    for metadata in None, {"format": "pt"}:
        st.save_file(tensors=tensors, filename="model", metadata=metadata)
        options = dict(filename="model", framework="pt", device="cpu", backend="mmap")
        with sluice.safe_open(**options) as ours, theirs.safe_open(**options) as expected:
            for call in "keys", "metadata", "get_tensors":
                assert_same(getattr(ours, call)(), getattr(expected, call)())
            filled = [name for name in ours.offset_keys() if name != "empty"]
            assert filled == [name for name in expected.offset_keys() if name != "empty"]
            for name in tensors:
                assert_same(ours.get_tensor(name=name), expected.get_tensor(name=name))
                for call in "get_shape", "get_dtype":
                    assert (
                        len({str(getattr(f.get_slice(name), call)()) for f in (ours, expected)})
                        == 1
                    )


FAILURES = """
    safe_open("absent", "pt")
    safe_open("junk", "pt")
    safe_open("model", "matlab")
    safe_open("model", "pt", "abacus")
    safe_open("model", "np", "cuda")
    safe_open("model", "pt", backend="tape")
    safe_open("model", "pt").get_tensor("absent")
    safe_open("model", "pt").get_slice("absent")
    safe_open("model", "np").get_tensor("half")
    safe_open("model", "pt").get_slice("x")[9]
    safe_open("model", "np").get_slice("x")[9]
    safe_open("model", "pt").get_slice("x")[0, 0]
    safe_open("model", "np").get_slice("x")[0, 0]
    safe_open("model", "pt").get_slice("x")[::-1]
    safe_open("model", "np").get_slice("x")[::-1]
    safe_open("model", "pt").get_slice("x")[1.5]
    (file := safe_open("model", "pt")).__exit__(None, None, None) or file.keys()
    pt.load_file("junk", backend="pread")
    pt.load_file("model", "abacus")
    pt.load_file("model", backend="tape")
    pt.load_model(torch.nn.Linear(1, 1), "model", backend="pread")
    pt.save_file({"x": torch.ones(1)}, "absent/model")
    pt.save_model(torch.nn.Linear(1, 1), "absent/model", force_contiguous=False)
    pt.save_file({"x": 1}, "out")
    pt.save_file([], "out")
    pt.save_file({"x": torch.eye(2).to_sparse()}, "out")
    pt.save_file({"x": torch.ones(1)}, "out", {"step": 1})
    numpy.load_file("junk", backend="pread")
    numpy.save_file({"x": np.ones(1)}, "absent/model")
    numpy.save_file({"x": np.array(["text"])}, "out")
"""


def test_what_catches_a_failure_of_safetensors_catches_ours():
    torch, theirs = pytest.importorskip("torch"), pytest.importorskip("safetensors")
    __import__("safetensors.torch"), __import__("safetensors.numpy"), __import__("sluice.torch")
    sluice.torch.save_file({"x": torch.ones(4), "half": torch.ones(1).bfloat16()}, "model")
    with open("junk", "wb") as junk:
        junk.write(b"x" * 20)

    def failure(package, line):
        names = dict(safe_open=package.safe_open, pt=package.torch, numpy=package.numpy)
        with pytest.raises(Exception) as caught:
            eval(line, names | dict(torch=torch, np=np))
        return caught.value

    for line in FAILURES.strip().splitlines():
        ours, kind = failure(sluice, line), type(failure(theirs, line))
        copy = pickle.loads(pickle.dumps(ours))
        assert isinstance(ours, kind) and isinstance(copy, kind) and str(copy) == str(ours), line
    assert failure(sluice, 'numpy.save_file({}, "absent/model")').errno == 2
