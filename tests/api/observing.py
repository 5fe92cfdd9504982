"""The log, the summary at exit and the trace, as whole processes leave them.

Usage: observing.py WORKLOAD [HIPFILE_TRACE_SAMPLE]
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import unittest
from collections import Counter
from pathlib import Path

WORKLOAD = sys.argv[1]
SAMPLE = sys.argv[2] if len(sys.argv) > 2 else None
LINE = re.compile(r"hipfile \d+\.\d{6} \[\d+:\d+\] (error|warn|info|debug|stats): .+")


class InScratchDirectory(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.directory = Path(scratch.name)

    def run_steps(self, steps, program=WORKLOAD, **variables):
        environment = {k: v for k, v in os.environ.items() if not k.startswith("HIPFILE_")}
        environment.update({f"HIPFILE_{name}": value for name, value in variables.items()})
        done = subprocess.run([program, *steps.split()], cwd=self.directory, env=environment,
                              capture_output=True, text=True, timeout=120, check=False)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done

    def files(self):
        return sorted(path.name for path in self.directory.iterdir())

    def read(self, name):
        return (self.directory / name).read_text()

    def events(self, name="t.json"):
        return json.loads(self.read(name))

    def calls(self, name="t.json"):
        return [e["name"] for e in self.events(name) if e["name"].startswith("hipFile")]


class Log(InScratchDirectory):
    def labels(self, text):
        for line in text.splitlines():
            self.assertRegex(line, LINE)
        return {LINE.fullmatch(line)[1] for line in text.splitlines()}

    def test_nothing_is_printed_or_written_unless_asked_for(self):
        done = self.run_steps("mistake failing-io", STATS_LEVEL="3", FORCE_COMPAT_MODE="maybe")
        self.assertEqual((done.stderr, self.files()), ("", []))

    def test_each_level_adds_its_own_lines(self):
        expected = set()
        for level in ("error", "warn", "info", "debug"):
            expected.add(level)
            done = self.run_steps("mistake open", LOG_LEVEL=level, FORCE_COMPAT_MODE="maybe",
                                  QUEUE_DEPTH="8")
            self.assertEqual(self.labels(done.stderr), expected)
        self.assertRegex(done.stderr, 'warn: HIPFILE_FORCE_COMPAT_MODE is ignored.*"maybe"')

    def test_a_users_newline_does_not_start_a_line(self):
        self.assertIn('"two?lines"', self.run_steps("mistake", LOG_LEVEL="error").stderr)

    def test_a_file_is_appended_to_and_a_directory_gets_one_for_each_process(self):
        for _ in range(2):
            self.assertEqual(self.run_steps("mistake", LOG_FILE="all.log", LOG_DIR=".").stderr, "")
        self.assertEqual(self.files(), ["all.log"])
        self.assertEqual(self.read("all.log").count("error: "), 2)
        self.run_steps("open fork", LOG_DIR=str(self.directory))
        self.assertEqual(len(list(self.directory.glob("hipfile.*.log"))), 2)

    def test_the_api_wins_over_the_environment(self):
        done = self.run_steps("log-to-file io close", LOG_LEVEL="off")
        self.assertEqual(done.stderr, "")
        self.assertLessEqual({"info", "stats"}, self.labels(self.read("chosen.log")))

    def test_failures_of_asynchronous_work_are_logged_with_cause_and_size(self):
        log = self.run_steps("failing-io", LOG_LEVEL="error").stderr
        self.assertEqual(len(re.findall(r"error: .*5000.*Input/output error", log)), 3, log)


class Summary(InScratchDirectory):
    def test_it_gives_the_totals_and_why_io_was_slow(self):
        log = self.run_steps("io", LOG_LEVEL="error", STATS_LEVEL="1", PREFER_IO_URING="false",
                             BYPASS_WAIT_VALUES="true").stderr
        self.assertIn("reads: 3 done (1 in batches), 0 failed, 15000 bytes", log)
        self.assertIn("writes of 4 KiB to under 8 KiB: 1", log)
        self.assertIn("reads on device 0: 0 direct, 3 staged", log)
        for reason in ("lacks O_DIRECT", "io_uring is refused or off", "wait-values", "peer-to-peer path"):
            self.assertRegex(log, rf"stats: slower path, \d+ times: .*{reason}")
        self.assertNotIn("staging ran short", log)

    def test_it_needs_the_info_level_or_a_statistics_level_and_comes_once(self):
        self.assertEqual(self.run_steps("io", LOG_LEVEL="error").stderr, "")
        self.assertNotIn("stats:", self.run_steps("io", LOG_LEVEL="info", STATS_LEVEL="0").stderr)
        log = self.run_steps("io close io close", LOG_LEVEL="info").stderr
        self.assertEqual(re.findall(r"stats: reads: (\d+)", log), ["6"])
        self.assertEqual(len(re.findall("info: slower path: .*lacks O_DIRECT", log)), 1)


class Trace(InScratchDirectory):
    def test_it_shows_calls_by_thread_and_io_by_stream_without_a_close(self):
        streams = self.run_steps("io", TRACE="t.json").stdout.splitlines()
        events = self.events()
        self.assertEqual(self.calls(), [
            "hipFileHandleRegister", "hipFileWrite", "hipFileBatchIOSetUp", "hipFileBatchIOSubmit",
            "hipFileBatchIOGetStatus", "hipFileReadAsync", "hipFileReadAsync"])
        named = {e["tid"] for e in events if e["name"] == "thread_name"}
        self.assertEqual({e["tid"] for e in events}, named)

        begins = {e["id2"]["local"]: e for e in events if e["ph"] == "b"}
        ends = {e["id2"]["local"]: e for e in events if e["ph"] == "e"}
        self.assertEqual(begins.keys(), ends.keys())
        self.assertTrue(all(begins[key]["ts"] <= ends[key]["ts"] for key in begins))
        spans = {e["name"]: e for e in events if e["ph"] in "bX"}
        self.assertEqual(spans["hipFileWrite"]["args"], {"result": 5000})
        batch = next(name for name in spans if name.startswith("batch ")).split(":")[0]
        for owner in (*streams, batch):
            self.assertIn(f"{owner}: queued", spans)
            self.assertEqual(spans[f"{owner}: file read"]["args"]["bytes"], 5000)
        for stream in streams:
            self.assertEqual(spans[f"{stream}: operation"]["args"]["bytes"], 5000)
            self.assertEqual(spans[f"{stream}: copy"]["args"]["bytes"], 5000)
        self.assertEqual(spans["copy"]["args"], {"result": 5000})

    def test_a_stream_operation_of_several_steps_shows_its_copies(self):
        done = self.run_steps("io", TRACE="t.json", PIECE_KB="4", PARALLELISM="1")
        begun = Counter(event["name"] for event in self.events() if event["ph"] == "b")
        # 5,000 bytes at an offset that is bound late may touch three pages.
        self.assertEqual([begun[f"{stream}: copy"] for stream in done.stdout.splitlines()], [3, 3])

    def test_more_spans_than_its_buffer_holds_all_arrive_and_odd_names_stay_text(self):
        self.run_steps("many", TRACE="t.json")
        events = self.events()
        threads = Counter(e["tid"] for e in events if e["name"] == "hipFileStatsStart")
        self.assertEqual(list(threads.values()), [5000, 5000])
        self.assertIn({"name": 'a"b\\c\n\xff'}, [e["args"] for e in events])

    def test_it_is_whole_and_mostly_written_when_the_process_vanishes(self):
        self.run_steps("many vanish", TRACE="t.json")
        self.assertGreater(len(self.calls()), 7000)

    def test_it_is_whole_and_says_so_when_the_file_cannot_grow(self):
        log = self.run_steps("small-files many", TRACE="t.json", LOG_LEVEL="error").stderr
        self.assertEqual(log.count("tracing has stopped"), 1)
        self.assertGreater(len(self.calls()), 1000)

    def test_no_process_or_forked_child_overwrites_anothers_file(self):
        self.run_steps("open fork", TRACE="t.json")
        first = self.read("t.json")
        self.run_steps("open", TRACE="t.json")
        self.assertEqual(self.read("t.json"), first)
        self.assertEqual(sorted(self.calls(name) for name in self.files()), [
            ["hipFileDriverOpen"], ["hipFileDriverOpen"],
            ["hipFileDriverOpen", "hipFileDriverClose"]])
        for name in set(self.files()) - {"t.json"}:
            self.assertEqual({f"t.{e['pid']}.json" for e in self.events(name)}, {name})

    def test_percent_p_stands_for_the_process_id(self):
        self.run_steps("open", TRACE="%s-%p")
        [name] = self.files()
        self.assertEqual(name, f"%s-{self.events(name)[0]['pid']}")

    def test_a_path_that_cannot_be_written_is_logged_and_the_program_runs_on(self):
        for path in ("missing/t.json", "x" * 5000):
            log = self.run_steps("io", TRACE=path, LOG_LEVEL="error").stderr
            self.assertEqual(log.count("HIPFILE_TRACE: tracing has stopped"), 1)


@unittest.skipUnless(SAMPLE, "the samples are not built")
class Sample(InScratchDirectory):
    def test_it_prints_the_version_and_loads_no_hip_runtime(self):
        os.environ["LD_DEBUG"] = "files"
        self.addCleanup(os.environ.pop, "LD_DEBUG")
        done = self.run_steps("", program=SAMPLE, TRACE="t.json")
        self.assertEqual(done.stdout.splitlines()[0], "hipFILE version: 0.7.0")
        self.assertRegex(done.stderr, "calling init: .*libhipfile")
        self.assertNotRegex(done.stderr, "calling init: .*(amdhip|hipcpu|hipcuda)")
        self.assertEqual(self.calls()[-2:], ["hipFileDriverGetProperties", "hipFileDriverClose"])


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], "-v"])
