# Each rank sends before it receives, and the two calls are not grouped.
# expect: suspected:rank-mismatch
# mypy: ignore-errors
import torch
import torch.distributed as dist
from support.one_card import start

rank = start()
other = 1 - rank
for greet in (dist.send, dist.recv) if rank else (dist.recv, dist.send):
    greet(torch.ones(1, device="cuda"), other)
torch.cuda.synchronize()
outgoing, incoming = torch.ones(2, 1 << 24, device="cuda")
dist.send(outgoing, other)  # STUCK
dist.recv(incoming, other)
print(incoming.sum().item())
