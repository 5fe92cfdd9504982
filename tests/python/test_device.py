"""Device memory and stream order, on libhipcpu."""

import concurrent.futures
import ctypes
import gc
import os
import threading
import weakref
from pathlib import Path

import numpy as np
import pytest

import sluice
import sluice.numpy

VALUES = np.random.default_rng(1).integers(0, 255, 2**20 + 3, np.uint8)
ZEROS = np.zeros_like(VALUES)


@pytest.fixture(params=["interface", "dlpack"])
def on_device(request, hip):
    return hip.KINDS[request.param]


def stays_pending(future):
    return not concurrent.futures.wait([future], 0.1).done


def test_a_file_goes_through_device_memory(on_device):
    source, target = on_device(VALUES), on_device(ZEROS)
    with sluice.File("data", "w+") as file:
        assert file.write(source, file_offset=1) == VALUES.size
        assert file.pread(target, file_offset=1).get() == VALUES.size
        assert file.read(on_device(VALUES[:0])) == 0
    assert np.array_equal(target.get(), VALUES)


@pytest.mark.parametrize("null", [False, True])
@pytest.mark.parametrize("call", ["pwrite", "raw_write_async", "save", "save on a stream"])
def test_a_write_waits_for_the_producer(hip, on_device, call, null):
    producer = hip.Stream(null)
    consumer = producer if null else hip.Stream()
    source = on_device(ZEROS, producer)
    file = sluice.File("data", "w")
    release = producer.hold()
    producer.fill(source, 9)
    future = {
        "pwrite": lambda: file.pwrite(source),
        "raw_write_async": lambda: file.raw_write_async(source, consumer),
        "save": lambda: sluice.save_async("data", {"x": source}),
        "save on a stream": lambda: sluice.save_async("data", {"x": source}, stream=consumer),
    }[call]()
    assert stays_pending(future)
    release()
    future.result(60)
    assert Path("data").read_bytes()[-VALUES.size :] == b"\x09" * VALUES.size


@pytest.mark.parametrize("call", ["pread", "load"])
def test_a_read_waits_for_work_that_still_uses_its_buffer(hip, on_device, call):
    np.save("x.npy", VALUES)
    producer = hip.Stream()
    target = on_device(ZEROS, producer)
    release = producer.hold()
    producer.fill(target, 9)
    if call == "pread":
        future = sluice.File("x.npy").pread(target, file_offset=128)
    else:
        future = sluice.open("x.npy").load_into_async({"x": target})
    assert stays_pending(future)
    release()
    future.result(60)
    producer.synchronize()
    assert np.array_equal(target.get(), VALUES)


@pytest.mark.parametrize("call", ["raw_read_async", "load"])
def test_later_work_on_the_stream_sees_a_read(hip, on_device, call):
    np.save("x.npy", VALUES)
    stream = hip.Stream()
    target, copy = on_device(ZEROS), on_device(ZEROS)
    release = stream.hold()
    if call == "load":
        future = sluice.open("x.npy").load_into_async({"x": target}, stream)
    else:
        with sluice.File("x.npy") as file:
            future = file.raw_read_async(target, stream.ptr, file_offset=128)
    stream.copy(copy, target)
    release()
    stream.synchronize()
    assert np.array_equal(copy.get(), VALUES)
    assert future.check_bytes_done() == (None if call == "load" else VALUES.size)


@pytest.mark.parametrize("call", ["pwrite", "raw_write_async", "save", "save on a stream"])
def test_a_buffer_lives_until_its_io_ends_and_no_longer(hip, on_device, call):
    stream = hip.Stream()
    source = on_device(VALUES, stream)
    freed = concurrent.futures.Future()
    weakref.finalize(source, freed.set_result, True)
    release = stream.hold()
    if call.startswith("save"):
        sluice.save_async("data", {"x": source}, stream=None if call == "save" else stream)
    else:
        getattr(sluice.File("data", "w"), call)(source, *([] if call == "pwrite" else [stream]))
    del source
    gc.collect()
    assert stays_pending(freed)
    release()
    assert freed.result(60)
    assert Path("data").read_bytes()[-VALUES.size :] == VALUES.tobytes()


def test_the_last_of_two_saves_to_a_file_stays(hip):
    stream = hip.Stream()
    older = hip.InterfaceArray(ZEROS, stream)
    release = stream.hold()
    first = sluice.save_async("data", {"older": older})
    os.symlink(".", "here")
    second = sluice.save_async("here/data", {"newer": VALUES})
    second.result(60)
    release()
    first.result(60), second.result(60)
    assert list(sluice.open("data")) == ["newer"]


def test_a_load_sees_the_processs_unfinished_save(hip):
    stream = hip.Stream()
    source = hip.InterfaceArray(VALUES, stream)
    threading.Timer(0.1, stream.hold()).start()
    sluice.save_async("data", {"x": source})
    assert np.array_equal(sluice.numpy.load_file("data")["x"], VALUES)


@pytest.mark.parametrize("call", ["sync", "close"])
def test_sync_and_close_cover_a_write_on_a_stream(hip, call):
    stream, file = hip.Stream(), sluice.File("data", "w")
    threading.Timer(0.1, stream.hold()).start()
    file.raw_write_async(VALUES, stream)
    getattr(file, call)()
    assert Path("data").read_bytes() == VALUES.tobytes()


