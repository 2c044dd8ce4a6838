"""Restartable processes, and the running of native code inside them."""
