"""The conformance suite: its checks, their scoring, and its form as pytest tests."""
