"""sluice ls, verify and convert, on files that NumPy wrote and on stored checkpoints."""

import json
import os
import pty
import shutil
import struct
import subprocess
import sys
import tarfile
import unittest
import zipfile
from pathlib import Path

import numpy as np

from sample import PROGRAM, TIMEOUT, SampleTest
from test_formats import mixed_arrays
from test_safetensors import encode, entry

TESTS = Path(__file__).parent.parent
VERSION_1 = TESTS / "samples/checkpoint-version-1/step-000000000003.ckpt"
VERSION_2 = TESTS / "checkpoint/version-2/step-000000000007.ckpt"
BUFFER = 32 << 20
TYPES = {"BOOL": "?", "C64": "<c8"} | {
    f"{kind.upper()}{8 * size}": f"<{kind}{size}" for kind in "iuf" for size in (1, 2, 4, 8)
}


def read_safetensors(path):
    content = path.read_bytes()
    start = 8 + struct.unpack("<Q", content[:8])[0]
    header = json.loads(content[8:start])
    metadata = header.pop("__metadata__", {})
    return metadata, {
        name: np.ndarray(each["shape"], TYPES[each["dtype"]], content, start + each["data_offsets"][0])
        for name, each in header.items()
    }


def flip(path, at):
    with open(path, "r+b") as file:
        byte = os.pread(file.fileno(), 1, at)[0]
        os.pwrite(file.fileno(), bytes([byte ^ 1]), at)


