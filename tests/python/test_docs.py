"""The examples of the documentation, and the benchmark, run."""

import re
from pathlib import Path

import pytest

pytest.importorskip("torch")
pytest.importorskip("safetensors")

ROOT = Path(__file__).resolve().parents[2]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", sorted(page.name for page in ROOT.glob("docs/guides/python-*.md")))
def test_the_examples_of_a_guide_run(page):
    blocks = examples(f"docs/guides/{page}")
    assert blocks
    exec("\n".join(blocks), {})


def test_the_readmes_example_runs():
    import numpy
    import torch
    from safetensors.torch import load_file, save_file

    stored = torch.nn.Linear(4, 2)
    save_file(stored.state_dict(), "model.safetensors")
    Path("train").mkdir()
    for i in range(3):
        numpy.save(f"train/{i}.npy", numpy.full(4, i, numpy.float32))
    (block,) = examples("README.md")
    exec(block, {"model": torch.nn.Linear(4, 2)})
    assert torch.equal(load_file("checkpoint.safetensors")["weight"], stored.weight)


def test_the_benchmark_gives_a_row_for_each_job(run_python):
    program = f"""
        import runpy, sys
        sys.argv[1:] = [".", "--rounds=1", "--model-mib=32", "--files=20"]
        runpy.run_path({str(ROOT / "python/bench/compare.py")!r}, run_name="__main__")
    """
    assert [row.count("×") for row in run_python(program).splitlines()] == [0, 0, 3, 3, 3, 3, 3]
