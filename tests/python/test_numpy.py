import errno
import io
import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pytest

import sluice
from sluice.numpy import load_file, save_file

TYPES = "bool i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8".split()
CUBE = np.arange(4 * 5 * 6, dtype=np.int32).reshape(4, 5, 6)
ARRAYS = {
    **{name: CUBE.astype(name) for name in TYPES},
    "scalar": np.array(2.5),
    "empty": np.zeros((3, 0), np.float32),
    'odd "name"/é\n': np.arange(3, dtype=np.uint8),
    "large": np.arange(700_001, dtype=np.float64),
}
NPY_ONLY = {
    "fortran": np.asfortranarray(CUBE),
    "strided": CUBE[::2, :, ::-1],
    "big-endian": CUBE.astype(">i4"),
    "complex": CUBE.astype(complex),
    "text": np.array(["a", "bcd"]),
    "dates": np.array(["2020-01-01"], "M8[D]"),
    "records": np.array([(1.5, [2, 3])], [("x", "<f4"), ("y", ">i2", (2,))]),
}


def assert_same(found, expected):
    assert found.keys() == expected.keys()
    for name, array in expected.items():
        assert (found[name].dtype, found[name].shape) == (array.dtype, array.shape), name
        assert np.array_equal(found[name], array), name


@pytest.mark.parametrize("direct", [None, False, True])
def test_arrays_come_back_writable_and_aligned(direct):
    save_file(ARRAYS, Path("any.name"), {"note": "é\n"}, direct=direct)
    loaded = load_file("any.name", direct=direct)
    assert_same(loaded, ARRAYS)
    assert all(each.flags.writeable and each.flags.aligned for each in loaded.values())
    assert sluice.open("any.name").metadata == {"note": "é\n"}


def test_safetensors_reads_our_files_and_we_read_its():
    theirs = pytest.importorskip("safetensors.numpy")
    save_file(ARRAYS, "ours")
    assert_same(theirs.load_file("ours"), ARRAYS)
    theirs.save_file(ARRAYS, "theirs")
    assert_same(load_file("theirs"), ARRAYS)


@pytest.mark.parametrize("name", [*NPY_ONLY, "scalar", "empty", "large"])
def test_numpy_reads_our_npy_files_and_we_read_its(name):
    expected = {"x": {**ARRAYS, **NPY_ONLY}[name]}
    save_file(expected, "ours.NPY")
    assert_same({"x": np.load("ours.NPY")}, expected)
    np.save("x.npy", expected["x"])
    assert_same(load_file("x.npy"), expected)


def test_any_strides_and_byte_order_are_saved_by_value():
    arrays = {name: NPY_ONLY[name] for name in ("fortran", "strided", "big-endian")}
    save_file(arrays, "model")
    assert_same(load_file("model"), {name: each.astype("<i4") for name, each in arrays.items()})


