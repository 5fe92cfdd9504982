import argparse
import ctypes
import mmap
import os
import pickle
import random
import zipfile

import pytest

torch = pytest.importorskip("torch")
lightning = pytest.importorskip("lightning")

import sluice
from sluice._archive import Archive
from sluice._archive_writer import NewFile
from sluice.lightning import CheckpointIO
from test_torch import TENSORS, assert_same, views


class Regression(lightning.LightningModule):
    def __init__(self, width):
        super().__init__()
        self.save_hyperparameters()
        self.layer = torch.nn.Linear(300, width)

    def training_step(self, batch):
        return self.layer(batch).square().mean()

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters())


def fit(seed, epochs, directory, resume=None):
    torch.manual_seed(seed)
    model, batches = Regression(250), list(torch.arange(3600.0).view(3, 4, 300))
    quiet = dict(logger=False, enable_progress_bar=False, enable_model_summary=False)
    trainer = lightning.Trainer(
        plugins=[CheckpointIO()], max_epochs=epochs, default_root_dir=directory, **quiet
    )
    trainer.fit(model, torch.utils.data.DataLoader(batches, None), ckpt_path=resume)
    return model.state_dict(), trainer.checkpoint_callback.best_model_path


@pytest.mark.filterwarnings("ignore")
def test_a_trainer_resumes_bit_for_bit_and_lightning_opens_the_file(loads):
    halfway, path = fit(0, 2, "first")
    assert_same(Regression.load_from_checkpoint(path).state_dict(), halfway)
    assert_same(fit(1, 4, "second", path)[0], fit(0, 4, "straight")[0])
    assert sum(array.nbytes for array in sum(loads, [])) > 3 * halfway["layer.weight"].nbytes


def test_the_files_are_those_of_torch_save():
    state = {"tensors": TENSORS, "views": views(), "text": "x" * 300_000}
    del state["views"]["bytes"]
    CheckpointIO().save_checkpoint(state, "new/ours")
    assert zipfile.ZipFile("new/ours").testzip() is None
    assert_same(torch.load("new/ours"), state)
    assert_same(torch.load("new/ours", mmap=True), state)
    torch.save(state, "theirs")
    CheckpointIO().save_checkpoint({"model": {"x": TENSORS["large"]}}, "plain")
    assert_same(sluice.torch.load_file("plain"), {"model.x": TENSORS["large"]})
    torch.save({"x": TENSORS["large"]}, "legacy", _use_new_zipfile_serialization=False)
    assert_same(CheckpointIO().load_checkpoint("legacy"), {"x": TENSORS["large"]})
    torch.serialization.set_crc32_options(False)
    try:
        torch.save(state, "unchecked")
    finally:
        torch.serialization.set_crc32_options(True)
    for path in "new/ours", "theirs", "unchecked":
        loaded = CheckpointIO().load_checkpoint(path)
        assert_same(loaded, state)
        loaded["views"]["base"].zero_()
        assert not loaded["views"]["column"].any()


def test_an_archive_may_pass_four_gibibytes():
    """The zeros are never touched, and become a hole in the file."""
    zeros = torch.frombuffer(mmap.mmap(-1, 2**32 + 64), dtype=torch.uint8)
    archive = NewFile()
    archive.add_archive([zeros, torch.arange(5)])
    with open("large", "wb") as file:
        for piece in archive._pieces:
            if isinstance(piece, bytearray):
                file.write(piece)
            elif piece.nbytes == len(zeros):
                file.seek(piece.nbytes, os.SEEK_CUR)
            else:
                file.write(ctypes.string_at(piece.address, piece.nbytes))
    [ours] = Archive.open_many("large", [("archive", 0, archive.size)])
    assert ours.get_record("data/1") == torch.arange(5).numpy().tobytes()
    first, last = torch.load("large", mmap=True)
    assert (len(first), last.tolist()) == (len(zeros), [0, 1, 2, 3, 4])


def test_objects_are_unpickled_only_on_request():
    CheckpointIO().save_checkpoint({"options": argparse.Namespace(rate=1)}, "checkpoint")
    with pytest.raises(pickle.UnpicklingError, match="checkpoint.*Namespace"):
        CheckpointIO().load_checkpoint("checkpoint")
    assert CheckpointIO().load_checkpoint("checkpoint", weights_only=False)["options"].rate == 1


def test_a_damaged_file_gives_an_error_or_the_right_values(zero_block):
    CheckpointIO().save_checkpoint({"x": torch.ones(100_000)}, "checkpoint")
    zero_block("checkpoint", 100_000)
    with pytest.raises(sluice.FormatError, match="checkpoint.*data/0"):
        CheckpointIO().load_checkpoint("checkpoint")

    state = {"x": torch.arange(6.0), "y": torch.arange(3), "step": 3}
    CheckpointIO().save_checkpoint(state, "checkpoint")
    whole, chance, refused = open("checkpoint", "rb").read(), random.Random(0), 0
    for at in range(4, len(whole), 5):
        changed = whole[:at] + bytes([chance.randrange(256)]) + whole[at + 1 :]
        with open("changed", "wb") as file:
            file.write(changed if at % 7 else whole[:at])
        try:
            assert_same(CheckpointIO().load_checkpoint("changed"), state)
        except sluice.FormatError as refusal:
            refused += "changed" in str(refusal)
    assert refused > 50
