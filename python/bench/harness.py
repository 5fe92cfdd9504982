"""What a row of the benchmark is, how it is timed, and what several rows share."""

from __future__ import annotations

import ctypes
import dataclasses
import mmap
import multiprocessing
import os
import pathlib
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

MIB = 1 << 20
THREADS = 16
CHUNK = 4 * MIB
HEADING = "| Job | Sluice | Against | Speed over it | Target | Extra memory |\n" + "|---" * 6 + "|"

Run = Callable[[], Any]


@dataclasses.dataclass
class Setup:
    """A directory of the row's own, and the sizes that the command line gives."""

    directory: str
    model_bytes: int
    files: int


@dataclasses.dataclass
class Timed:
    """The result of a run that times itself, as another process does."""

    seconds: float
    result: Any = None


@dataclasses.dataclass
class Rival:
    name: str
    run: Run | Mapping[str, Run]
    """Or several ways, such as numbers of workers, of which the fastest counts."""
    target: float | None = None
    checked: bool = True


@dataclasses.dataclass
class Job:
    title: str
    ours: Run
    rivals: list[Rival]
    prepare: Callable[[], object]
    """Runs before each contender, and is not timed."""
    check: Callable[[Any], bool]
    """Gets each contender's first result."""
    size: int
    """The bytes that a run moves."""
    kept: int | None = None
    """The bytes that our result holds, if not `size`: 0 for a save."""
    measures_memory: bool = True


def evict(paths: Iterable[str]) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
        os.close(descriptor)


def warm(paths: Iterable[str]) -> None:
    buffer = bytearray(CHUNK)
    for path in paths:
        with open(path, "rb", buffering=0) as file:
            while file.readinto(buffer):
                pass


def flush(path: str) -> None:
    with open(path, "rb") as file:
        os.fsync(file.fileno())


def in_threads(work: Callable[[Any], object], items: Sequence[Any], threads: int = THREADS) -> None:
    def share(first: int) -> None:
        for item in items[first::threads]:
            work(item)

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(share, range(threads)))


def huge_pages(size: int) -> memoryview:
    memory = mmap.mmap(-1, -(-size // CHUNK) * CHUNK, mmap.MAP_PRIVATE)
    memory.madvise(mmap.MADV_HUGEPAGE)
    return memoryview(memory)


def bare_program(name: str, directory: str) -> Callable[..., Timed]:
    """Compiles bare/NAME.c, which prints the seconds that its work took, and gives its caller."""
    source, program = pathlib.Path(__file__).parent / "bare" / f"{name}.c", f"{directory}/{name}"
    compiler = os.environ.get("CC", "cc")
    flags = ["-O2", "-D_GNU_SOURCE", "-pthread"]
    subprocess.run([compiler, *flags, source, "-o", program, "-luring"], check=True)
    return lambda *words: Timed(float(subprocess.check_output([program, *map(str, words)])))


def status_bytes(field: str) -> int:
    lines = pathlib.Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(field))


def memory_beyond_tensors(job: Job) -> int:
    """In a child, where the library starts afresh and so has yet to take its staging."""
    context = multiprocessing.get_context("fork")
    peak = context.Value("q")
    kept = job.size if job.kept is None else job.kept

    def measure() -> None:
        ctypes.CDLL(None).malloc_trim(0)
        pathlib.Path("/proc/self/clear_refs").write_text("5")
        before = status_bytes("VmRSS")
        job.ours()
        peak.value = status_bytes("VmHWM") - before - kept  # type: ignore[attr-defined]

    job.prepare()
    child = context.Process(target=measure)
    child.start()
    child.join()
    if child.exitcode:
        sys.exit(f"{job.title}: measuring the memory failed")
    return int(peak.value)  # type: ignore[attr-defined]


def refresh_memory(size: int) -> None:
    """Gives every run the same start. Its heap has no pages left from an earlier run, and the
    kernel's free pages have just been used: a virtual machine's host takes idle ones away."""
    ctypes.CDLL(None).malloc_trim(0)
    pages = huge_pages(size)[::4096]
    pages[:] = bytes(len(pages))


def ways_of(rival: Rival) -> dict[str, Run]:
    if isinstance(rival.run, Mapping):
        return {f"{rival.name}, {way}": run for way, run in rival.run.items()}
    return {rival.name: rival.run}


def time_rounds(job: Job, rounds: int) -> dict[str, list[float]]:
    contenders = [("Sluice", job.ours, True)]
    contenders += [(*way, rival.checked) for rival in job.rivals for way in ways_of(rival).items()]
    times: dict[str, list[float]] = {name: [] for name, _, _ in contenders}
    for turn in range(rounds):
        for name, run, checked in contenders:
            job.prepare()
            refresh_memory(job.size)
            start = time.perf_counter()
            result = run()
            seconds = time.perf_counter() - start
            if isinstance(result, Timed):
                seconds, result = result.seconds, result.result
            times[name].append(seconds)
            if turn == 0 and checked and not job.check(result):
                sys.exit(f"{job.title}: {name} gave the wrong bytes")
            del result
        contenders.insert(0, contenders.pop())
    return times


def report(job: Job, rounds: int) -> str:
    """A line of the table for each rival."""
    times = time_rounds(job, rounds)
    ours = times["Sluice"]
    title, seconds, memory = job.title, f"{statistics.median(ours):.2f} s", ""
    if job.measures_memory:
        memory = f"{max(0, memory_beyond_tensors(job)) / MIB:.0f} MiB"
    lines = []
    for rival in job.rivals:
        best = min(ways_of(rival), key=lambda way: statistics.median(times[way]))
        ratios = [theirs / own for theirs, own in zip(times[best], ours)]
        median, target = statistics.median(ratios), ""
        if rival.target:
            target = f"≥ {rival.target}×" + ("" if median >= rival.target else " **missed**")
        speed = f"{median:.2f}× ({min(ratios):.2f}–{max(ratios):.2f})"
        lines.append(f"| {' | '.join([title, seconds, best, speed, target, memory])} |")
        title = seconds = memory = ""
    return "\n".join(lines)
