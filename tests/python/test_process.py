"""The interpreter around the I/O: no runtime, the GIL, signals, forks and exit."""

import os
from pathlib import Path

import numpy as np
import pytest

import sluice
import sluice.numpy


def test_host_memory_needs_no_hip_runtime_and_no_other_package(run_python):
    np.save("x.npy", np.arange(6, dtype=np.uint8))
    program = """
        import sys, sluice
        buffer = bytearray(6)
        sluice.open("x.npy").load_into({"x": buffer})
        sluice.save_async("y.safetensors", {"y": buffer}).result()
        sluice.File("z", "w").pwrite(buffer).get()
        assert len(list(sluice.Loader("x.npy", 2, rows=True))) == 3
        maps = open("/proc/self/maps").read()
        print(list(buffer), "libamdhip" in maps or "libhip" in maps, "numpy" in sys.modules)
    """
    assert run_python(program) == "[0, 1, 2, 3, 4, 5] False False"


@pytest.mark.skipif(os.path.exists("/dev/kfd"), reason="this machine has a GPU")
def test_a_stream_with_no_gpu_gives_the_librarys_sentence(run_python):
    program = """
        import sluice
        try:
            sluice.File("data", "w").raw_write_async(b"x", 0)
        except sluice.Error as error:
            print(error)
    """
    assert "hip" in run_python(program).lower()


def test_a_bad_setting_is_named(run_python):
    program = """
        import sluice
        try:
            sluice.File("data", "w")
        except sluice.Error as error:
            print(error)
    """
    assert "HIPFILE_THREADS" in run_python(program, HIPFILE_THREADS="many")


@pytest.mark.parametrize(
    "function, call",
    [
        ("transfer_now", "file.read(buffer, 2**20)"),
        ("load", "model.load_into({'x': buffer})"),
        ("wait_job", "model.load_into({'x': buffer})"),
        ("save", "sluice.save('other', {'x': buffer}, sync=False)"),
        ("open_set", "sluice.open('model')"),
    ],
)
def test_other_threads_run_during_io(run_python, function, call):
    """With this switch interval, another thread runs only if a call gives up the GIL. Only its turns
    inside the one native function count, since Python's own calls give it up too."""
    program = f"""
        import sys, threading, time, sluice
        buffer, turns, inside = bytearray(2**22), 0, False
        sluice.save("model", {{"x": buffer}}, sync=False)
        file, model = sluice.File("model"), sluice.open("model")

        def watched(*arguments, real=sluice._native.{function}):
            global inside
            inside = True
            result = real(*arguments)
            inside = False
            return result

        def count():
            global turns
            while True:
                time.sleep(0.0001)
                turns += inside

        sluice._native.{function} = watched
        sys.setswitchinterval(1000)
        threading.Thread(target=count, daemon=True).start()
        deadline = time.monotonic() + 30
        while turns < 3 and time.monotonic() < deadline:
            {call}
        print(turns >= 3)
    """
    assert run_python(program) == "True"


@pytest.mark.parametrize(
    "call",
    [
        "file.read(array)",
        "file.pread(array).get()",
        "with file: file.raw_read_async(array, stream).check_bytes_done()",
        "with file: file.pread(array).get()",
        "sluice.open('x.npy').load_into({'x': array})",
        "sluice.open('x.npy').load_into_async({'x': array}, stream).result()",
        "sluice.save('x.npy', {'x': array})",
    ],
)
def test_ctrl_c_ends_a_wait_that_would_never_end(run_python, call):
    np.save("x.npy", np.arange(4))
    program = f"""
        import os, signal, threading, numpy, device, sluice
        signal.signal(signal.SIGINT, signal.default_int_handler)
        stream, file = device.Stream(), sluice.File("x.npy")
        array = device.InterfaceArray(numpy.zeros(4, int), stream)
        release = stream.hold()
        try:
            threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
            {call}
        except KeyboardInterrupt:
            print("interrupted")
        release()
    """
    assert run_python(program) == "interrupted"
    assert np.load("x.npy").tolist() == [0, 1, 2, 3]


def test_ctrl_c_during_a_stalled_save_leaves_the_earlier_file(run_python):
    """The save is put on a held stream, which stands in for a stalled disk."""
    program = """
        import signal, threading, device, sluice
        sluice.save("model", {"earlier": b"a"})
        stream, start = device.Stream(), sluice._native.save
        release = stream.hold()

        def start_stalled(*arguments):
            job = start(*arguments[:-1], ([(stream.ptr, 0)], True))
            signal.setitimer(signal.ITIMER_REAL, 0.5)
            return job

        sluice._native.save = start_stalled
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            sluice.save("model", {"later": b"b"})
        except KeyboardInterrupt:
            release()
        for thread in set(threading.enumerate()) - {threading.current_thread()}:
            thread.join()
        print(list(sluice.open("model")))
    """
    assert run_python(program) == "['earlier']"
    assert os.listdir() == ["model"]


@pytest.mark.parametrize(
    "call", ["sluice.File('data', 'w').pwrite(array)", "sluice.save_async('data', {'x': array})"]
)
def test_exit_waits_for_a_write_that_nobody_waits_for(run_python, call):
    program = f"""
        import threading, numpy, device, sluice
        stream = device.Stream()
        array = device.InterfaceArray(numpy.frombuffer(b"last words", "u1"), stream)
        later = threading.Timer(0.5, stream.hold())
        later.daemon = True
        {call}
        later.start()
    """
    run_python(program)
    assert Path("data").read_bytes().endswith(b"last words")


