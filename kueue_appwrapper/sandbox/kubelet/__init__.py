"""A simulated kubelet for every node. It writes pod status, and only `runner` executes anything."""
