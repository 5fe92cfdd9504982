"""libsluice on files that NumPy and safetensors wrote, and they on what it writes."""

import errno
import gzip
import io
import json
import pickle
import struct
import unittest
import warnings
import zipfile
from unittest import mock

import numpy as np

from sample import SampleTest
from test_loader import PLAIN_TYPES, RECORD_TYPES, numpy_load, random_array

try:
    import safetensors
    import safetensors.numpy
except ImportError:
    safetensors = None

SHARED_TYPES = "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8".split()


def mixed_arrays():
    arrays = {f"a{i}": random_array(dtype, (3, i), i) for i, dtype in enumerate(SHARED_TYPES)}
    return {**arrays, "scalar": np.array(2.5), "dir/é 温": random_array("f4", (301, 499))}


def npy_bytes(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


class Formats(SampleTest):
    def convert(self, *arguments):
        lines = self.run_program(*arguments, cwd=self.root).stdout.splitlines()
        return {line.split("\t")[0]: line.split("\t")[1:] for line in lines}

    def assert_same(self, actual, expected):
        self.assertEqual((actual.dtype, actual.shape), (expected.dtype, expected.shape))
        self.assertEqual(np.isfortran(actual), np.isfortran(expected))
        if not actual.dtype.names:  # NumPy does not keep the padding of records.
            self.assertEqual(actual.tobytes(), expected.tobytes())

    def assert_holds(self, path, arrays):
        self.assertCountEqual(self.convert(path), arrays)
        for name, array in arrays.items():
            self.convert(path, "out.npy", name)
            self.assert_same(np.load(self.root / "out.npy"), array)

    def assert_refused(self, name, code, cause):
        message = self.run_program(name, cwd=self.root, status=1).stderr
        self.assertTrue(message.startswith(f"{code} {name}: "), message)
        self.assertIn(cause, message)

    def test_numpy_reads_back_every_dtype_order_and_version(self):
        warnings.simplefilter("ignore", UserWarning)  # NumPy remarks on versions 2 and 3.
        for i, dtype in enumerate(PLAIN_TYPES.split() + RECORD_TYPES):
            dtype = np.dtype(dtype).newbyteorder("<>"[i // 2 % 2])
            array = random_array(dtype, [(3, 5), (), (4,), (2, 0), (2, 3, 4)][i % 5], i)
            np.save(self.root / "a.npy", array.T if i % 2 else array)
            with self.subTest(dtype):
                listed = self.convert("a.npy", "out.npy")["a"]
                plain = dtype.kind in "biufc" and dtype.char not in "gG" and dtype.isnative
                self.assertEqual(listed[0], dtype.name if plain else "other")
                self.assert_same(*(numpy_load(self.root / name) for name in ("out.npy", "a.npy")))
                size = int(listed[4])
                ours, theirs = ((self.root / name).read_bytes() for name in ("out.npy", "a.npy"))
                self.assertEqual(ours[len(ours) - size :], theirs[len(theirs) - size :])

    def test_an_archive_loads_with_and_without_zip64(self):
        arrays = {**mixed_arrays(), "fortran": random_array(">i2", (4, 9)).T}
        np.savez(self.root / "a.npz", **arrays)
        self.assert_holds("a.npz", arrays)
        with mock.patch("zipfile.ZIP64_LIMIT", 10), mock.patch("zipfile.ZIP_FILECOUNT_LIMIT", 2):
            np.savez(self.root / "a.npz", **arrays)
        self.assertIn(b"PK\6\6", (self.root / "a.npz").read_bytes()[-200:])
        self.assert_holds("a.npz", arrays)
        np.savez(self.root / "a.npz")
        self.assert_holds("a.npz", {})

    def test_an_archive_that_was_streamed_or_has_other_files_in_it_loads(self):
        class Pipe(io.BytesIO):
            def seek(self, *arguments):
                raise OSError

        pipe, array = Pipe(), np.arange(7)
        with zipfile.ZipFile(pipe, "w") as archive:
            archive.comment = b"made by hand"
            archive.writestr("README.txt", "words" * 99, zipfile.ZIP_DEFLATED)
            archive.writestr("__MACOSX/._X.NPY", "junk")
            archive.writestr("X.NPY", npy_bytes(array))
        (self.root / "no extension").write_bytes(pipe.getvalue())
        self.assert_holds("no extension", {"X.NPY": array})

    def test_a_directory_names_arrays_by_their_paths(self):
        (self.root / "d" / "sub").mkdir(parents=True)
        np.save(self.root / "d" / "x.1.npy", np.arange(1))
        np.savez(self.root / "d" / "sub" / "y.npz", z=np.arange(2))
        self.assert_holds("d", {"x.1": np.arange(1), "sub/y/z": np.arange(2)})

    def test_a_directory_is_sorted_by_path_and_its_hidden_folders_are_passed_over(self):
        names = ["cat-big/x", "cat", "cat/x", "cat0/.x"]
        for name in [*names, ".Trash-1000/files/x", "cat/.ipynb_checkpoints/x", "cat/._x"]:
            path = self.root / ".data" / f"{name}.npy"
            path.parent.mkdir(parents=True, exist_ok=True)
            np.save(path, np.arange(1))
        (self.root / "elsewhere").mkdir()
        np.save(self.root / "elsewhere" / "x.npy", np.arange(1))
        (self.root / ".data" / ".link").symlink_to("../elsewhere")
        self.assertEqual(list(self.convert(".data")), names)

    def test_what_cannot_be_read_is_refused_with_its_cause(self):
        np.savez(self.root / "good.npz", a=np.arange(5000), b=np.arange(9))
        good = (self.root / "good.npz").read_bytes()
        with zipfile.ZipFile(self.root / "small.npz", "w", zipfile.ZIP_BZIP2) as archive:
            archive.writestr("a.npy", npy_bytes(np.arange(9)))
        np.savez(self.root / "objects.npz", a=np.array([{}]))
        with zipfile.ZipFile(self.root / "other.zip", "w") as archive:
            archive.writestr("notes/a.txt", "")
        for name, content in {
            "cut.npz": good[:-30],
            "lie.npz": good.replace(b"(9,), }", b"(99,),}"),
            "less.npz": good.replace(b"(5000,)", b"(1000,)"),
            "a.npy.gz": gzip.compress(npy_bytes(np.arange(9))),
            "pickled.npy": pickle.dumps(np.arange(9), 4),
            "notes.txt": b"nothing to see here",
        }.items():
            (self.root / name).write_bytes(content)
        for name, code, cause in [
            ("small.npz", errno.ENOTSUP, "a.npy: compressed by zip's method 12"),
            ("objects.npz", errno.ENOTSUP, "pickled Python objects"),
            ("other.zip", errno.ENOTSUP, "neither NumPy nor torch.save"),
            ("cut.npz", errno.EBADMSG, "truncated"),
            ("lie.npz", errno.EBADMSG, "b.npy: truncated: the array needs 792 bytes"),
            ("less.npz", errno.EBADMSG, "a.npy: damaged: it does not match its checksum"),
            ("a.npy.gz", errno.ENOTSUP, "compressed with gzip"),
            ("pickled.npy", errno.ENOTSUP, "a Python pickle"),
            ("notes.txt", errno.EBADMSG, "not a .npy, .npz, safetensors"),
            ("absent.npy", errno.ENOENT, "No such file"),
        ]:
            with self.subTest(name):
                self.assert_refused(name, code, cause)

    def test_safetensors_are_written_as_the_format_describes_them(self):
        arrays = mixed_arrays()
        np.savez(self.root / "a.npz", **arrays)
        self.convert("a.npz", "out.safetensors")
        content = (self.root / "out.safetensors").read_bytes()
        start = 8 + struct.unpack("<Q", content[:8])[0]
        header = json.loads(content[8:start])
        self.assertCountEqual(header, arrays)
        for name, array in arrays.items():
            first, end = (start + offset for offset in header[name]["data_offsets"])
            self.assertEqual(content[first:end], array.tobytes())
            self.assertEqual((header[name]["shape"], first % array.itemsize), ([*array.shape], 0))

    @unittest.skipUnless(safetensors, "needs the safetensors package")
    def test_the_safetensors_package_reads_back_what_it_wrote(self):
        for arrays in [mixed_arrays(), {"large": random_array("f4", (999, 999))}, {}]:
            metadata = {"format": "np", "note": 'a "quoted"\nline'}
            safetensors.numpy.save_file(arrays, self.root / "a.safetensors", metadata)
            self.convert("a.safetensors", "out.safetensors")
            with safetensors.safe_open(self.root / "out.safetensors", "np") as file:
                self.assertEqual(file.metadata(), metadata)
                self.assertCountEqual(file.keys(), arrays)
                for name, array in arrays.items():
                    self.assert_same(file.get_tensor(name), array)


if __name__ == "__main__":
    unittest.main()
