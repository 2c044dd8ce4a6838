"""Ordinary Python on which Numba 0.68 goes wrong: it copies a row's overlapping slices from the left."""

import numpy as np
from numba import njit


@njit
def insert_score(best, player, score):
    """Keeps each player's best scores in descending order."""
    size = best.shape[1]
    place = 0
    while place < size and best[player, place] >= score:
        place += 1
    if place < size:
        best[player, place + 1 : size] = best[player, place : size - 1]
        best[player, place] = score
    return place


def inputs():
    return np.array([[90, 70, 50, 30, 10]]), 0, 80
