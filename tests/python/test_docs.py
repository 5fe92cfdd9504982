"""The examples of the documentation, and the benchmark, run."""

from pathlib import Path

import pytest

pytest.importorskip("torch")
pytest.importorskip("safetensors")

import readme_example
import sluice

ROOT = Path(__file__).resolve().parents[2]


@pytest.mark.parametrize("page", sorted(page.name for page in ROOT.glob("docs/guides/python-*.md")))
def test_the_examples_of_a_guide_run(page):
    blocks = readme_example.examples(ROOT / "docs/guides" / page)
    assert blocks
    # A page may patch transformers for good.
    with sluice.patch_transformers():
        exec("\n".join(blocks), {})


def test_the_readmes_example_runs():
    readme_example.run(ROOT / "README.md")


def test_the_benchmark_gives_a_ratio_for_each_rival(run_python):
    program = f"""
        import runpy, sys
        sys.path.insert(0, {str(ROOT / "python/bench")!r})
        sys.argv[1:] = [".", "--rounds=1", "--model-mib=32", "--files=20"]
        runpy.run_module("compare", run_name="__main__")
    """
    lines = run_python(program).splitlines()[2:]
    assert len(lines) >= 10 and all("× (" in line for line in lines)
