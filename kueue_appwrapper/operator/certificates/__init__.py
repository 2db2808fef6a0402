"""The certificate that the HTTPS servers present, and where it comes from."""

from kueue_appwrapper.operator.certificates.base import Certificate

__all__ = ["Certificate"]
