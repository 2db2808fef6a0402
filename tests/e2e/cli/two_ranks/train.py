"""Does what examples/pytorch does, with only Python: neither rank alone finds the right weight."""

import json
import os
import signal
import socket
import sys
import time
from pathlib import Path

import model

STEPS = 300
CHECKPOINT = Path("/ckpt/checkpoint.json")

signals = []
signal.signal(signal.SIGTERM, lambda number, _: signals.append(number))
rank, port = int(os.environ["NODE_RANK"]), int(os.environ["MASTER_PORT"])
link = socket.create_server(("", port)).accept()[0] if rank == 0 else None
while not link:
    try:
        link = socket.create_connection((os.environ["MASTER_ADDR"], port))
    except OSError:
        time.sleep(0.05)
peer = link.makefile()

step, weight = json.loads(CHECKPOINT.read_text()) if CHECKPOINT.exists() else (0, 0.0)
print(f"rank {rank} of {os.environ['NNODES']} starts at step {step}", flush=True)
stopping = False
while step < STEPS and not stopping:
    own = model.gradient(weight, rank), len(signals)
    link.sendall(f"{json.dumps(own)}\n".encode())
    total, stopping = map(sum, zip(own, json.loads(peer.readline()), strict=True))
    step, weight = step + 1, weight - 0.1 * total
    time.sleep(float(os.environ["PAUSE"]))

if rank == 0:
    CHECKPOINT.write_text(json.dumps([step, weight]))
if step < STEPS:
    sys.exit(f"stopped at step {step}")
print(f"finished at step {step} with accuracy {1 - abs(1 - weight):.3f}")
