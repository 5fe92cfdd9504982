"""A solver's checkpoints, opened from Python with no MPI."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import sluice
from sluice.numpy import load_file

STORED = Path(__file__).parent.parent / "checkpoint"


def expected(shape, dtype, order):
    """What tests/checkpoint/slab.c filled the stored arrays with."""
    mixed = (np.arange(np.prod(shape), dtype=np.uint64) + 8) * np.uint64(0x9E3779B97F4A7C15)
    words = (mixed ^ mixed >> np.uint64(32)).astype(f"u{np.dtype(dtype).itemsize}")
    return words.view(dtype).reshape(shape, order=order)


@pytest.mark.parametrize("version", [2, 3])
def test_a_directory_gives_the_global_arrays_and_the_values(version):
    directory = STORED / f"version-{version}"
    arrays = load_file(directory)
    assert arrays["plate"].tobytes() == expected((5, 7), "f8", "C").tobytes()
    np.testing.assert_array_equal(arrays["cube"], expected(arrays["cube"].shape, "i2", "F"))
    metadata = sluice.open(directory).metadata
    assert (metadata["step"], float(metadata["time"])) == ("7", 0.1 + 0.2)


def test_a_slice_or_the_bytes_of_an_array_that_four_ranks_saved_load_into_a_buffer():
    arrays, plate = sluice.open(STORED / "version-3"), expected((5, 7), "f8", "C")
    part, raw = np.zeros((3, 4)), bytearray(plate.nbytes)
    arrays.load_into({arrays["plate"][1:4, 2:6]: part, "plate": raw})
    assert (part.tobytes(), raw) == (plate[1:4, 2:6].tobytes(), plate.tobytes())


def test_damage_is_refused_by_the_name_of_the_array(tmp_path):
    (path,) = shutil.copytree(STORED / "version-3", tmp_path / "run").glob("*.ckpt")
    damaged = bytearray(path.read_bytes())
    damaged[4096] ^= 1
    path.write_bytes(damaged)
    with pytest.raises(sluice.Error, match="array 'plate': damaged"):
        load_file(path)