class Commands(SampleTest):
    def sluice(self, *arguments, **options):
        return self.run_program(*arguments, cwd=self.root, **options)

    def ls(self, path, **options):
        return json.loads(self.sluice("ls", path, "--json", **options).stdout)

    def assert_converts(self, path, arrays, *options):
        self.assertEqual(self.sluice("convert", path, "out.safetensors", *options).stderr, "")
        metadata, found = read_safetensors(self.root / "out.safetensors")
        self.assertCountEqual(found, arrays)
        for name, array in arrays.items():
            expected = array.astype(array.dtype.newbyteorder("<"), "C")
            self.assertEqual((found[name].dtype, found[name].shape), (expected.dtype, array.shape))
            self.assertTrue(found[name].tobytes() == expected.tobytes(), name)
            self.assertTrue(found[name].flags.aligned, name)
        return metadata

    def test_ls_lists_arrays_and_metadata_and_keeps_a_files_text_from_the_terminal(self):
        name, metadata = 'a "b"\n\x1b[2J\x9b\\é', {"note": "two\nlines", "": ""}
        header = {"__metadata__": metadata, name: entry("BF16", [2, 5], [0, 20])}
        header["scalar"] = entry("U8", [], [20, 21])
        (self.root / "model").write_bytes(encode(header, bytes(21)))
        self.assertEqual(
            self.sluice("ls", "model").stdout.split("\n"),
            [
                r'bfloat16  [2, 5]  20  a "b"\x0a\x1b[2J\x9b\\é',
                "uint8     []       1  scalar",
                "2 arrays, 21 bytes",
                "",
                r"note = two\x0alines",
                " = ",
                "",
            ],
        )
        listing = self.ls("model")
        self.assertEqual((listing["metadata"], listing["arrays"][0]["name"]), (metadata, name))

        np.savez_compressed(self.root / "a.npz", x=np.zeros((3, 4), ">i2").T)
        array = {"name": "x", "dtype": ">i2", "shape": [4, 3], "fortran_order": True, "size": 24}
        array |= {"path": "a.npz", "checksum": True}
        self.assertEqual(self.ls("a.npz"), {"steps": [], "arrays": [array], "metadata": {}})

    def test_verify_names_each_damaged_array_and_file(self):
        (self.root / "d").mkdir()
        arrays = {name: np.full(400_000, ord(name), "u1") for name in "pqr"}
        np.savez(self.root / "d/a.npz", **arrays)
        np.savez_compressed(self.root / "d/b.npz", s=np.arange(9999))
        np.save(self.root / "d/c.npy", np.arange(99))
        self.assertEqual(self.sluice("verify", "d").stdout, "d: whole: 5 arrays, 4 with checksums\n")

        os.truncate(self.root / "d/c.npy", 200)
        self.assertIn("d/c.npy: truncated", self.sluice("verify", "d", status=1).stderr)
        self.assertEqual(len(self.ls("d", status=1)["arrays"]), 4)
        for name, at in ("a", 1000), ("a", 1_000_000), ("b", 9000):
            flip(self.root / f"d/{name}.npz", at)
        result = self.sluice("verify", "d", status=1)
        self.assertEqual(
            [line.split(": ")[1:4] for line in result.stderr.splitlines()[1:]],
            [[f"d/{name[0]}.npz", f"array '{name}'", "damaged"] for name in ("a/p", "a/r", "b/s")],
        )
        self.assertIn("NOT WHOLE: 4 arrays, 4 with checksums, 3 damaged; 1 file", result.stdout)

    def test_damage_in_a_storage_that_views_share_is_found_for_each_of_them(self):
        def view(name, offset):
            storage = b"(U\7storagectorch\nByteStorage\nU\x010U\3cpuK\x09tQ"
            arguments = b"(%sK%cK\2\x85K\2\x85\x89Nt" % (storage, offset)
            return b"U\1%sctorch._utils\n_rebuild_tensor_v2\n%sRs" % (name, arguments)

        with zipfile.ZipFile(self.root / "a.pt", "w") as archive:
            archive.writestr("a/data.pkl", b"\x80\2}%s%s." % (view(b"x", 0), view(b"y", 1)))
            archive.writestr("a/data/0", "the bytes")
        views = {"x": np.frombuffer(b"te", "u1"), "y": np.frombuffer(b"h ", "u1")}
        self.assert_converts("a.pt", views)
        flip(self.root / "a.pt", (self.root / "a.pt").read_bytes().index(b"the bytes"))
        self.assertRegex(self.sluice("verify", "a.pt", status=1).stderr, "'x': damaged.*\n.*'y'")
        message = self.sluice("convert", "a.pt", "out.safetensors", status=1).stderr
        self.assertIn("array 'x': damaged", message)

    def test_the_shards_of_a_data_set_are_listed_and_verified_though_their_names_repeat(self):
        for name in "ab":
            (self.root / f"{name}.safetensors").write_bytes(encode({"x": entry()}, bytes(4)))
        paths = [array["path"] for array in self.ls(".")["arrays"]]
        self.assertEqual(paths, ["./a.safetensors", "./b.safetensors"])
        self.assertIn("x  in ./b.safetensors\n", self.sluice("ls", ".").stdout)
        self.assertIn("whole: 2 arrays, 0 with checksums", self.sluice("verify", ".").stdout)
        self.assertIn("is in both", self.sluice("convert", ".", "out.npy", status=1).stderr)

    def test_tar_members_and_records_are_arrays_of_bytes(self):
        # The records "123456789" and "", each after its length, all with masked CRCs.
        records = bytes.fromhex("090000000000000037f97139313233343536373839e5b08ac7")
        records += bytes.fromhex("000000000000000029039807d8ea82a2")
        (self.root / "d").mkdir()
        (self.root / "d/r.tfrecord").write_bytes(records)
        (self.root / "0.txt").write_text("text")
        with tarfile.open(self.root / "d/t.TAR", "w") as archive:
            archive.add(self.root / "0.txt", "a/0.txt")
        expected = {"r/0": b"123456789", "r/1": b"", "t/a/0.txt": b"text"}
        self.assert_converts("d", {name: np.frombuffer(x, "u1") for name, x in expected.items()})
        self.assertIn("whole: 3 arrays, 2 with checksums", self.sluice("verify", "d").stdout)

        (self.root / "no name").write_bytes(records.replace(b"5678", b"5679"))
        self.assertIn("array '0': damaged", self.sluice("verify", "no name", status=1).stderr)
        os.truncate(self.root / "d/t.TAR", 1538)
        self.assertIn("d/t.TAR: truncated", self.sluice("verify", "d", status=1).stderr)

    def test_convert_gives_safetensors_in_c_order_and_little_endian_and_npy_as_it_is(self):
        cube = np.arange(60).reshape(3, 4, 5)
        arrays = {**mixed_arrays(), "swapped": cube.astype(">f8"), "both": cube.astype(">i2").T}
        records = np.array([(1.5, "ab")] * 3, [("x", ">f4"), ("y", "U2")])
        np.savez_compressed(self.root / "a.npz", **arrays)
        self.assert_converts("a.npz", arrays)
        self.assert_converts("out.safetensors", {"both": arrays["both"]}, *["--array", "both"] * 2)
        np.savez(self.root / "a.npz", both=arrays["both"], records=records)
        for name, array in ("both", arrays["both"]), ("records", records):
            self.sluice("convert", "a.npz", "out.NPY", "--array", name)
            found = np.load(self.root / "out.NPY")
            self.assertEqual((found.dtype, found.strides), (array.dtype, array.strides))
            self.assertTrue(np.array_equal(found, array))

        header = {"__metadata__": {"note": "a\0b"}, "x": entry()}
        (self.root / "model").write_bytes(encode(header, b"abcd"))
        metadata = self.assert_converts("model", {"x": np.frombuffer(b"abcd", "u1")})
        self.assertEqual(metadata, {"note": "a\0b"})

    def test_arrays_larger_than_the_buffer_are_converted_and_checked(self):
        shape = 3, 1201, 1171
        large = np.resize(np.arange(1009, dtype=">i8"), shape)
        self.assertGreater(large.nbytes, BUFFER)
        np.savez_compressed(self.root / "a.npz", x=large)
        self.assert_converts("a.npz", {"x": large})
        np.savez(self.root / "a.npz", x=large.T)
        self.assert_converts("a.npz", {"x": large.T})
        flip(self.root / "a.npz", BUFFER)
        message = self.sluice("convert", "a.npz", "out.npy", status=1).stderr
        self.assertIn("a.npz: array 'x': damaged", message)
        self.assertCountEqual(os.listdir(self.root), ["a.npz", "out.safetensors"])

    def test_convert_shows_its_progress_on_a_terminal_and_takes_little_memory(self):
        np.lib.format.open_memmap(self.root / "a.npy", "w+", "u1", (8, BUFFER)).flush()
        reader, terminal = pty.openpty()
        self.addCleanup(os.close, reader)
        self.addCleanup(os.close, terminal)
        # The kernel would count this process's memory as a child's own, but not a grandchild's.
        measure = """import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""
        kib = subprocess.check_output(
            [sys.executable, "-c", measure, PROGRAM, "convert", "a.npy", "b.npy"],
            cwd=self.root,
            stderr=terminal,
            timeout=TIMEOUT,
        )
        os.write(terminal, b"\n")
        with open(reader, "rb", closefd=False) as screen:
            shown = screen.readline()
        self.assertRegex(shown, rb"\r 50%  128 of 256 MiB\r.*\r100%  256 of 256")
        self.assertEqual(np.load(self.root / "b.npy", "r").shape, (8, BUFFER))
        if not os.environ.get("SANITIZERS"):
            self.assertLess(int(kib) << 10, 4 * BUFFER)

    def test_a_conversion_that_cannot_be_made_names_the_cause_and_leaves_the_earlier_file(self):
        np.savez(self.root / "a.npz", x=np.arange(2), text=np.array(["a"]))
        (self.root / "b").write_bytes(encode({"x": entry("BF16", [2])}, bytes(4)))
        (self.root / "out.npy").write_text("earlier")
        for arguments, status, cause in [
            (["a.npz", "out.npy"], 2, "holds one array, not 2: choose one with --array"),
            (["a.npz", "out.npy", "--array", "y"], 1, "a.npz: has no array 'y'"),
            (["a.npz", "out.safetensors"], 1, "array 'text': safetensors has no type for <U1"),
            (["a.npz", "out.txt"], 1, "out.txt: the name ends in neither .npy nor .safetensors"),
            (["b", "out.npy"], 1, "NumPy has no bfloat16"),
            (["b", "absent/out.safetensors"], 1, "absent/out.safetensors: cannot create it"),
            (["absent", "out.npy"], 1, "absent: No such file"),
        ]:
            self.assertIn(cause, self.sluice("convert", *arguments, status=status).stderr)
        self.assertCountEqual(os.listdir(self.root), ["a.npz", "b", "out.npy"])
        self.assertEqual((self.root / "out.npy").read_text(), "earlier")

    def test_a_directory_of_checkpoints_is_listed_by_step_and_each_is_verified(self):
        (self.root / "run").mkdir()
        old, new = (Path(shutil.copy(each, self.root / "run")) for each in (VERSION_1, VERSION_2))
        listing = self.ls("run")
        self.assertEqual(
            [(step["step"], Path(step["path"]).name, step["size"]) for step in listing["steps"]],
            [(3, old.name, old.stat().st_size), (7, new.name, new.stat().st_size)],
        )
        self.assertEqual(listing["metadata"]["step"], "7")
        self.assertRegex(self.sluice("ls", "run").stdout, r"^step 3 .*\nstep 7 .*\n\nThe newest")
        self.assertEqual(self.sluice("verify", "run").stdout.count(": whole: "), 2)

        self.sluice("convert", "run", "out.safetensors")
        metadata, arrays = read_safetensors(self.root / "out.safetensors")
        self.assertEqual(metadata, listing["metadata"])
        self.assertCountEqual(arrays, [array["name"] for array in listing["arrays"]])
        for name, array in arrays.items():
            self.sluice("convert", new, "out.npy", "--array", name)
            self.assertTrue(np.array_equal(np.load(self.root / "out.npy"), array), name)

        flip(old, old.stat().st_size - 1)
        result = self.sluice("verify", "run", status=1)
        last = self.ls(old)["arrays"][-1]["name"]
        self.assertRegex(result.stderr, f"^sluice: .*{old.name}: array '{last}': damaged.*\n$")
        self.assertRegex(result.stdout, f"{old.name}: NOT WHOLE.*\n.*{new.name}: whole")


if __name__ == "__main__":
    unittest.main()
