import array
import asyncio
import concurrent.futures
import errno
import mmap
import os
import pickle
from pathlib import Path

import numpy as np
import pytest

import sluice

DATA = np.random.default_rng(0).bytes(3 * 2**20 + 8)


class OnlyDLPack:
    def __init__(self, inner):
        self.inner = inner

    def __dlpack_device__(self):
        return self.inner.__dlpack_device__()

    def __dlpack__(self, **options):
        return self.inner.__dlpack__(**options)


@pytest.fixture
def file():
    Path("data").write_bytes(DATA)
    with sluice.File("data") as opened:
        yield opened


@pytest.mark.parametrize("direct", [False, True])
@pytest.mark.parametrize("size", [1, 4097, len(DATA)])
def test_bytes_come_back_from_any_offset(size, direct):
    with sluice.File("data", "w+", direct=direct) as file:
        assert file.pwrite(DATA, size, file_offset=3).get() == size
        assert file.write(b"abc") == 3
        file.sync()
        first, second = bytearray(size + 5), bytearray(size + 5)
        assert file.pread(first, file_offset=3).get() == size
        assert file.raw_read(second, file_offset=3, dev_offset=5) == size
    assert Path("data").read_bytes() == b"abc" + DATA[:size]
    assert first == DATA[:size] + bytes(5) and second == bytes(5) + DATA[:size]


@pytest.mark.parametrize(
    "buffer",
    [
        bytearray(96),
        array.array("d", range(12)),
        mmap.mmap(-1, 96),
        np.zeros((5, 3, 4), np.float32)[2:4],
        np.zeros(8, [("Offset", "<f8"), ("y", ">i4")]),
        OnlyDLPack(np.zeros((4, 6), np.complex64)[1:3]),
    ],
    ids=lambda buffer: type(buffer).__name__,
)
def test_any_kind_of_buffer_is_filled(file, buffer):
    assert file.read(buffer, file_offset=7) == 96
    assert bytes(getattr(buffer, "inner", buffer)) == DATA[7:103]


@pytest.mark.parametrize(
    "buffer, options, refusal, words",
    [
        (b"abc", {}, ValueError, "read-only"),
        (np.zeros((4, 4)).T, {}, ValueError, "not C-contiguous"),
        (OnlyDLPack(np.zeros(8)[::2]), {}, ValueError, "not C-contiguous"),
        (np.array([None]), {}, TypeError, "Python objects"),
        ([1, 2], {}, TypeError, "neither the buffer protocol"),
        (bytearray(4), {"size": 5}, ValueError, "buffer of 4"),
        (bytearray(4), {"size": -1}, ValueError, "buffer of 4"),
        (bytearray(4), {"size": 2.0}, TypeError, "integer"),
        (bytearray(4), {"file_offset": -1}, ValueError, "cannot lie in a file"),
        (bytearray(4), {"file_offset": 2**64}, ValueError, "cannot lie in a file"),
    ],
)
def test_a_bad_request_is_refused_at_the_call(file, buffer, options, refusal, words):
    with pytest.raises(refusal, match=words):
        file.pread(buffer, **options)


def test_empty_buffers_and_the_end_of_the_file_give_zero(file):
    assert file.read(np.empty((0, 3))) == file.pread(bytearray()).get() == 0
    assert file.pread(bytearray(8), file_offset=len(DATA) + 1).get() == 0


def test_misuse_of_a_file_is_named(file):
    with pytest.raises(FileNotFoundError, match="absent"):
        sluice.File("absent")
    with pytest.raises(ValueError, match="flags are one of"):
        sluice.File("data", "a")
    with pytest.raises(ValueError, match="not open for writing"):
        file.pwrite(b"x")
    os.mkfifo("pipe")
    with pytest.raises(sluice.Error, match="pipe: .*regular file"):
        sluice.File("pipe")
    file.close()
    with pytest.raises(ValueError, match="data is closed"):
        file.read(bytearray(1))


def test_more_reads_than_a_batch_holds_all_arrive(run_python):
    Path("data").write_bytes(DATA)
    program = """
        import sluice
        out = memoryview(bytearray(3000 * 100))
        with sluice.File("data") as file:
            for at in range(0, len(out), 100):
                file.pread(out[at : at + 100], file_offset=at)
        print(out == open("data", "rb").read(len(out)))
    """
    assert run_python(program, HIPFILE_BATCH_SIZE="2") == "True"


def test_many_buffers_move_with_one_future(file):
    offsets = [len(DATA) - 3, 7, 7, 2**20, len(DATA) + 1, 0] * 500
    buffers = [bytearray(size) for size in [10, 4097, 1, 9000, 5, 0] * 500]
    counts = file.pread_many(buffers, offsets).result(60)
    assert counts == [3, 4097, 1, 9000, 0, 0] * 500
    assert all(b[:n] == DATA[at : at + n] for b, n, at in zip(buffers, counts, offsets))
    with sluice.File("out", "w") as out:
        assert out.pwrite_many([b"cd", b"ab"], np.array([2, 0])).get() == [2, 2]
        assert out.pwrite_many([], []).get() == []
    assert Path("out").read_bytes() == b"abcd"


@pytest.mark.parametrize(
    "offsets, blocks, refusal, words",
    [
        ([0], [4], IndexError, "not all among 4"),
        ([0], [-1], IndexError, "not all among 4"),
        ([0, 8], [1], ValueError, "2 offsets for 1 blocks"),
        ([-8], [1], ValueError, "cannot lie in a file"),
        ([0, 8], np.array([False, True]), TypeError, "not a mask"),
        ([0.5], [1], TypeError, "integer"),
    ],
)
def test_bad_blocks_are_refused_at_the_call(file, offsets, blocks, refusal, words):
    with pytest.raises(refusal, match=words):
        file.pread_many(np.zeros((4, 8)), offsets, blocks=blocks)


def test_futures_work_with_the_standard_library(file):
    futures = [file.pread(bytearray(size)) for size in (1, 2, 3)]
    assert {each.result() for each in concurrent.futures.as_completed(futures, 60)} == {1, 2, 3}

    async def read():
        return await asyncio.wrap_future(file.pread(bytearray(9)))

    assert asyncio.run(read()) == 9


def test_threads_share_a_file(file):
    def read(at):
        buffer = bytearray(2000)
        file.pread(buffer, file_offset=at).get() if at % 2 else file.read(buffer, file_offset=at)
        return buffer == DATA[at : at + 2000]

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        assert all(pool.map(read, range(500)))


def test_a_failed_write_is_raised_once_even_if_nobody_asks(run_python):
    program = """
        import resource, sluice
        resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))
        with sluice.File("asked", "w") as file:
            print(file.pwrite(b"x", file_offset=100).exception())
        try:
            with sluice.File("unasked", "w") as file:
                file.pwrite(b"x", file_offset=100)
        except OSError as error:
            print(error.errno, error.filename)
    """
    asked, unasked = run_python(program).splitlines()
    assert asked.endswith("File too large: 'asked'") and unasked == f"{errno.EFBIG} unasked"


def test_a_pickled_file_is_opened_anew(file):
    buffer = bytearray(10)
    assert pickle.loads(pickle.dumps(file)).read(buffer) == 10 and buffer == DATA[:10]
    with pytest.raises(TypeError, match="open for writing"):
        pickle.dumps(sluice.File("other", "w"))


def test_a_dropped_file_leaves_no_descriptor(file):
    before = len(os.listdir("/proc/self/fd"))
    for _ in range(20):
        sluice.File("data").read(bytearray(1))
    assert len(os.listdir("/proc/self/fd")) <= before
