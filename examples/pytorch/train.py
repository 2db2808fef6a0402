"""Trains on every rank that torchrun starts, on CPUs, and survives being stopped.

With a volume at /ckpt, SIGTERM saves a checkpoint there, and the next attempt goes on from it.
Set PAUSE to some seconds for each step, to have time to interrupt it.
"""

import os
import signal
import sys
import time
from pathlib import Path

import model
import torch
import torch.distributed as dist

STEPS = 300
CHECKPOINT = Path("/ckpt/checkpoint.pt")

dist.init_process_group("gloo")
rank, ranks = dist.get_rank(), dist.get_world_size()
network = model.classifier()
optimizer = torch.optim.Adam(network.parameters(), lr=0.02)
step = 0
if CHECKPOINT.exists():
    step, weights, moments = torch.load(CHECKPOINT)
    network.load_state_dict(weights)
    optimizer.load_state_dict(moments)
parallel = torch.nn.parallel.DistributedDataParallel(network)

signals = []
signal.signal(signal.SIGTERM, lambda number, _: signals.append(number))
print(f"rank {rank} of {ranks} starts at step {step}", flush=True)

stopping = torch.zeros(1)
while step < STEPS and not stopping:
    inputs, labels = model.points(128, seed=step * ranks + rank)
    loss = torch.nn.functional.cross_entropy(parallel(inputs), labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    step += 1
    if step % 50 == 0:
        print(f"step {step}: loss {loss.item():.3f}", flush=True)
    time.sleep(float(os.environ.get("PAUSE", 0)))
    # A drain signals only one node, so the ranks agree on the step at which they stop.
    stopping.fill_(len(signals))
    dist.all_reduce(stopping)

if rank == 0 and CHECKPOINT.parent.is_dir():
    # A kill in mid-write must leave the last checkpoint whole.
    draft = CHECKPOINT.with_suffix(".tmp")
    torch.save((step, network.state_dict(), optimizer.state_dict()), draft)
    draft.replace(CHECKPOINT)
dist.barrier()
dist.destroy_process_group()
if step < STEPS:
    sys.exit(f"stopped at step {step}")

inputs, labels = model.points(10_000, seed=2**31)
accuracy = (network(inputs).argmax(dim=1) == labels).float().mean()
print(f"finished at step {step} with accuracy {accuracy:.3f}")
