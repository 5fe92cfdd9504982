"""checkpoint-bench at a tiny size. The program itself checks each cell that a way restores."""

import unittest

from sample import PROGRAM, SampleTest


class Bench(SampleTest):
    def test_every_way_restores_both_splits_and_every_target_gets_a_row(self):
        work = self.root / "work"
        work.mkdir()
        (work / "mine").write_text("kept")
        printed = self.run_ranks(2, PROGRAM, work, "--arrays", 3, "--edge", 6, "--rounds", 1).stdout
        self.assertIn("ranks 2x1x1 and then 1x1x2", printed)
        for way in ["Sluice", "MPI-IO", "HDF5"]:
            self.assertRegex(printed, rf"(?m)^\| {way}[^|]*(\| \d+[^|]*){{3}}\|$")
        self.assertEqual(printed.count("| met |") + printed.count("| missed |"), 6)
        self.assertEqual([path.name for path in work.iterdir()], ["mine"])

    def test_mistakes_on_the_command_line_are_named(self):
        self.check_command_line([([], "one directory"), ([".", "--rounds", 0], "rounds")])


if __name__ == "__main__":
    unittest.main()
