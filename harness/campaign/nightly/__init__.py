"""The steps of `samebits nightly`."""
