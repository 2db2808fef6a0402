"""Kubernetes values that know nothing of AppWrappers: manifests, quantities, times and pods."""
