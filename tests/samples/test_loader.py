"""npy-loader, on files that NumPy wrote and against what NumPy reads from them."""

import ast
import json
import os
import pty
import re
import resource
import signal
import struct
import subprocess
import unittest
import warnings
from pathlib import Path

import numpy as np

from sample import PROGRAM, SETTINGS, TIMEOUT, SampleTest, checksum, environment, rows

PLAIN_TYPES = (
    "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 g c8 c16 G S1 S13 U1 U7 V3 M8 M8[ns] M8[D] m8[25s]"
)
RECORD_TYPES = [
    [("x", "<f4"), ("y", ">i2", (2, 3)), ("label", "U5"), ("when", "M8[us]")],
    [("outer", [("inner", [("a", "u1")], (3,)), ("b", "c8")], (2,))],
    np.dtype([("a", "u1"), ("b", "f8"), ("c", "u1")], align=True),
    {"names": ["a"], "formats": ["i2"], "offsets": [5], "itemsize": 11},
    [(("a title", "a"), "i4"), ((7, "b"), "i1")],
    [("it's", "i1"), ("\"both'", "i1"), ("back\\slash\n", "i1"), ("'|O'),]", "i1"), ("café", "i1")],
    [("温度", "f4")],  # NumPy chooses version 3.
    [(f"field_number_{i}", "u1") for i in range(3000)],  # NumPy chooses version 2.
    [],
]


def random_array(dtype, shape, seed=0):
    dtype = np.dtype(dtype)
    data = np.random.default_rng(seed).bytes(dtype.itemsize * int(np.prod(shape)) + 1)
    return np.ndarray(shape, dtype, data)


def by_hand(header, data=bytes(range(24)), version=1):
    length = struct.pack("<H" if version == 1 else "<I", len(header))
    return b"\x93NUMPY" + bytes([version, 0]) + length + header.encode() + data


def header(descr="'<f4'", shape="(2, 3)"):
    return f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}, }}\n"


def numpy_load(path):
    try:
        return np.load(path, max_header_size=1 << 24)
    except TypeError:  # Before NumPy 1.23.5.
        return np.load(path)


