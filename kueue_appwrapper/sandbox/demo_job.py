"""The demo's job. It improves one weight until the demo tells it that this is enough."""

import os
import signal
import sys
import time
from pathlib import Path


def main() -> None:
    signals: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: signals.append(number))
    name = os.environ["APPWRAPPER_NAME"]
    checkpoint = Path(f"/ckpt/{name}-{os.environ['NODE_RANK']}")
    step, weight = map(float, checkpoint.read_text().split()) if checkpoint.exists() else (0, 0)
    print(f"attempt {os.environ['APPWRAPPER_ATTEMPT']} starts at step {step:.0f}", flush=True)
    while not Path(f"/ckpt/{name}.enough").exists():
        step, weight = step + 1, weight + 0.05 * (1 - weight)
        if step % 10 == 0:
            print(f"step {step:.0f}: loss {(1 - weight) ** 2:.3g}", flush=True)
        time.sleep(0.1)
        if signals:
            checkpoint.write_text(f"{step} {weight}")
            sys.exit(f"got SIGTERM, and saved step {step:.0f}")
    print(f"finished at step {step:.0f}")


if __name__ == "__main__":
    main()
