"""The conformance suite: its checks, their scoring, and the tests that run the corpus on every backend."""
