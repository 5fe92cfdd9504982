"""Files as bytes, tar shards, TFRecord files and tokens."""

import gzip
import io
import os
import struct
import subprocess
import tarfile
import zlib
from pathlib import Path

import numpy as np
import pytest

import sluice
from sluice.numpy import Loader


def write(name, data=None):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(name.encode() if data is None else data)


def write_tar(path, members, format=tarfile.PAX_FORMAT):
    with tarfile.open(path, "w", format=format) as archive:
        for name, data in members:
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc ^ 0xFFFFFFFF


def tfrecord(records):
    def sealed(data):
        crc = crc32c(data)
        return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)

    return b"".join(sealed(struct.pack("<Q", len(each))) + sealed(each) for each in records)


def samples(batches):
    return [
        {name: value for name, value in zip(batch, values) if value is not None}
        for batch in batches
        for values in zip(*batch.values())
    ]


def test_files_come_as_bytes_with_the_labels_of_their_folders():
    labels = {"cat/a.jpg": 1, "cat-big/b.JPG": 2, "dog/deep/c.Jpg": 3, "dog/empty.jpg": 3}
    strays = ["README", "Ant/notes.txt", "cat/._a.jpg", ".ipynb_checkpoints/a.jpg"]
    for name in [*labels, *strays]:
        write(f"pets/{name}", b"" if "empty" in name else None)
    write("pets/cat/large.jpg", bytes(range(256)) * 3000)
    labels["cat/large.jpg"] = 1
    loader = Loader("pets/", 2, pattern="*.jpg", shuffle=True, with_indices=True)
    assert loader.classes == ["Ant", "cat", "cat-big", "dog"]
    assert loader.paths == sorted(f"pets/{name}" for name in labels)
    found = {
        loader.paths[index]: (data, label)
        for batch, indices in loader
        for data, label, index in zip(batch["data"], batch["label"], indices)
    }
    assert found == {f"pets/{k}": (Path("pets", k).read_bytes(), v) for k, v in labels.items()}


def test_files_outside_class_folders_have_no_labels():
    for name in "flat/a.png", "flat/b.jpg", "flat/.DS_Store", "flat/logs/c.txt":
        write(name)
    expected = [{"data": [b"flat/a.png", b"flat/b.jpg"]}]
    assert list(Loader("flat", 2, pattern=["*.jpg", "*.png"])) == expected
    with pytest.raises(ValueError, match="flat/a.png: lies in no class folder"):
        Loader("flat", pattern="*")
    assert len(Loader("flat", pattern="*", labels=False)) == 3
    with pytest.raises(FileNotFoundError, match="give a pattern"):
        Loader("flat")
    with pytest.raises(FileNotFoundError, match=r"no file named like \*.gif"):
        Loader("flat", pattern="*.gif")


LONG = "a-long-folder.d/" * 7 + "é"
MEMBERS = [
    ("./0.jpg", b"first" * 200),
    ("./0.CLS", b"7"),
    ("README", b"no extension"),
    ("__meta__/info.json", b"{}"),
    (f"{LONG}.seg.png", bytes(512)),
    (f"{LONG}.cls", b""),
    ("./0.jpg", b"the key again"),
]
SAMPLES = [
    {"__key__": "./0", "jpg": b"first" * 200, "cls": b"7"},
    {"__key__": LONG, "seg.png": bytes(512), "cls": b""},
    {"__key__": "./0", "jpg": b"the key again"},
]


