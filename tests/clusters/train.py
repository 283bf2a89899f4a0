"""A training loop in which rank 1 skips an all-reduce, or with `slow` only comes late to it."""

import importlib
import sys
import time

# Imported by name, so that linting needs no PyTorch.
torch = importlib.import_module("torch")
dist = importlib.import_module("torch.distributed")

SLOW = sys.argv[1:] == ["slow"]


def average(loss: float) -> None:
    dist.all_reduce(torch.full((4,), loss))


dist.init_process_group("gloo")
if dist.get_rank() != 1:
    average(0.5)
elif SLOW:
    end = time.monotonic() + 6
    while time.monotonic() < end:
        torch.ones(64, 64) @ torch.ones(64, 64)
    average(0.5)
dist.barrier()
dist.destroy_process_group()
