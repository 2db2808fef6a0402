"""A real Kubernetes control plane and real Kueue on loopback, with simulated nodes.

`launch.up` starts one, and `handle.Sandbox` controls it. The operator never imports this package.
"""