@pytest.mark.parametrize("on_stream", [False, True])
def test_blocks_of_a_paged_array_go_to_and_from_a_file(hip, on_device, on_stream):
    pages, stream = VALUES[: 2**20].reshape(256, 4096), hip.Stream() if on_stream else None
    blocks, offsets = np.random.default_rng(2).permutation(256)[:200], np.arange(200) * 8192
    source, target = on_device(pages), on_device(pages * 0)
    with sluice.File("cache", "w+", direct=True) as file:
        written = file.pwrite_many(source, offsets, blocks=blocks, stream=stream)
        on_stream or written.result(60)
        read = file.pread_many(target, offsets, blocks=blocks, stream=stream)
        stream.synchronize() if on_stream else read.result(60)
        found = target.get()
        assert written.result(60) == read.result(60) == [4096] * 200
    assert np.array_equal(found[blocks], pages[blocks]) and not np.delete(found, blocks, 0).any()
    assert Path("cache").read_bytes()[8192:][:4096] == pages[blocks[1]].tobytes()


@pytest.mark.parametrize("on_stream", [False, True])
def test_compressed_members_and_their_slices_reach_a_device(hip, on_device, on_stream):
    arrays = {name: (np.arange(700 * 999) % (7 + i)).reshape(700, 999) for i, name in enumerate("abc")}
    np.savez_compressed("x.npz", **arrays)
    file = sluice.open("x.npz")
    wanted = {file["a"]: arrays["a"], file["b"]: arrays["b"], file["c"][5:, 3:9]: arrays["c"][5:, 3:9]}
    targets = {part: on_device(np.zeros(part.shape, int)) for part in wanted}
    file.load_into_async(targets, hip.Stream() if on_stream else None).result(60)
    assert all(np.array_equal(targets[part].get(), wanted[part]) for part in wanted)


def test_a_host_buffer_cannot_be_resized_in_flight(hip):
    Path("data").write_bytes(b"abcd")
    stream, buffer = hip.Stream(), bytearray(4)
    release = stream.hold()
    future = sluice.File("data").raw_read_async(buffer, stream)
    with pytest.raises(BufferError):
        buffer.clear()
    release()
    assert future.get() == 4
    buffer += b"e"
    assert buffer == b"abcde"


def test_a_held_stream_does_not_hold_up_other_io(hip):
    stream = hip.Stream()
    held = hip.InterfaceArray(VALUES, stream)
    stream.hold()
    file = sluice.File("data", "w")
    waiting = file.pwrite(held)
    assert file.pwrite(VALUES).result(60) == VALUES.size and not waiting.done()


def test_a_capturing_stream_is_refused(hip):
    stream, source = hip.Stream(), hip.InterfaceArray(VALUES)
    file = sluice.File("data", "w")
    file.write(source)
    hip.call("hipStreamBeginCapture", stream.handle, 2)
    with pytest.raises(sluice.Error, match="capturing"):
        file.raw_write_async(source, stream)
    hip.call("hipStreamEndCapture", stream.handle, ctypes.byref(ctypes.c_void_p()))


def test_a_request_past_its_allocation_fails_with_the_cause(hip):
    target = hip.InterfaceArray(ZEROS[:16])
    target.__cuda_array_interface__["shape"] = (2**20,)
    Path("data").write_bytes(VALUES.tobytes())
    with pytest.raises(sluice.Error, match="data: .*(allocation|range|buffer)"):
        sluice.File("data").read(target)


def test_typed_arrays_and_slices_go_through_device_memory(on_device):
    weights = np.arange(600, dtype=np.float32).reshape(20, 30)
    sluice.save("m.safetensors", {"w": on_device(weights), "none": on_device(weights[:0])})
    assert sluice.numpy.load_file("m.safetensors")["none"].shape == (0, 30)
    model = sluice.open("m.safetensors")
    whole, part = on_device(np.zeros_like(weights)), on_device(np.zeros((20, 5), np.float32))
    model.load_into({model["w"]: whole, model["w"][:, 10:15]: part})
    assert np.array_equal(whole.get(), weights) and np.array_equal(part.get(), weights[:, 10:15])


def test_the_loader_gives_batches_in_device_memory(hip):
    rows = np.arange(300, dtype=np.int16).reshape(100, 3)
    np.save("rows.npy", rows)
    batches = list(sluice.Loader("rows.npy", 8, rows=True, device=0))
    assert np.array_equal(np.concatenate([hip.fetch(batch) for batch in batches]), rows)


def test_a_dropped_batch_is_not_reused_before_its_stream_has_read_it(hip):
    rows = np.arange(64 * 256, dtype=np.int32).reshape(64, 256)
    np.save("rows.npy", rows)
    stream, copies = hip.Stream(), [hip.InterfaceArray(rows[:1] * 0) for _ in rows]
    batches = iter(sluice.Loader("rows.npy", rows=True, device=0, stream=stream, prefetch=2))

    def consume():
        for batch, copy in zip(batches, copies):
            batch.pointer = ctypes.c_void_p(batch.__cuda_array_interface__["data"][0])
            stream.copy(copy, batch)

    release = stream.hold()
    with concurrent.futures.ThreadPoolExecutor() as pool:
        consumed = pool.submit(consume)
        concurrent.futures.wait([consumed], 0.3)
        release()
        consumed.result()
    stream.synchronize()
    assert np.array_equal(np.concatenate([copy.get() for copy in copies]), rows)
