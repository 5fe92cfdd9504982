"""The ranks of a gloo group, which are forked so that PyTorch is imported once."""

import datetime
import multiprocessing
import os
import pickle
import tempfile
import traceback

import torch
import torch.distributed as dist


def on_ranks(count, work):
    """Gives what `work(rank)` gave on each."""

    def run(rank, place):
        os.environ["GLOO_SOCKET_IFNAME"] = "lo"
        torch.set_num_threads(1)
        timeout = datetime.timedelta(seconds=60)
        dist.init_process_group("gloo", f"file://{place}/store", timeout, count, rank)
        try:
            outcome = work(rank), None
            dist.barrier()
        except BaseException:
            outcome = None, traceback.format_exc()
        with open(f"{place}/{rank}", "wb") as file:
            pickle.dump(outcome, file)

    with tempfile.TemporaryDirectory(dir=".") as place:
        context, place = multiprocessing.get_context("fork"), os.path.abspath(place)
        children = [context.Process(target=run, args=(i, place), daemon=True) for i in range(count)]
        for child in children:
            child.start()
        for child in children:
            child.join(100)
        assert [child.exitcode for child in children] == [0] * count
        outcomes = [pickle.load(open(f"{place}/{rank}", "rb")) for rank in range(count)]
    failures = [failure for _, failure in outcomes if failure]
    assert not failures, "\n".join(failures)
    return [result for result, _ in outcomes]
