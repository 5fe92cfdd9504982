"""fortran-heat against a NumPy model of its solver, and the programs of tests/fortran."""

import os
import re
import unittest
from pathlib import Path

import numpy as np

from sample import PROGRAM, SampleTest

PROGRAMS = Path(PROGRAM).parent
GUIDE = Path(__file__).parents[2] / "docs/guides/fortran.md"


def solve(steps):
    i, j = np.ogrid[1:98, 1:62]
    u = (7 * i + 13 * j * j) % 101 / 3
    for _ in range(steps):
        g = np.pad(u, 1)
        u = u / 2 + ((g[:-2, 1:-1] + g[2:, 1:-1]) + (g[1:-1, :-2] + g[1:-1, 2:])) / 8
    return u


class Sample(SampleTest):
    def job(self, ranks, steps, status=0):
        return self.run_ranks(ranks, PROGRAM, self.root / "run1", steps, status=status)

    def test_it_restarts_bit_for_bit_on_other_ranks_and_numpy_reads_it_the_right_way_round(self):
        self.assertIn("Starting afresh", self.job(4, 7).stdout)
        self.assertIn("Restored step 7", self.job(3, 12).stdout)
        printed = self.job(1, 16).stdout
        self.assertIn("Restored step 12", printed)
        self.assertEqual(float(printed.split()[-1]), np.cumsum([0.1] * 16)[-1])

        if "PYTHON" not in os.environ:
            self.skipTest("the Python package cannot be loaded")
        (example,) = re.findall(r"```python\n(.*?)```", GUIDE.read_text(), re.S)
        script = example + "import numpy; numpy.save('u.npy', u)"
        self.run_command([os.environ["PYTHON"], "-B", "-c", script], cwd=self.root)
        np.testing.assert_array_equal(np.load(self.root / "u.npy"), solve(16), strict=True)

    def test_a_damaged_checkpoint_is_not_a_fresh_start(self):
        self.job(1, 1)
        (path,) = self.root.glob("run1/*.ckpt")
        os.truncate(path, path.stat().st_size // 2)
        result = self.job(2, 2, status=1)
        self.assertIn(f"fortran-heat: {path}", result.stderr)
        self.assertEqual(result.stdout, "")


class Module(SampleTest):
    def alone(self, test, status=0):
        return self.run_command([PROGRAMS / "test-fortran", test, self.root / "store"], status)

    def test_every_type_and_rank_comes_back(self):
        self.alone("types")

    def test_ghost_cells_and_sections_are_placed_and_their_surroundings_left_alone(self):
        self.alone("ghosts")

    def test_values_come_back(self):
        self.alone("values")

    def test_mistakes_are_named_in_fortrans_terms(self):
        self.alone("mistakes")

    def test_steps_are_listed_protected_and_chosen(self):
        self.alone("steps")

    def test_flags_have_their_meaning(self):
        self.alone("flags")

    def test_a_failure_without_stat_ends_the_program(self):
        self.assertIn("sluice: there is no checkpoint", self.alone("unasked", status=1).stderr)

    def test_ranks_fail_together_and_the_guides_examples_work(self):
        self.run_ranks(3, PROGRAMS / "test-fortran-mpi", self.root / "store")

    def test_an_array_that_might_be_copied_does_not_compile(self):
        source = self.root / "part.f90"
        for declared, passed, status in [(", target", "u", 0), ("", "u", 1), (", target", "2*u", 1)]:
            with self.subTest(declared=declared, passed=passed):
                source.write_text(
                    f"use sluice\nreal{declared} :: u(3)\ntype(sluice_part) :: part\n"
                    f"part = sluice_part('u', {passed})\nend\n"
                )
                include = "-I" + os.environ["MODULES"]
                self.run_command([os.environ["FC"], "-fsyntax-only", include, source], status)


if __name__ == "__main__":
    unittest.main()
