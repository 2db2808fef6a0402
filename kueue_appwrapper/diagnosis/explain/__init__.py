"""Why a wrapper is where it is, and what to do about it."""
