"""Findings as GitHub issues: opened once, closed when fixed, and reopened when they come back."""
