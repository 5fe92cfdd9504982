"""sluice run. Usage: test_run.py SLUICE PROGRAM"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SLUICE, PROGRAM = map(Path, sys.argv[1:3])
LIB = SLUICE.parent.parent / "lib"
OTHER = PROGRAM.parent / "libhipfile.so.0"
OURS = "Success"


def run(*command, **variables):
    return subprocess.run(command, env={**os.environ, **variables}, capture_output=True, text=True,
                          check=False)


def answers(*command, **variables):
    return run(*command, **variables).stdout.split()


class Run(unittest.TestCase):
    def setUp(self):
        self.scratch = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.scratch)

    def test_it_wins_over_an_rpath_where_the_library_path_does_not(self):
        self.assertEqual(answers(PROGRAM, LD_LIBRARY_PATH=str(LIB)), ["other"])
        self.assertEqual(answers(SLUICE, "run", PROGRAM), [OURS])

    def test_it_wins_over_a_copy_that_is_opened_by_name_or_by_path(self):
        renamed = shutil.copy(OTHER, self.scratch / "libhipfile-1a2b3c4d.so.0.7")
        names = ["libhipfile.so", OTHER, renamed]
        self.assertEqual(answers(PROGRAM, *names), ["other"] * 4)
        self.assertEqual(answers(SLUICE, "run", PROGRAM, *names), [OURS] * 4)

    def test_it_wins_over_a_preloaded_copy_which_stays_in_the_list(self):
        done = answers(SLUICE, "run", "sh", "-c", '"$0"; echo "$LD_PRELOAD"', PROGRAM,
                       LD_PRELOAD=str(OTHER))
        self.assertEqual((done[0], done[1].split(":")[-1]), (OURS, str(OTHER)))

    def test_other_libraries_are_still_found_through_the_callers_run_path(self):
        self.assertEqual(answers(SLUICE, "run", PROGRAM, "libhipfile-plugin.so"), [OURS, "other"])
        by_origin = "$ORIGIN/libhipfile-plugin.so"
        self.assertEqual(answers(SLUICE, "run", PROGRAM, by_origin), [OURS, "other"])

    def test_arguments_status_and_signals_pass_through(self):
        done = run(SLUICE, "run", "--", "sh", "-c", 'printf "[%s]" "$@"; exit 42', "sh", "--help",
                   "a b", "")
        self.assertEqual((done.returncode, done.stdout, done.stderr), (42, "[--help][a b][]", ""))
        self.assertEqual(run(SLUICE, "run", "sh", "-c", "kill $$").returncode, -signal.SIGTERM)

    def test_mistakes_are_named(self):
        for arguments, status, words in [([], 2, "name a program"), (["--"], 2, "name a program"),
                                         (["--fast", "sh"], 2, "--fast"),
                                         (["no-such-program"], 127, "no-such-program"),
                                         ([self.scratch], 126, str(self.scratch))]:
            done = run(SLUICE, "run", *arguments)
            self.assertEqual(done.returncode, status)
            self.assertIn(words, done.stderr)

    def test_an_installation_that_cannot_be_preloaded_runs_nothing(self):
        for name, libraries, words in [("a b", ["libhipfile.so.0"], "space"),
                                       ("partial", [], "libhipfile.so.0")]:
            for directory in ("bin", "lib"):
                (self.scratch / name / directory).mkdir(parents=True)
            for library in ["libsluice-run.so", *libraries]:
                shutil.copy(LIB / library, self.scratch / name / "lib")
            done = run(shutil.copy(SLUICE, self.scratch / name / "bin"), "run", PROGRAM)
            self.assertEqual((done.returncode, done.stdout), (1, ""))
            self.assertIn(words, done.stderr)


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], "-v", *sys.argv[3:]])
