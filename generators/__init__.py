"""Kernels, dtypes, values and layouts to test with, and the reduction of those that fail."""

from .features import case_features, features
from .features.measures import degenerate_share
from .features.steering import Constraints, Steering
from .inputs.signatures import inputs_for
from .trials import Trial, generate, generate_from

__all__ = [
    "Constraints",
    "Steering",
    "Trial",
    "case_features",
    "degenerate_share",
    "features",
    "generate",
    "generate_from",
    "inputs_for",
]
