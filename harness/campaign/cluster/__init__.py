"""Campaigns on a Dask cluster."""

from .client import Cluster

__all__ = ["Cluster"]
