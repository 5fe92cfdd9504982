"""What the tests of the sample programs share. ctest names the program in PROGRAM."""

import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np

PROGRAM = os.environ["PROGRAM"]
TIMEOUT = 120
ON_CPU = os.environ.get("HIP_RUNTIME", "cpu") == "cpu"

# Every one of these must give the same bytes.
SETTINGS = [
    {"HIPFILE_PREFER_IO_URING": "false"},
    {"HIPFILE_BYPASS_WAIT_VALUES": "true"},
    {"HIPCPU_QUEUES": "1", "HIPFILE_STAGING_KB": "64"},
    {"HIPCPU_DIRECT_IO": "1"},
    {"HIPCPU_DISABLE": "kernels"},
]


def checksum(data):
    """The kernel of samples/common/checksum.h, as the programs print it."""
    words = np.frombuffer(data + bytes(-len(data) % 8), "<u8")
    index = np.arange(1, len(words) + 1, dtype=np.uint64)
    x = (words + index * np.uint64(0x9E3779B97F4A7C15)) * np.uint64(0xBF58476D1CE4E5B9)
    return f"{int((x ^ (x >> np.uint64(32))).sum(dtype=np.uint64)):016x}"


def unescape(text):
    def byte(match):
        return bytes([int(match[1], 16)]) if match[1] else b"\\"

    return re.sub(rb"\\(?:x(..)|\\)", byte, text.encode()).decode(errors="surrogateescape")


def rows(listing):
    return [[unescape(cell) for cell in line.split("\t")] for line in listing.split("\n")[:-1]]


def environment(extra=None):
    return {**os.environ, **(extra or {})}


def mpi_settings(root):
    return {
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
        "OMPI_MCA_hwloc_base_binding_policy": "none",
        "OMPI_MCA_mpi_yield_when_idle": "1",
        "OMPI_MCA_odls_base_sigkill_timeout": "0",
        # Shared memory and loopback only, with Open MPI's own files where they get removed.
        "OMPI_MCA_pml": "ob1",
        "OMPI_MCA_btl": "self,vader",
        "OMPI_MCA_plm": "isolated",
        "OMPI_MCA_oob_tcp_if_include": "lo",
        "OMPI_MCA_ess_singleton_isolated": "1",
        "OMPI_MCA_btl_vader_backing_directory": str(root),
        "OMPI_MCA_orte_tmpdir_base": str(root),
        # hwloc's plugins probe displays and name PCI devices, which takes seconds under a sanitizer.
        "HWLOC_PLUGINS_PATH": str(root / "none"),
        # Open MPI leaks from modules that it has unloaded, which no suppression can name.
        "ASAN_OPTIONS": "detect_leaks=0",
    }


class SampleTest(unittest.TestCase):
    def setUp(self):
        # /tmp is often in memory, where there is no direct I/O.
        scratch = tempfile.TemporaryDirectory(
            prefix="sample-", dir=os.environ.get("TMPDIR", "/var/tmp")
        )
        self.addCleanup(scratch.cleanup)
        self.root = Path(scratch.name)

    def run_command(self, command, status=0, env=None, **options):
        result = subprocess.run(
            [str(word) for word in command],
            env=environment(env),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=TIMEOUT,
            **options,
        )
        self.assertNotRegex(result.stderr, "Sanitizer|runtime error")
        self.assertEqual(result.returncode, status, result.stderr)
        return result

    def run_program(self, *arguments, **options):
        return self.run_command([PROGRAM, *arguments], **options)

    def run_ranks(self, ranks, *command, status=0):
        launcher = [os.environ["MPIEXEC"], "-n", ranks] if ranks > 1 else []
        return self.run_command([*launcher, *command], status, mpi_settings(self.root))

    def check_command_line(self, mistakes):
        self.assertIn("Usage:", self.run_program("--help").stdout)
        for arguments, message in mistakes:
            with self.subTest(arguments):
                result = self.run_program(*arguments, status=2)
                self.assertIn(message, result.stderr)
                self.assertIn("--help", result.stderr)