def test_npz_files_shards_and_no_arrays_at_all():
    np.savez("both.npz", **NPY_ONLY)
    assert_same(load_file("both.npz"), NPY_ONLY)
    os.mkdir("model")
    shards = {"a": "1.safetensors", "b": "2.safetensors"}
    for name, shard in shards.items():
        save_file({name: CUBE}, f"model/{shard}")
    Path("model/model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))
    assert_same(load_file("model"), {"a": CUBE, "b": CUBE})
    save_file({}, "nothing")
    assert load_file("nothing") == {}


def npy_bytes(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_every_key_of_an_archive_has_the_name_and_array_that_numpy_gives_it():
    names = "obs/pos.npy goal/pos.npy ._x.npy bare a.b UP.NPY twice.npy twice.npy both both.npy .npy"
    with zipfile.ZipFile("a.npz", "w") as archive:
        for i, name in enumerate(names.split()):
            archive.writestr(name, npy_bytes(np.arange(i + 1)))
    with np.load("a.npz") as theirs:
        assert len(set(theirs)) == 9
        assert_same(load_file("a.npz"), dict(theirs))


def test_every_spelling_of_a_type_is_what_numpy_makes_of_it():
    letters = [order + letter for letter in "?bBhHiIlLqQpPefdgFDGc" for order in ("", "<", ">")]
    words = "int uint long ulonglong intc short byte float double half single complex longdouble"
    for descr in [*letters, *words.split(), "datetime64[s]", "<timedelta64[25ms]", "m8[D]"]:
        header = f"{{'descr': '{descr}', 'fortran_order': False, 'shape': (3,)}}\n".encode()
        Path("x.npy").write_bytes(b"\x93NUMPY\1\0%c\0" % len(header) + header + bytes(range(99)))
        ours, theirs = load_file("x.npy")["x"], np.load("x.npy")
        assert (ours.dtype, ours.tobytes()) == (theirs.dtype, theirs.tobytes()), descr


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    "index",
    [np.s_[1:3], np.s_[..., 2:], np.s_[-1], np.s_[:, 2, -4:99], np.s_[3:1], np.s_[1, 2, 3], ...],
    ids=str,
)
def test_an_index_selects_what_numpy_would(index, order):
    np.save("x.npy", CUBE.copy(order))
    assert_same(load_file("x.npy", select={"x": index}), {"x": CUBE[index]})


@pytest.mark.parametrize("index", [4, -5, True, np.s_[::2], np.s_[0, 0, 0, 0]], ids=str)
def test_a_bad_index_is_refused(index):
    np.save("x.npy", CUBE)
    with pytest.raises(IndexError, match="x: "):
        sluice.open("x.npy")["x"][index]


def test_listing_and_selecting_by_name():
    save_file(ARRAYS, "model")
    model = sluice.open("model")
    assert set(model) == set(ARRAYS) and "absent" not in model
    assert (model["f2"].dtype, model["f2"].shape, model["f2"].nbytes) == ("float16", (4, 5, 6), 240)
    assert list(load_file("model", select=["f4", "i1"])) == ["f4", "i1"]
    with pytest.raises(KeyError, match="absent"):
        load_file("model", select=["absent"])


def test_a_name_in_two_files_is_not_guessed():
    save_file({"x": CUBE}, "a")
    save_file({"x": CUBE}, "b")
    with pytest.raises(ValueError, match="both .*a and .*b have"):
        load_file(["a", "b"])


def test_a_buffer_must_match_its_array():
    np.savez("both.npz", c=CUBE, f=NPY_ONLY["fortran"])
    model, raw = sluice.open("both.npz"), bytearray(CUBE.nbytes)
    for wrong in CUBE.astype("f4"), CUBE.reshape(6, 5, 4).copy(), bytearray(7):
        with pytest.raises(ValueError, match=r"both.npz: 'c' is int32 \(4, 5, 6\)"):
            model.load_into({"c": wrong})
    with pytest.raises(ValueError, match="Fortran order"):
        model.load_into({"f": CUBE.copy()})
    model.load_into({"c": raw})
    assert raw == CUBE.tobytes()


def test_a_bad_file_is_named_with_its_cause():
    save_file(ARRAYS, "cut")
    os.truncate("cut", os.path.getsize("cut") - 1)
    np.savez_compressed("packed.npz", x=CUBE)
    np.save("objects.npy", np.array([None]))
    Path("text").write_text("this is no array file")
    for name, cause in (
        ("cut", "trunc|short|end"),
        ("packed.npz", "compress"),
        ("objects.npy", "pickle|object"),
        ("text", ""),
    ):
        with pytest.raises(sluice.FormatError, match=f"{name}.*({cause})"):
            load_file(name)
    with pytest.raises(FileNotFoundError, match="absent"):
        load_file("absent")


def test_a_file_that_shrinks_after_it_was_opened_fails_the_load():
    np.save("x.npy", CUBE)
    model = sluice.open("x.npy")
    os.truncate("x.npy", 200)
    with pytest.raises(OSError, match="x.npy"):
        model.load_into_async({"x": CUBE.copy()}).result()


@pytest.mark.parametrize(
    "arrays, metadata, words",
    [
        ({"x": [1]}, None, "'x': it is a list"),
        ({"x": np.array([None])}, None, "'x': .*Python objects"),
        ({"x": NPY_ONLY["text"]}, None, "'x': its type is <U3"),
        ({1: CUBE}, None, "name must be a str"),
        ({"a\0b": CUBE}, None, "null character"),
        ({"x": CUBE}, {"step": 1}, "'step' must be a str"),
        (CUBE, None, "expected a dict"),
    ],
)
def test_a_refused_save_names_the_cause_and_leaves_the_earlier_file(arrays, metadata, words):
    save_file({"earlier": CUBE}, "model")
    with pytest.raises((TypeError, ValueError), match=words):
        save_file(arrays, "model", metadata)
    assert os.listdir() == ["model"] and list(load_file("model")) == ["earlier"]


def test_a_save_that_runs_out_of_room_leaves_the_earlier_file(run_python):
    save_file({"earlier": CUBE}, "model")
    program = """
        import resource, sluice
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))
        print(sluice.save_async("model", {"x": bytes(2**22)}).exception())
    """
    sentence = run_python(program)
    assert f"[Errno {errno.EFBIG}]" in sentence and "model" in sentence
    assert os.listdir() == ["model"] and list(load_file("model")) == ["earlier"]
