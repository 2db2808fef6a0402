"""The boundary with Kueue: its config, our Workload, and the next write to it. No I/O."""
