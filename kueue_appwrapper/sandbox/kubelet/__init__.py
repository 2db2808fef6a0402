"""A simulated kubelet for every node. It writes pod status and never executes anything."""
