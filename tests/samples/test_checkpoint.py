"""mpi-checkpoint under Open MPI, against a NumPy model of its solver and a reader written from
docs/reference/checkpoint-format.md."""

import contextlib
import ctypes
import fcntl
import os
import random
import re
import select
import shutil
import signal
import struct
import subprocess
import time
import unittest
import zlib
from pathlib import Path

import numpy as np

from sample import PROGRAM, TIMEOUT, SampleTest, environment, mpi_settings

STORED = Path(__file__).parent / "checkpoint-version-1"
SMALL = ["--arrays", 23, "--bytes", 9000]

XXH3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits_withSeed
XXH3.restype = ctypes.c_uint64
XXH3.argtypes = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64]


def xxh3(data, seed=0):
    return XXH3(data, len(data), seed)


def mix(size, value):
    place = np.arange(size, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    x = (place + np.uint64(value)) * np.uint64(0xBF58476D1CE4E5B9)
    return x ^ x >> np.uint64(32)


def solve(cells, first_step, last_step):
    for step in range(first_step + 1, last_step + 1):
        padded = np.pad(cells, 1).astype(np.uint64)
        mean = (padded[:-2] + 2 * padded[1:-1] + padded[2:]) // 4
        cells = (mean + mix(len(cells), step)).astype(np.uint8)
    return cells


def version_1(step, arrays):
    """A file as the first release wrote it, and the digest that it printed."""
    header, offset = struct.pack("<8sIIQ", b"SLUICECK", 1, len(arrays), step), 32 + 64 * len(arrays)
    for index, array in enumerate(arrays):
        header += struct.pack("<40sQQQ", b"block-%d" % index, offset, len(array), xxh3(array))
        offset += len(array)
    digest = xxh3(b"".join(struct.pack("<Q", xxh3(array)) for array in arrays))
    return header + struct.pack("<Q", xxh3(header)) + b"".join(arrays), f"{digest:016x}"


def read_version_3(file):
    """The step, values and arrays of a file of the sample's. Every checksum is checked."""
    at = 80

    def words(count):
        nonlocal at
        at += 8 * count
        return struct.unpack_from(f"<{count}Q", file, at - 8 * count)

    def text():
        found = file[at : file.index(0, at)]
        words(len(found) // 8 + 1)
        return found.decode()

    def checksum(*numbers):
        return xxh3(struct.pack(f"<{len(numbers)}Q", *numbers))

    magic, version, count, step, end, id, _, size, first, *seal = struct.unpack_from("<8sII8Q", file)
    assert (magic, version, size, first) == (b"SLUICECK", 3, len(file), xxh3(file[:56]))
    stripe, ranks, chunk, value_count, block_count = words(5)
    values, arrays = {}, {}
    for _ in range(value_count):
        name = text()
        assert words(1) == (2,)
        (values[name],) = struct.unpack("<d", struct.pack("<Q", *words(1)))
    for _ in range(count):
        name = text()
        assert (text(), words(2)) == ("uint8", (0, 1))
        arrays[name] = bytearray(*words(1))
    by_index = list(arrays.values())
    blocks = [(number, *words(4)) for number in range(block_count)]
    assert (xxh3(file[:64] + bytes(16) + file[80:at]),) == words(1) and at == end
    total = 0
    for rank in range(ranks):
        at, checksums, digest = -(-at // stripe) * stripe, b"", 0
        for number, _, index, start, size in (block for block in blocks if block[1] == rank):
            block = by_index[index][start : start + size] = file[at : at + size]
            own = b"".join(
                struct.pack("<I", zlib.crc32(block[i : i + chunk])) for i in range(0, size, chunk)
            )
            at, checksums, digest = at + size, checksums + own, digest + xxh3(own, number)
        at, digest, total = -(-at // 4096) * 4096, digest % 2**64, (total + digest) % 2**64
        assert words(3) == (digest, 0, checksum(id, rank, digest, 0))
        assert file[at : at + len(checksums)] == checksums
        at += len(checksums)
    assert at == len(file) and seal == [total, checksum(id, total)]
    return step, values, arrays


def children(pid):
    def parent(stat):
        with contextlib.suppress(OSError):
            return int(stat.read_text().rpartition(")")[2].split()[1])

    return sorted(
        int(stat.parent.name) for stat in Path("/proc").glob("[0-9]*/stat") if parent(stat) == pid
    )


class Checkpoint(SampleTest):
    def setUp(self):
        super().setUp()
        self.store = self.root / "check points"
        self.origin = None  # The step and cells that the solver starts from, if not zeros.
        self.mpi = mpi_settings(self.root)

    def command(self, ranks, *arguments):
        launcher = [os.environ["MPIEXEC"], "-n", ranks] if ranks > 1 else []
        return [str(word) for word in [*launcher, PROGRAM, self.store, *arguments]]

    def job(self, ranks, *arguments, status=0, env=None):
        return self.run_command(
            self.command(ranks, *arguments), status, {**self.mpi, **(env or {})}
        )

    def published(self):
        return sorted(self.store.glob("step-*.ckpt"))

    def assert_exact(self, path):
        """Checks every byte of the file, and returns the line that restoring it must print."""
        step, values, arrays = read_version_3(path.read_bytes())
        self.assertEqual((path.name, values), (f"step-{step:012}.ckpt", {"time": step / 4}))
        self.assertEqual(list(arrays), [f"block-{i}" for i in range(len(arrays))])
        stored = b"".join(arrays.values())
        first_step, cells = self.origin or (0, np.zeros(len(stored), np.uint8))
        cells = solve(cells, first_step, step)
        self.assertTrue(stored == cells.tobytes(), f"{path} differs from the model")
        return f"Restored step {step}, digest {int(mix(len(cells), cells).sum()):016x}"

    def test_a_job_restarts_bit_for_bit_on_other_numbers_of_ranks(self):
        self.job(4, "--steps", 7, "--every", 2, "--keep", 3, *SMALL)
        self.assertEqual(
            [path.name for path in self.published()], [f"step-{n:012}.ckpt" for n in (4, 6, 7)]
        )
        for ranks, options, settings in [
            (3, ["--steps", 9, "--no-copy"], {"HIPFILE_PREFER_IO_URING": "false"}),
            (1, ["--steps", 11], {"HIPCPU_QUEUES": "1"}),
        ]:
            *_, restored = map(self.assert_exact, self.published())
            self.assertIn(restored, self.job(ranks, *options, env=settings).stdout)
        self.assertIn("step 11,", self.assert_exact(self.published()[-1]))

    def test_many_small_arrays_and_few_large_ones_are_saved_and_restored(self):
        for arrays, size in [(2500, 40), (2, 4000000)]:
            self.store = self.root / str(arrays)
            self.job(
                1,
                "--steps",
                1,
                "--arrays",
                arrays,
                "--bytes",
                size,
                env={"HIPFILE_STAGING_KB": "256"},
            )
            self.assertIn(self.assert_exact(self.published()[0]), self.job(1, "--steps", 0).stdout)

    def test_a_rod_with_fewer_cells_than_ranks_is_saved(self):
        self.job(4, "--steps", 3, "--arrays", 2, "--bytes", 1)
        self.assert_exact(self.published()[0])

    def check_version_1(self, ranks, step, arrays):
        file, digest = version_1(step, arrays)
        self.store.mkdir()
        (self.store / f"step-{step:012}.ckpt").write_bytes(file)
        self.assertIn(
            f"Restored step {step}, digest {digest}: {len(arrays)} arrays",
            self.job(ranks, "--steps", step + 1).stdout,
        )
        self.origin = step, np.frombuffer(b"".join(arrays), np.uint8)
        self.assertIn(f"step {step + 1},", self.assert_exact(self.published()[-1]))

    def test_a_stored_checkpoint_of_version_1_restores_on_more_ranks_than_arrays(self):
        file = (STORED / "step-000000000003.ckpt").read_bytes()
        entries = struct.iter_unpack("<40sQQQ", file[24 : 24 + 3 * 64])
        arrays = [file[offset : offset + size] for _, offset, size, _ in entries]
        self.assertEqual(version_1(3, arrays)[0], file)
        self.check_version_1(4, 3, arrays)

    def test_large_arrays_of_version_1_restore_in_slices_from_step_0(self):
        chance = random.Random(2)
        self.check_version_1(3, 0, [chance.randbytes(size) for size in (77, 5000001, 300001)])

    def test_other_communicators_and_tiles_with_ghost_cells_work_from_cpp(self):
        program = Path(PROGRAM).with_name("test-checkpoint-mpi")
        self.run_ranks(5, program, self.root)
        for name in "tiles", "alone":
            self.assertEqual(sorted(os.listdir(self.root / name)), [".lock", "step-000000000000.ckpt"])

    def test_the_guides_examples_restart_on_other_ranks_and_stop_at_damage(self):
        def run(ranks, steps, status=0):
            program = Path(PROGRAM).with_name("test-checkpoint-guide")
            return self.run_ranks(ranks, program, self.root, steps, status=status)

        self.assertEqual(run(3, 250).stdout, "250 steps, a fresh start\n")
        self.assertEqual(run(3, 300).stdout, "100 steps, the same generators\n")
        self.assertEqual(run(2, 310).stdout, "10 steps, new generators\n")
        os.truncate(self.root / "runs/1/step-000000000300.ckpt", 5000)
        self.assertIn("300.ckpt: truncated", run(1, 400, status=1).stderr)

    def kill_job(self, chance, restored):
        """Kills one rank or all, within about one checkpoint's time. Returns the last step announced."""
        command = self.command(4, "--steps", 10**9, "--every", 1, *SMALL)
        with subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            env=environment(self.mpi),
        ) as job:
            self.addCleanup(job.terminate)
            output = ""
            while "Published" not in output:
                line = job.stdout.readline()
                self.assertTrue(line, f"the job ended after: {output}")
                output += line
            ranks = [os.pidfd_open(pid) for pid in children(job.pid)]
            self.assertEqual(len(ranks), 4)
            time.sleep(chance.random() * float(re.search(r"([\d.]+) s$", line)[1]))
            for rank in chance.sample(ranks, chance.choice([1, 4])):
                with contextlib.suppress(ProcessLookupError):
                    signal.pidfd_send_signal(rank, signal.SIGKILL)
            output += job.stdout.read()
        for rank in ranks:
            self.assertTrue(select.select([rank], [], [], TIMEOUT)[0])
            os.close(rank)
        self.assertIn(restored, output)
        return int(re.findall(r"Published step (\d+),", output)[-1])

    def test_after_kill_9_at_any_moment_the_newest_checkpoint_restores(self):
        chance, restored = random.Random(1), ""
        for _ in range(int(os.environ.get("KILLS", 4))):
            announced = self.kill_job(chance, restored)
            # The next job would publish a save that all ranks had finished.
            if any(self.store.glob("*.partial")):
                self.job(1, "--steps", 0)
            *_, restored = map(self.assert_exact, self.published())
            self.assertGreaterEqual(self.published()[-1].name, f"step-{announced:012}.ckpt")
        (self.store / f"next-{0:016}.partial").write_bytes(b"left by a killed job")
        self.assertIn(restored, self.job(2, "--steps", 0).stdout)
        self.assertEqual(sorted(self.store.glob("[!.]*")), self.published())

    def test_on_a_full_disk_the_job_says_so_and_the_newest_checkpoint_restores(self):
        # The mount lives in a namespace of its own, so that nothing can leave it behind.
        self.store.mkdir()
        script = 'mount -t tmpfs -o size=600k none "$0" && echo mounted && read -r _'
        with subprocess.Popen(
            ["unshare", "--mount", "sh", "-c", script, self.store],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        ) as holder:
            if not holder.stdout.readline():
                self.skipTest("no privilege to mount a small file system")
            self.store = Path(f"/proc/{holder.pid}/root{self.store}")
            result = self.job(4, "--steps", 9, "--every", 1, "--keep", 9, *SMALL, status=1)
            self.assertIn("No space left", result.stderr)
            self.assertEqual(sorted(self.store.glob("[!.]*")), self.published())
            *_, restored = map(self.assert_exact, self.published())
            self.assertIn(restored, self.job(3, "--steps", 0).stdout)

    def test_a_damaged_checkpoint_is_refused_by_name_and_left_alone(self):
        def flip(at):
            return good[:at] + bytes([good[at] ^ 2]) + good[at + 1 :]

        self.job(1, "--steps", 2, "--every", 1, *SMALL)
        older, newest = self.published()
        good = newest.read_bytes()
        last_cell = len(good[: len(good) // 4096 * 4096].rstrip(b"\0")) - 1
        for ranks, content, cause in [
            (4, flip(last_cell), "array 'block-22': damaged: it does not match its checksum"),
            (1, flip(100), "damaged: the header does not match its checksum"),
            (1, flip(9), "it has format version 515"),
            (1, good[:last_cell], "truncated: the file ends inside array 'block-22'"),
            (1, older.read_bytes(), "it holds step 1"),
        ]:
            with self.subTest(cause):
                newest.write_bytes(content)
                result = self.job(ranks, status=1)
                self.assertEqual(result.stderr.count(f"{newest}: {cause}"), 1, result.stderr)
                self.assertEqual(
                    (self.published(), newest.read_bytes()), ([older, newest], content)
                )
        newest.write_bytes(flip(len(good) - 1))
        result = self.job(3, "--steps", 2, "--fall-back")
        self.assertIn(self.assert_exact(older), result.stdout)
        self.assertIn(f"passed over {newest}: array 'block-22': damaged", result.stderr)
        self.assert_exact(newest)

    def test_the_file_is_flushed_before_the_rename_and_the_directory_after(self):
        log = self.root / "calls"
        strace = ["strace", "-f", "-y", "-o", log, "-e", "trace=fsync,fdatasync,/^rename"]
        if (
            not shutil.which("strace")
            or subprocess.run([*strace, "true"], capture_output=True).returncode
        ):
            self.skipTest("strace is missing or may not trace")
        self.run_command([*strace, *self.command(1, "--steps", 1, *SMALL)], env=self.mpi)
        text = re.sub(r"next-\w+", "next", log.read_text()).replace("fdatasync", "fsync")
        calls = re.findall(r'^\d+ +(fsync|rename)\w*\((?:\d+<|.*?")([^>"]*)', text, re.M)
        store = self.store.resolve()
        self.assertEqual(
            [(call, Path(path)) for call, path in calls],
            [
                ("fsync", store.parent),
                ("fsync", store / "next.partial"),
                ("fsync", store),
                ("fsync", store / "next.partial"),
                ("rename", self.store / "next.partial"),
                ("fsync", store),
            ],
        )

    def test_a_directory_in_use_or_without_a_checkpoint_is_refused(self):
        self.assertIn(f"{self.store}: no checkpoint", self.job(1, "--steps", 0, status=1).stderr)
        with open(self.store / ".lock", "w") as lock:
            fcntl.lockf(lock, fcntl.LOCK_EX)
            result = self.job(1, status=1)
        self.assertIn(f"{self.store}: another job", result.stderr)

    def test_mistakes_on_the_command_line_are_explained(self):
        self.check_command_line(
            [
                ([], "give one directory"),
                ([self.store, "--every", "0"], "--every takes a whole number from 1"),
                ([self.store, "--arrays", "1000001"], "from 1 to 1000000"),
                ([self.store, "--nope"], "unknown option --nope"),
            ]
        )


if __name__ == "__main__":
    unittest.main()
