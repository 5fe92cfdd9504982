import errno
import io
import json
import os
import struct
import zipfile
import zlib
from pathlib import Path
from unittest import mock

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


@pytest.mark.parametrize("zip64", [False, True])
@pytest.mark.parametrize("direct", [None, True])
def test_a_compressed_archive_loads_whole_and_in_slices(zip64, direct):
    long_header = np.zeros(2, [(f"field{i}", "u1") for i in range(400)])
    arrays = {**ARRAYS, **NPY_ONLY, "long header": long_header}
    with mock.patch("zipfile.ZIP64_LIMIT", 10 if zip64 else zipfile.ZIP64_LIMIT):
        np.savez_compressed("a.npz", **arrays)
    assert (b"PK\6\6" in Path("a.npz").read_bytes()[-200:]) == zip64
    assert_same(load_file("a.npz", direct=direct), arrays)
    select = {"large": np.s_[300_000:600_001], "fortran": np.s_[1:3, :, 2], "i2": np.s_[:, 1]}
    expected = {name: arrays[name][index] for name, index in select.items()}
    assert_same(load_file("a.npz", select=select, direct=direct), expected)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_no_flipped_bit_in_a_member_gives_wrong_numbers(save):
    arrays = {"x": np.arange(9, dtype="i2")}
    save("a.npz", **arrays)
    good, refused = Path("a.npz").read_bytes(), 0
    end = good.index(b"PK\1\2")
    bits = range(8 * (end - zipfile.ZipFile("a.npz").getinfo("x.npy").compress_size), 8 * end)
    with open("a.npz", "r+b", buffering=0) as file:
        for at, bit in (divmod(each, 8) for each in bits):
            os.pwrite(file.fileno(), good[:at] + bytes([good[at] ^ 1 << bit]), 0)
            try:
                assert_same(load_file("a.npz"), arrays)
            except OSError as error:
                assert "a.npz: " in str(error)
                refused += 1
    assert refused > 0.9 * len(bits)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_flipped_bit_in_a_large_member_names_it_and_spares_the_others(save):
    save("a.npz", before=CUBE, x=np.arange(300_000), after=CUBE)
    content = bytearray(Path("a.npz").read_bytes())
    content[len(content) // 2] ^= 4
    Path("a.npz").write_bytes(content)
    with pytest.raises(sluice.FormatError, match="a.npz: array 'x': damaged"):
        load_file("a.npz")
    assert_same(load_file("a.npz", select=["before", "after"]), {"before": CUBE, "after": CUBE})


def test_checksums_in_a_header_are_checked_unless_another_writer_copied_them():
    def write(data, start):
        sums = f"{start:016x}:{zlib.crc32(b'cd'):08x}{zlib.crc32(b'ab'):08x}"
        header = {
            "y": {"dtype": "U8", "shape": [2], "data_offsets": [2, 4]},
            "__metadata__": {"sluice.crc32": sums, "note": "kept"},
            "x": {"dtype": "U8", "shape": [2], "data_offsets": [0, 2]},
        }
        Path("model").write_bytes(b"\0\2" + bytes(6) + json.dumps(header).encode().ljust(512) + data)

    write(b"abcd", 520)
    assert sluice.open("model").metadata == {"note": "kept"}
    assert bytes(load_file("model")["y"]) == b"cd"
    write(b"abcx", 520)
    with pytest.raises(sluice.FormatError, match="model: array 'y': damaged"):
        load_file("model")
    write(b"abcx", 4096)
    assert bytes(load_file("model")["y"]) == b"cx"


def test_a_header_with_nuls_and_repeated_keys_gives_what_safetensors_gives():
    header = rb"""{"__metadata__": {"a": "1", "a": "2", "k\u0000": "\u0000\u0010\\u0000", "k": ""},
        "x": {"dtype": "U8", "shape": [1], "data_offsets": [0, 1]},
        "x": {"dtype": "I8", "shape": [1], "data_offsets": [0, 1]}}"""
    Path("model").write_bytes(struct.pack("<Q", len(header)) + header + b"\xff")
    expected = {"a": "2", "k\0": "\0\x10\\u0000", "k": ""}
    assert sluice.open("model").metadata == expected
    assert_same(load_file("model"), {"x": np.array([-1], "i1")})
    with pytest.importorskip("safetensors").safe_open("model", "np") as theirs:
        assert (theirs.metadata(), theirs.get_tensor("x").tolist()) == (expected, [-1])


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
    np.save("objects.npy", np.array([None]))
    Path("text").write_text("this is no array file")
    for name, cause in (
        ("cut", "trunc|short|end"),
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