@pytest.mark.parametrize("format", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_tar_members_are_grouped_by_their_keys(format):
    write_tar("a.tar", MEMBERS, format)
    write_tar("b.TAR", [("1.txt", b"other fields")], format)
    write_tar("empty.tar", [], format)
    assert samples(Loader(".", 2)) == [*SAMPLES, {"__key__": "1", "txt": b"other fields"}]


def test_webdataset_finds_the_same_samples():
    webdataset = pytest.importorskip("webdataset")
    write_tar("a.tar", MEMBERS)
    with webdataset.TarWriter("b.tar") as writer:
        for i in range(5):
            writer.write({"__key__": f"x/{i}", "cls": i, "json": {"i": i}})
    theirs = list(webdataset.WebDataset(["a.tar", "b.tar"], shardshuffle=False))
    for sample in theirs:
        del sample["__url__"], sample["__local_path__"]
    assert samples(Loader(["a.tar", "b.tar"], 3)) == theirs


@pytest.mark.parametrize("format", ["gnu", "pax", "ustar", "v7"])
def test_the_tar_command_makes_shards_too(format):
    for name in "d/0.jpg", "d/._0.jpg", "d/0.cls", "d/1.jpg":
        write(name)
    os.symlink("0.jpg", "d/2.jpg")
    subprocess.run(["tar", "cf", "shard", f"--format={format}", "--sort=name", "d"], check=True)
    assert samples(Loader("shard", 5, format="tar")) == [
        {"__key__": "d/0", "cls": b"d/0.cls", "jpg": b"d/0.jpg"},
        {"__key__": "d/1", "jpg": b"d/1.jpg"},
    ]


def test_bytes_reach_a_device(hip):
    write_tar("a.tar", MEMBERS)
    [batch] = sluice.Loader("a.tar", 3, device=0)
    assert [each and hip.fetch(each).tobytes() for each in batch["jpg"]] == [
        sample.get("jpg") for sample in SAMPLES
    ]


@pytest.mark.parametrize(
    "spoil, words",
    [
        (lambda tar: tar[:2000], "truncated: the file ends at byte 2000, inside '1.jpg'"),
        (lambda tar: tar[:1024], "truncated: the file ends at byte 1024, with no end"),
        (lambda tar: tar[:1030] + b"?" + tar[1031:], "header at byte 1024 fails its checksum"),
        (lambda tar: tar[:1024] + bytes(512) + tar[1536:], "header at byte 1024 is zeros"),
        (lambda tar: tar[:1024] + tar, "'0.jpg' is in its sample twice, again at byte 1536"),
        (gzip.compress, "compressed with gzip"),
        (lambda tar: b"", "the file is empty"),
        (lambda tar: b"text" * 200, "not a tar file"),
    ],
)
def test_a_bad_tar_file_is_named_with_the_place_and_the_cause(spoil, words):
    write_tar("good.tar", [("0.jpg", b"x"), ("1.jpg", b"y" * 1000)], tarfile.USTAR_FORMAT)
    write("bad.tar.gz", spoil(Path("good.tar").read_bytes()))
    with pytest.raises(sluice.FormatError, match=f"bad.tar.gz: .*{words}"):
        Loader(".")
    with pytest.warns(RuntimeWarning, match="bad.tar.gz"):
        loader = Loader(".", skip_bad=True)
    assert [batch["__key__"] for batch in loader] == [["0"], ["1"]]
    assert loader.paths == ["./good.tar"]


def test_sparse_members_and_names_with_early_dots_are_refused():
    write_tar("dots.tar", [(f"image.{i}.jpg", b"") for i in range(300)])
    with pytest.raises(OSError, match="dots.tar: .*more than 256 extensions"):
        Loader("dots.tar")
    with tarfile.open("sparse.tar", "w") as archive:
        info = tarfile.TarInfo("0.bin")
        info.pax_headers = {"GNU.sparse.major": "1"}
        archive.addfile(info)
    with pytest.raises(sluice.FormatError, match="'0.bin' at byte 1024 is sparse"):
        Loader("sparse.tar")


def test_records_come_as_bytes():
    assert crc32c(b"123456789") == 0xE3069283  # The check value of CRC-32C.
    records = [b"one", b"", bytes(range(256)) * 40, b"two"]
    write("data/a.tfrecord", tfrecord(records[:3]))
    write("data/b.tfrecords", b"")
    write("data/c.tfrecord-00002-of-00003", tfrecord(records[3:]))
    assert list(Loader("data", 3)) == [records[:3], records[3:]]
    assert list(Loader("data", format="tfrecord", pattern="c*")) == [[b"two"]]


@pytest.mark.parametrize(
    "spoil, words",
    [
        (lambda file: file[:-1], "the file ends inside record 1, which starts at byte 19"),
        (lambda file: file[:19] + b"\2" + file[20:], "length of record 1, which starts at byte 19"),
        (lambda file: file.replace(b"two", b"twa"), "'record 1 at byte 19': .*(checksum|CRC)"),
        (gzip.compress, "compressed with gzip"),
        (zlib.compress, "compressed with zlib"),
    ],
)
def test_a_bad_tfrecord_file_is_named_with_the_place_and_the_cause(spoil, words):
    write("bad.tfrecord", spoil(tfrecord([b"one", b"two"])))
    with pytest.raises(sluice.FormatError, match=f"bad.tfrecord: .*{words}"):
        list(Loader("bad.tfrecord"))


def test_tokens_come_in_whole_sequences():
    tokens = np.arange(50, dtype=np.uint16)
    write("data/a.bin", tokens[:23].tobytes())
    write("data/b.bin", tokens[23:].tobytes())
    [batch] = Loader("data", 100, dtype=np.uint16, sequence_length=5)
    assert batch.dtype == np.uint16
    assert np.array_equal(batch, np.delete(tokens[:48], [20, 21, 22]).reshape(-1, 5))
    with pytest.raises(sluice.FormatError, match="a.bin: .*inside a token, at byte 46"):
        Loader("data", dtype="uint32", sequence_length=5)
    np.save("tokens.npy", tokens)
    with pytest.raises(sluice.FormatError, match="tokens.npy: a .npy file"):
        Loader("tokens.npy", dtype="uint16", sequence_length=5)
    for spelling in "<u2", "u2", np.dtype("uint16"), np.ushort:
        assert len(Loader("data", dtype=spelling, sequence_length=5)) == 9
    with pytest.raises(ValueError, match="sequence length"):
        Loader("data", dtype="uint16")
    with pytest.raises(ValueError, match="little-endian"):
        Loader("data", dtype=np.dtype(">u2"), sequence_length=5)


@pytest.mark.parametrize("kind", ["bytes", "tar", "tfrecord", "tokens"])
def test_each_kind_is_shuffled_whole_and_resumes_on_other_ranks(kind):
    shards = [[bytes([i]) for i in range(first, first + 20)] for first in (0, 20, 40)]
    os.mkdir("data")
    for number, shard in enumerate(shards):
        members = [(f"{each[0]:02}.data", each) for each in shard]
        if kind == "bytes":
            [write(f"data/{name}", each) for name, each in members]
        elif kind == "tar":
            write_tar(f"data/{number}.tar", members)
        else:
            name, join = ("tfrecord", tfrecord) if kind == "tfrecord" else ("bin", b"".join)
            write(f"data/{number}.{name}", join(shard))
    options = {"bytes": {"pattern": "*"}, "tokens": {"dtype": "uint8", "sequence_length": 1}}

    def make(**more):
        return Loader("data", 4, shuffle=True, **options.get(kind, {}), **more)

    def numbers(batch):
        return [int(each[0]) for each in (batch["data"] if isinstance(batch, dict) else batch)]

    stopped = make()
    seen = [i for _, batch in zip(range(3), stopped) for i in numbers(batch)]
    assert {i // 20 for i in seen} == {0, 1, 2}
    for rank in range(2):
        resumed = make(rank=rank, world_size=2)
        resumed.load_state_dict(stopped.state_dict())
        seen += [i for batch in resumed for i in numbers(batch)]
    assert sorted(seen) == list(range(60))
