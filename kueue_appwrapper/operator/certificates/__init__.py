"""The certificate that the HTTPS servers present, and where it comes from."""
