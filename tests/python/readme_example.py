"""Usage: readme_example.py README. Makes the files that its example needs here, and runs it."""

import re
import sys
from pathlib import Path

import numpy
import torch

import sluice.torch


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", Path(page).read_text(), re.DOTALL | re.MULTILINE)


def run(readme):
    stored = torch.nn.Linear(4, 2)
    sluice.torch.save_file(stored.state_dict(), "model.safetensors")
    Path("train").mkdir()
    for i in range(3):
        numpy.save(f"train/{i}.npy", numpy.full(4, i, numpy.float32))
    exec(examples(readme)[0], {"model": torch.nn.Linear(4, 2)})
    assert torch.equal(sluice.torch.load_file("checkpoint.safetensors")["weight"], stored.weight)


if __name__ == "__main__":
    run(sys.argv[1])