class Loader(SampleTest):
    def setUp(self):
        super().setUp()
        warnings.simplefilter("ignore", UserWarning)  # NumPy remarks on versions 2 and 3.
        self.files = []

    def save(self, name, content, version=None):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path, "wb") as file:
            if isinstance(content, bytes):
                file.write(content)
            else:
                np.lib.format.write_array(file, content, version)
        self.files.append(str(path))
        return path

    def save_many(self, count):
        for i in range(count):
            self.save(f"{i:04}.npy", np.arange(i, 2 * i + 1, dtype="u2"))

    def listing(self, *arguments, **options):
        return rows(
            self.run_program(self.root, "--list", "--no-overlap", *arguments, **options).stdout
        )

    def paths(self, *arguments, epoch=1):
        return [row[-1] for row in self.listing(*arguments) if row[0] == str(epoch)]

    def assert_matches_numpy(self, *arguments, **options):
        listing = self.listing(*arguments, **options)
        self.assertCountEqual([row[-1] for row in listing], self.files)
        for _, digest, dtype, shape, order, size, path in listing:
            array = numpy_load(path)
            descr = ast.literal_eval(dtype) if dtype[0] in "[(" else dtype
            self.assertEqual(np.lib.format.descr_to_dtype(descr), array.dtype, path)
            self.assertEqual(
                (tuple(json.loads(shape)), int(size)), (array.shape, array.nbytes), path
            )
            self.assertEqual(order, "F" if np.isfortran(array) else "C", path)
            if array.dtype.kind in "iufc" and array.dtype.char not in "gG":
                array = array if array.dtype.isnative else array.byteswap()
            self.assertEqual(digest, checksum((array.T if order == "F" else array).tobytes()), path)

    def test_every_fixed_size_dtype_loads_in_either_byte_order(self):
        for i, dtype in enumerate(PLAIN_TYPES.split() + RECORD_TYPES):
            self.save(f"{i}-little.npy", random_array(np.dtype(dtype).newbyteorder("<"), (3, 5), i))
            self.save(f"{i}-big.npy", random_array(np.dtype(dtype).newbyteorder(">"), (7,), i))
        self.assertEqual({Path(path).read_bytes()[6] for path in self.files}, {1, 2, 3})
        self.assert_matches_numpy()

    def test_every_version_shape_and_order_loads_however_the_library_is_set(self):
        shapes = [(), (0,), (3, 0, 2), (1,), (511,), (4095,), (17, 241), (1,) * 32, (3, 701, 999)]
        for i, shape in enumerate(shapes):
            self.save(f"{i}-c.npy", random_array("u1", shape, i), (i % 3 + 1, 0))
            self.save(f"{i}-f.npy", random_array(">i2", shape[:2], i).T, ((i + 1) % 3 + 1, 0))
        for settings in [{}, *SETTINGS]:
            with self.subTest(settings):
                self.assert_matches_numpy("--batch", 2, "--work", 1, env=settings)
        self.assert_matches_numpy("--buffered", "--streams", 1, "--batch-mib", 1)

    def test_headers_of_other_writers_and_of_any_length_load(self):
        for padding in [0, 1, 15, 4027, 65000, 200000]:
            self.save(
                f"{padding}.npy",
                by_hand(header()[:-1] + " " * padding + "\n", version=1 + (padding > 65000)),
            )
        self.save("python2.npy", by_hand(header("[(u'a', '<i4')]", "(2L, 3L)")))
        self.save("compact.npy", by_hand('{"shape":(3,2),"fortran_order":True,"descr":"<f4"}'))
        self.save("lines.npy", by_hand(header(shape="(\r\n\t6 ,\n)")))
        self.save("named.npy", by_hand(header("'float32'")))
        self.save("letter.npy", by_hand(header("'>d'", "(3,)")))
        self.save("trailing.npy", by_hand(header(), bytes(range(99))))
        self.assert_matches_numpy()

    def test_files_are_found_among_others_under_any_name_and_past_link_loops(self):
        names = [
            "a b/c d.npy",
            "a b/e/f/LOUD.NPY",
            "Mixed.Npy",
            "folder.npy/inside.npy",
            "-x.npy",
            "tab\tnew\nline\\.npy",
            "\x1b[2J.npy",
            "naïve.npy",
            os.fsdecode(b"\xff\xc3.npy"),
        ]
        for i, name in enumerate(names):
            self.save(name, np.arange(i))
        for other in ["README.txt", "labels.npz", "a.npy.bak", "npy", "._Mixed.Npy"]:
            (self.root / other).write_text("not an array")
        os.mkfifo(self.root / "pipe")
        for link, target in [
            ("a b/up", ".."),
            ("self", "self"),
            ("twin", "a b"),
            ("gone", "nothing"),
            ("link.npy", "Mixed.Npy"),
        ]:
            (self.root / link).symlink_to(target)
        self.files.append(str(self.root / "link.npy"))
        self.assert_matches_numpy()

    def test_each_bad_file_is_named_with_its_cause_and_can_be_skipped(self):
        good = self.save("good.npy", np.arange(100)).read_bytes()
        bad = {
            "object": (np.array([{}, None]), "object array"),
            "object field": (np.zeros(2, [("a", "i4"), ("b", "O")]), "object array"),
            "short data": (
                good[:-1],
                "truncated: the array needs 800 bytes, and the file holds 799",
            ),
            "short header": (good[:40], "truncated: the file ends inside the header"),
            "short signature": (good[:3], "truncated"),
            "empty": (b"", "the file is empty"),
            "huge header": (b"\x93NUMPY\2\0\xff\xff\xff\xff{}", "oversized header"),
            "version": (good[:6] + b"\4" + good[7:], "format version 4.0"),
            "text": (b"1,2,3\n4,5,6\n7,8,9\n", "not a .npy file"),
            "archive": (b"PK\3\4" + bytes(40), "zip archive"),
            "pointer": (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
            "dtype": (by_hand(header("'<i3'")), "unknown dtype '<i3'"),
            "negative": (by_hand(header(shape="(-1,)")), "expected a number of 0 or more"),
            "overflow": (by_hand(header(shape="(4294967296, 4294967296)")), "larger than any file"),
            "dimensions": (by_hand(header(shape="(" + "1," * 65 + ")")), "more than 64 dimensions"),
            "deep": (by_hand(header("[('a'," * 9000)), "nests more than 32"),
            "no shape": (by_hand("{'descr': '<f4', 'fortran_order': True}"), "no 'shape'"),
        }
        causes = {
            self.save(f"{name}.npy", content): cause for name, (content, cause) in bad.items()
        }
        os.mkfifo(self.root / "pipe.npy")
        (self.root / "dangling.npy").symlink_to("nothing")
        causes[self.root / "pipe.npy"] = "not a regular file"
        causes[self.root / "dangling.npy"] = "link to nothing"

        result = self.run_program(self.root, status=1)
        for path, cause in causes.items():
            self.assertRegex(result.stderr, f"{re.escape(str(path))}: .*{re.escape(cause)}")
        self.assertEqual(result.stdout, "")
        del self.files[1:]
        self.assert_matches_numpy("--skip-bad")

    def test_a_missing_or_empty_directory_is_named(self):
        self.assertIn(
            f"{self.root}/no: No such file", self.run_program(self.root / "no", status=1).stderr
        )
        self.assertIn(f"{self.root}: found no .npy", self.run_program(self.root, status=1).stderr)

    def test_a_file_that_changes_between_epochs_is_named(self):
        self.save_many(3)
        last = Path(self.files[-1])
        good = last.read_bytes()
        for changed, cause in [
            (good[:-1], "truncated"),
            (good[:-1] + b"!", "change"),
        ]:
            last.write_bytes(good)
            command = [PROGRAM, self.root, "--list", "--epochs", "1000000"]
            with subprocess.Popen(
                command,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            ) as loader:
                self.addCleanup(loader.kill)
                next(line for line in loader.stdout if line.startswith("1\t"))
                self.root.joinpath("new").write_bytes(changed)
                self.root.joinpath("new").replace(last)
                self.assertRegex(loader.stdout.read(), f"{re.escape(str(last))}: .*{cause}")
            self.assertEqual(loader.returncode, 1)

    def test_shuffling_gives_each_epoch_and_seed_its_own_repeatable_order(self):
        self.save_many(40)
        self.assertEqual(self.paths("--epochs", 2, epoch=2), self.files)
        orders = [self.paths("--shuffle", "--epochs", 2, epoch=epoch) for epoch in (1, 2)]
        orders.append(self.paths("--seed", 5))
        for order in orders:
            self.assertCountEqual(order, self.files)
        self.assertEqual(len({tuple(order) for order in [self.files, *orders]}), 4)
        self.assertEqual(self.paths("--seed", 5, "--streams", 1), orders[2])

    def test_ranks_share_each_epoch_evenly_with_every_file_once(self):
        self.save_many(40)
        listings = [
            self.listing("--shuffle", "--epochs", 2, "--ranks", 3, "--rank", rank)
            for rank in range(3)
        ]
        for epoch in "12":
            shares = [[row[-1] for row in listing if row[0] == epoch] for listing in listings]
            self.assertEqual([len(share) for share in shares], [14, 13, 13])
            self.assertCountEqual(sum(shares, []), self.files)
        self.assertEqual(self.paths("--ranks", 50, "--rank", 45), [])

    def test_far_more_files_than_descriptors_load(self):
        def limit(files):
            return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (files, files))

        self.save_many(1000)
        self.assert_matches_numpy("--batch", 512, preexec_fn=limit(128))
        result = self.run_program(self.root, "--batch", 512, "--no-overlap", preexec_fn=limit(128))
        self.assertIn("batches of up to 512 files", result.stdout)

    def test_without_a_directory_it_reports_on_its_own_data_set_and_removes_it(self):
        result = self.run_program(
            "--work",
            1,
            "--ranks",
            16,
            "--rank",
            0,
            env={"TMPDIR": str(self.root), "HIPFILE_PREFER_IO_URING": "false"},
        )
        directory = re.search(r"384 files, .* in (.*) \(temporary\)", result.stdout)[1]
        self.assertFalse(os.path.exists(directory))
        for line in [
            "all 24 kernel results match",
            r"Throughput +\d+ MiB/s",
            "HIP runtime +lib",
            "I/O engine +threads",
        ]:
            self.assertRegex(result.stdout, line)
        self.assertRegex(result.stderr, r"\A(Epoch 1/1 +\d+/24 files[ -~]*\n)+\Z")

        share = int(re.search(r"I/O hidden +(\d+)%", result.stdout)[1])
        load, compute, both = map(
            float, re.findall(r"(?:alone|together) ([\d.]+) ms", result.stdout)
        )
        hidden = min(max(load + compute - both, 0), load, compute)
        self.assertAlmostEqual(share, 100 * hidden / load, delta=1 + 25 / load)

    def test_an_interrupted_run_removes_its_data_set(self):
        with subprocess.Popen(
            [PROGRAM, "--epochs", "1000000"],
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            env=environment({"TMPDIR": str(self.root)}),
        ) as loader:
            self.addCleanup(loader.kill)
            directory = re.search(r" in (.*) \(temporary\)", loader.stdout.readline())[1]
            self.assertEqual(np.load(f"{directory}/image-000.npy").shape[2], 3)
            loader.terminate()
            self.assertEqual(loader.wait(TIMEOUT), -signal.SIGTERM)
        self.assertFalse(os.path.exists(directory))

    def test_a_terminal_gets_a_progress_bar(self):
        self.save_many(5)
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        subprocess.run(
            [PROGRAM, self.root, "--no-overlap"],
            stdout=subprocess.DEVNULL,
            stderr=terminal,
            env=environment({"TERM": "xterm"}),
            timeout=TIMEOUT,
            check=True,
        )
        os.write(terminal, b"END")
        shown = b""
        while not shown.endswith(b"END"):
            shown += os.read(screen, 4096)
        self.assertIn(b"[####################] 5/5 files", shown)

    def test_mistakes_on_the_command_line_are_explained(self):
        self.check_command_line(
            [
                (["--nope"], "unknown option --nope"),
                (["-z"], "unknown option -z"),
                (["--batch"], "--batch needs a value"),
                (["--list=yes"], "--list takes no value"),
                (["--batch", "0"], "from 1 to 65536, not '0'"),
                (["--epochs", "-1"], "not '-1'"),
                (["--streams", "2x"], "not '2x'"),
                (["--seed", "9" * 20], "--seed takes"),
                (["--ranks", "2"], "--ranks needs --rank"),
                (["--ranks", "2", "--rank", "2"], "not below"),
                (["a", "b"], "one directory at most"),
            ]
        )


if __name__ == "__main__":
    unittest.main()
