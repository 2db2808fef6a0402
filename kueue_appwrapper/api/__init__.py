"""The AppWrapper API: its spec, status, annotations and reasons, and the operator's config."""
