"""Manifest files, read as kubectl reads them and written so that it reads them back."""