def test_an_exit_that_passes_the_interpreter_by_names_the_unfinished_save(run_python):
    program = """
        import ctypes, os, device, sluice
        os.dup2(1, 2)
        sluice.save("finished", {"x": b"a"})
        stream = device.Stream()
        array = device.InterfaceArray(device.np.zeros(1), stream)
        stream.hold()
        sluice.save_async("lost", {"x": array})
        ctypes.CDLL(None).exit(0)
    """
    assert run_python(program) == f"sluice: {os.getcwd()}/lost: the process is exiting, and its save has not ended"
    assert os.listdir() == ["finished"]


def test_exit_is_clean_with_reads_and_a_loader_in_flight(run_python):
    np.save("x.npy", np.zeros((2**10, 2**14), np.uint8))
    program = """
        import sluice
        batches = iter(sluice.Loader("x.npy", 8, rows=True))
        batch, file = next(batches), sluice.File("x.npy")
        for _ in range(8):
            file.pread(bytearray(2**24))
        print(batch.shape)
    """
    assert run_python(program) == "(8, 16384)"


def test_a_forked_child_goes_on_with_what_its_parent_opened(run_python):
    np.save("x.npy", np.arange(64, dtype=np.uint8))
    program = """
        import os, re, sys, numpy, device, sluice
        file, model = sluice.File("x.npy"), sluice.open("x.npy")
        loader = sluice.Loader("x.npy", 8, rows=True)

        def use_all():
            first, second = bytearray(64), bytearray(64)
            file.pread(first, file_offset=128).get()
            model.load_into({"x": second})
            third = b"".join(numpy.asarray(batch).tobytes() for batch in loader)
            return first == second == third == bytes(range(64))

        assert use_all()
        running, stream = iter(loader), device.Stream()
        batch = numpy.asarray(next(running))
        release = stream.hold()
        pending = sluice.File("out", "w").raw_write_async(b"abc", stream)
        if not os.fork():
            print(use_all(), batch[7])
            for inherited in pending.get, running.__next__:
                try:
                    inherited()
                except sluice.Error as error:
                    print(re.search("fork|parent", str(error)) is not None)
            sys.exit()
        status = os.wait()[1]
        release()
        print(status, pending.get(), use_all(), len(list(running)))
    """
    assert run_python(program).splitlines() == ["True 7", "True", "True", "0 3 True 7"]


def test_a_child_that_exits_leaves_its_parents_save_alone(run_python):
    program = """
        import os, sys, device, sluice
        stream = device.Stream()
        release = stream.hold()
        saving = sluice.save_async("model", {"x": b"parent"}, stream=stream)
        if not os.fork():
            sluice.save("model", {"x": b"child"})
            sys.exit()
        status = os.wait()[1]
        before = open("model", "rb").read()[-5:].decode()
        release()
        print(status, before, saving.result(), sluice.open("model")["x"].nbytes)
    """
    assert run_python(program) == "0 child None 6"


def test_a_failed_save_that_nobody_asks_about_is_reported(run_python):
    program = """
        import sys, sluice
        sys.stderr = sys.stdout
        sluice.save_async("absent/model", {"x": b"a"})
        kept = sluice.save_async("missing/model", {"x": b"a"})
    """
    output = run_python(program)
    assert "absent/model" in output and "missing/model" in output


def test_a_kept_array_does_not_keep_the_memory_of_the_others(run_python):
    sluice.save("model", {name: b"a" * 2**24 for name in "abcde"}, sync=False)
    program = """
        import sluice.numpy
        resident = lambda: int(open("/proc/self/statm").read().split()[1]) * 4096
        arrays = sluice.numpy.load_file("model")
        before, kept = resident(), arrays["c"]
        del arrays
        print(before - resident() > 3 * 2**24, (kept == ord("a")).all())
    """
    assert run_python(program) == "True True"


def test_one_small_array_of_many_keeps_at_most_a_mebibyte(run_python):
    sluice.save("model", {str(i): bytes([i % 256]) * 4000 for i in range(10000)}, sync=False)
    program = """
        import ctypes, numpy, sluice.numpy
        arrays = sluice.numpy.load_file("model")
        addresses = [each.ctypes.data for each in arrays.values()]
        kept = arrays["5000"]
        del arrays
        first = min(addresses) // 4096 * 4096
        pages = numpy.zeros((max(addresses) - first) // 4096, numpy.uint8)
        span = ctypes.c_void_p(first), ctypes.c_size_t(4096 * pages.size)
        assert ctypes.CDLL(None).mincore(*span, ctypes.c_void_p(pages.ctypes.data)) == 0
        print(0 < int((pages & 1).sum()) * 4096 <= 2**20, (kept == 5000 % 256).all())
    """
    assert run_python(program) == "True True"


def test_a_cold_model_is_read_into_place():
    """Its header is a multiple of 8 bytes, as other writers make it, and not of a block."""
    header = b'{"x":{"dtype":"U8","shape":[1048576],"data_offsets":[0,1048576]}}'.ljust(80)
    Path("model").write_bytes(len(header).to_bytes(8, "little") + header + bytes(range(256)) * 4096)
    array = sluice.numpy.load_file("model", direct=True)["x"]
    assert array.ctypes.data % 4096 == 88 and array.tobytes() == bytes(range(256)) * 4096
