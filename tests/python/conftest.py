import os
import subprocess
import sys
import textwrap

import pytest

HERE = os.path.dirname(__file__)


@pytest.fixture(autouse=True)
def in_scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run_python():
    """Runs a program in a new interpreter, with no HIP runtime loaded, and gives its output."""

    def run(program, **environment):
        path = os.pathsep.join(filter(None, [HERE, os.environ.get("PYTHONPATH")]))
        done = subprocess.run(
            [sys.executable, "-B", "-c", textwrap.dedent(program)],
            env={**os.environ, "PYTHONPATH": path, **environment},
            capture_output=True,
            text=True,
            timeout=100,
        )
        assert done.returncode == 0, done.stderr
        assert "Traceback" not in done.stderr and "Exception ignored" not in done.stderr
        return done.stdout.strip()

    return run


@pytest.fixture
def hip():
    import device

    yield device
    device.open_all_gates()


@pytest.fixture
def loads(monkeypatch):
    """The arrays and parts of each load that the package plans, as a list for each."""
    from sluice import _arrays

    planned, load_job = [], _arrays.load_job

    def recording(arrays, *others):
        planned.append(list(arrays))
        return load_job(arrays, *others)

    for name, module in list(sys.modules.items()):
        if name.startswith("sluice.") and getattr(module, "load_job", None) is load_job:
            monkeypatch.setattr(module, "load_job", recording)
    return planned


@pytest.fixture
def zero_block():
    """Zeroes 4 KiB of a file, as a failing drive does."""

    def zero(path, offset):
        with open(path, "r+b") as file:
            file.seek(offset)
            file.write(bytes(4096))

    return zero
