"""A real Kubernetes control plane and real Kueue on loopback, with simulated nodes.

`launch.up` starts one, and `folder.Folder` controls it. The operator never imports this package.
"""
