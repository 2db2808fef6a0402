"""Kubernetes types that do not depend on AppWrappers: manifests, quantities, times and pods."""
