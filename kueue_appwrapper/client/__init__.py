"""What a user can do to a cluster, as Python functions. Nothing here prints or exits."""
