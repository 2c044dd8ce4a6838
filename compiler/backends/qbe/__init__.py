"""The QBE backend."""
