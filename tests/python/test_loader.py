import os
import pickle
from pathlib import Path

import numpy as np
import pytest

import sluice
from sluice.numpy import Loader, save_file

COUNT = 23
SAMPLES = np.arange(COUNT * 6, dtype=np.float32).reshape(COUNT, 2, 3)


@pytest.fixture(params=["files", "rows"])
def make(request):
    os.mkdir("data")
    if request.param == "files":
        for i, sample in enumerate(SAMPLES):
            np.save(f"data/{i:02}.npy", sample)
    else:
        np.save("data/a.npy", SAMPLES[:10])
        np.save("data/b.npy", SAMPLES[10:])
    Path("data/README").write_text("no array")
    return lambda *args, **more: Loader("data", *args, rows=request.param == "rows", **more)


def numbers(batches):
    return [int(sample[0, 0]) // 6 for batch in batches for sample in batch]


def test_batches_stay_valid_after_the_loader_is_gone(make):
    batches = list(make(2, prefetch=1))
    assert [len(batch) for batch in batches] == [2] * 11 + [1]
    assert np.array_equal(np.concatenate(batches), SAMPLES)


def test_each_epoch_has_a_new_order_that_the_seed_fixes(make):
    loader = make(4, shuffle=True, seed=5)
    first, second = numbers(loader), numbers(loader)
    assert first != second and sorted(first) == sorted(second) == list(range(COUNT))
    again = pickle.loads(pickle.dumps(loader))
    again.set_epoch(1)
    assert numbers(again) == second != numbers(make(4, shuffle=True, seed=6))


def test_indices_say_which_samples_a_batch_has(make):
    batches = list(make(4, shuffle=True, with_indices=True))
    assert len(batches) == 6
    assert all(np.array_equal(batch, SAMPLES[indices]) for batch, indices in batches)


@pytest.mark.parametrize("even_ranks", [False, True])
@pytest.mark.parametrize("drop_last", [False, True])
def test_ranks_share_an_epoch_and_know_its_length(make, even_ranks, drop_last):
    seen = []
    for rank in range(3):
        options = dict(shuffle=True, even_ranks=even_ranks, drop_last=drop_last)
        loader = make(4, rank=rank, world_size=3, **options)
        length, batches = len(loader), [batch for batch in loader]
        assert length == len(batches)
        seen += numbers(batches)
    expected = {(0, 0): 23, (1, 0): 21, (0, 1): 20, (1, 1): 12}[even_ranks, drop_last]
    assert len(seen) == len(set(seen)) == expected


@pytest.mark.parametrize("taken", [2, 6])
def test_a_run_resumes_where_it_stopped_with_another_batch_size(make, taken):
    whole = make(4, shuffle=True)
    expected = numbers(whole) + numbers(whole)
    stopped = make(4, shuffle=True)
    seen = numbers(batch for _, batch in zip(range(taken), stopped))
    resumed = make(5, shuffle=True)
    resumed.load_state_dict(stopped.state_dict())
    for epoch in range(stopped.state_dict()["epoch"], 2):
        resumed.set_epoch(epoch)
        seen += numbers(resumed)
    assert seen == expected


def test_fields_come_as_a_dict():
    labels = np.arange(COUNT)
    for name in "files", "shards":
        os.mkdir(name)
    for i in labels:
        np.savez(f"files/{i:02}.npz", x=SAMPLES[i], y=i)
    for name, part in ("a", np.s_[:10]), ("b", np.s_[10:]):
        np.savez(f"shards/{name}.npz", x=SAMPLES[part], y=labels[part])
    save_file({"x": SAMPLES, "y": labels}, "both.safetensors")
    np.save("x.npy", SAMPLES)
    np.save("y.npy", labels)
    for source in "files", "shards", "both.safetensors", {"x": "x.npy", "y": "y.npy"}:
        batches = list(Loader(source, 5, rows=source != "files", shuffle=True))
        assert sorted(np.concatenate([batch["y"] for batch in batches])) == list(labels)
        assert all(np.array_equal(batch["x"], SAMPLES[batch["y"]]) for batch in batches)


def test_large_batches_are_kept_or_reused():
    rows = np.arange(6 * 2**20, dtype=np.int32).reshape(12, -1)
    np.save("rows.npy", rows)
    loader = Loader("rows.npy", 2, rows=True, prefetch=1)
    assert np.array_equal(np.concatenate(list(loader)), rows)
    assert [int(batch[-1, -1]) for batch in loader] == list(rows[1::2, -1])


def test_samples_of_different_shapes_come_as_a_list():
    samples = [np.arange(3), np.zeros((0, 2)), np.asfortranarray(SAMPLES), np.array(1, "i1")]
    for i, sample in enumerate(samples):
        np.save(f"{i}.npy", sample)
    for kind in Loader, sluice.Loader:
        [batch] = kind(sorted(Path().glob("*.npy")), 4)
        assert len(batch) == 4 and all(map(np.array_equal, batch, samples))


def test_a_bad_file_stops_the_epoch_or_is_skipped_with_a_warning():
    for i in range(4):
        np.save(f"{i}.npy", SAMPLES[i])
    os.truncate("2.npy", 130)
    with pytest.raises(sluice.FormatError, match="2.npy"):
        list(Loader("."))
    with pytest.warns(RuntimeWarning, match="2.npy"):
        assert numbers(Loader(".", skip_bad=True)) == [0, 1, 3]


@pytest.mark.parametrize(
    "options, words",
    [
        ({"batch_size": 0}, "batch_size must be from 1"),
        ({"rank": 2, "world_size": 2}, "rank must be from 0 to 1"),
        ({"rank": 1}, "both rank and world_size"),
        ({"seed": -1}, "seed must be"),
        ({"device": 0}, "cannot be on a device"),
    ],
)
def test_a_bad_option_is_named(options, words):
    with pytest.raises(ValueError, match=words):
        Loader(".", **options)


def test_the_iteration_after_one_that_was_broken_off_is_the_next_epoch(make):
    whole, broken = make(4, shuffle=True), make(4, shuffle=True)
    expected = [numbers(whole)[:8] for _ in range(3)]
    assert [numbers(b for _, b in zip(range(2), broken)) for _ in range(3)] == expected


@pytest.mark.parametrize("set_first", [False, True])
def test_a_state_from_the_last_step_of_an_epoch_does_not_repeat_it(make, set_first):
    stopped = make(4, shuffle=True)
    state = [stopped.state_dict() for _ in stopped][-1]
    following = numbers(stopped)
    resumed = make(4, shuffle=True)
    resumed.load_state_dict(state)
    assert resumed.state_dict() == state and numbers(resumed) == following

    steps = [lambda: resumed.load_state_dict(state), lambda: resumed.set_epoch(0)]
    for step in steps[::-1] if set_first else steps:
        step()
    assert numbers(resumed) == [] and numbers(resumed) == following


def test_a_state_of_another_order_is_refused_by_what_changed(make):
    stopped = make(4, shuffle=True, seed=1)
    next(iter(stopped))
    state = stopped.state_dict()
    with pytest.raises(ValueError, match="seed=1, and this loader has seed=2"):
        make(4, shuffle=True, seed=2).load_state_dict(state)
    with pytest.raises(ValueError, match="shuffle=1"):
        make(4).load_state_dict(state)
    first = Path(stopped.paths[0])
    first.rename("data/z.npy")
    with pytest.raises(ValueError, match="other files"):
        make(4, shuffle=True, seed=1).load_state_dict(state)
    first.write_bytes(Path("data/z.npy").read_bytes())
    with pytest.raises(ValueError, match=f"samples={COUNT}, and this loader has samples="):
        make(4, shuffle=True, seed=1).load_state_dict(state)
    with pytest.raises(ValueError, match="have changed"):
        len(pickle.loads(pickle.dumps(stopped)))


def test_a_state_of_the_first_version_resumes(make):
    loader = make(4, shuffle=True, seed=5)
    loader.load_state_dict({"epoch": 1, "sample": 16})
    assert numbers(loader) == [3, 20, 10, 14, 1, 0, 21]


def test_paths_are_sorted_and_say_which_file_an_index_is():
    names = ["cat-big/a.npy", "cat/a.npy", "cat/b.npy", ".ipynb_checkpoints/a.npy"]
    for number, name in enumerate(names):
        os.makedirs(f"data/{os.path.dirname(name)}", exist_ok=True)
        np.save(f"data/{name}", number)
    loader = Loader("data", 3, shuffle=True, with_indices=True)
    assert loader.paths == [f"data/{name}" for name in names[:3]]
    [(batch, indices)] = loader
    assert list(batch) == [np.load(loader.paths[index]) for index in indices]


@pytest.mark.parametrize("rows", [False, True])
def test_every_key_of_an_npz_file_is_a_field_under_its_own_name(rows):
    arrays = {"obs/pos": np.arange(2), "goal/pos": np.arange(2) + 5, "._odd": np.arange(2) + 9}
    os.mkdir("data")
    np.savez("data/a.npz", **arrays)
    [batch] = Loader("data", 2, rows=rows)
    assert {key: list(value.flat) for key, value in batch.items()} == {
        key: list(value) for key, value in arrays.items()
    }


@pytest.mark.parametrize("dtype", [">f4", ">i2", ">c8"])
@pytest.mark.parametrize("rows", [False, True])
def test_big_endian_numbers_arrive_native(rows, dtype):
    np.save("big.npy", SAMPLES.astype(dtype))
    [batch] = sluice.Loader("big.npy", COUNT, rows=rows)
    assert np.array_equal(np.asarray(batch).reshape(SAMPLES.shape), SAMPLES)


@pytest.mark.parametrize("folder", ["data", "data/deeper"])
def test_safetensors_shards_in_a_directory_give_all_their_rows(folder):
    os.makedirs(folder)
    for number, part in enumerate([np.s_[:10], np.s_[10:]]):
        shard = {"x": SAMPLES[part], "y": np.arange(COUNT)[part]}
        save_file(shard, f"{folder}/train-{number}.safetensors")
    [batch] = Loader("data", 100, rows=True)
    assert np.array_equal(batch["x"], SAMPLES) and list(batch["y"]) == list(range(COUNT))


def test_compressed_files_are_samples_but_have_no_rows():
    np.savez_compressed("a.npz", x=SAMPLES)
    [batch] = Loader("a.npz")
    assert np.array_equal(batch["x"][0], SAMPLES)
    with pytest.raises(sluice.FormatError, match="a.npz: array 'x': it is compressed"):
        Loader("a.npz", rows=True)


def test_the_length_starts_no_loader(make, monkeypatch):
    started, open_loader = [], sluice._native.open_loader
    monkeypatch.setattr(
        sluice._native, "open_loader", lambda *more: started.append(1) or open_loader(*more)
    )
    assert len(list(make(4))) == 6 and started == [1]


@pytest.mark.parametrize("keep", ["batch['label']", "batch['ragged'][0]"])
def test_what_is_kept_of_a_batch_holds_only_its_own_memory(run_python, keep):
    os.mkdir("data")
    for i in range(2):
        np.savez(f"data/{i}.npz", image=np.ones(1 << 18), ragged=np.ones(1 + (i << 18)), label=i)
    program = f"""
        import ctypes, sluice.numpy
        def resident():
            ctypes.CDLL(None).malloc_trim(0)
            return int(open("/proc/self/statm").read().split()[1]) * 4096
        kept = [{keep} for batch in sluice.numpy.Loader(["data"] * 30, 2, prefetch=2)]
        holding = resident()
        del kept
        print(holding - resident())
    """
    assert int(run_python(program)) < 4 << 20


def test_dlpack_shares_a_batch_and_keeps_it_alive():
    np.save("rows.npy", SAMPLES)
    batches = list(map(np.from_dlpack, sluice.Loader("rows.npy", 2, rows=True, prefetch=1)))
    assert np.array_equal(np.concatenate(batches), SAMPLES)
    np.save("fortran.npy", np.asfortranarray(SAMPLES))
    [[sample]] = sluice.Loader("fortran.npy")
    assert np.array_equal(np.from_dlpack(sample), SAMPLES)
    assert np.shares_memory(np.from_dlpack(sample), np.asarray(sample))
    with pytest.raises(BufferError):
        sample.__dlpack__(copy=True)


def test_dlpack_gives_a_batch_on_a_device(hip):
    np.save("rows.npy", SAMPLES)
    [batch] = sluice.Loader("rows.npy", COUNT, rows=True, device=0)
    assert batch.__dlpack_device__() == (10, 0)
    methods = {name: getattr(batch, name) for name in ("__dlpack__", "__dlpack_device__")}
    sluice.save("copy.npy", {"x": type("OnlyDLPack", (), methods)()})
    assert np.array_equal(np.load("copy.npy"), SAMPLES)


def test_a_shard_whose_arrays_differ_in_rows_is_named():
    np.savez("a.npz", x=np.arange(3), y=np.arange(2))
    np.savez("b.npz", x=np.arange(2), y=np.arange(3))
    with pytest.raises(ValueError, match="a.npz: array 'y' has 2 rows, where 'x' has 3"):
        Loader(".", rows=True)


def test_a_copy_finds_the_files_after_a_change_of_directory(make):
    pickled = pickle.dumps(make(4))
    os.chdir("data")
    assert numbers(pickle.loads(pickled)) == list(range(COUNT))
