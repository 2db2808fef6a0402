"""The install manifests, rendered from the kustomize tree `config/` without kustomize."""
