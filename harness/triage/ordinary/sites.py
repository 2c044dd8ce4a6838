"""Sets of sites: the places in a text at which operations ran."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Set

from ....oracles.ordinary.emulating import is_structure
from ....oracles.ordinary.intercepting import Observation, site_of
from ....oracles.ordinary.operations import INDEX, LOOPS

Sites = frozenset[int]


def names_at(observation: Observation, sites: Set[int]) -> set[str]:
    return {each.name for site in sites for each in observation.operations[site]}


def views_in(observation: Observation) -> Sites:
    return frozenset(site for site in observation.arrays if names_at(observation, {site}) <= {INDEX, "T"})


def in_indices(tree: ast.AST) -> set[int]:
    """Returns the sites of the arithmetic that computes an index or a loop's range."""
    parts = [node.slice for node in ast.walk(tree) if isinstance(node, ast.Subscript)]
    parts += [node.iter for node in ast.walk(tree) if isinstance(node, ast.For)]
    inside = (node for part in parts for node in ast.walk(part))
    return {site_of(node) for node in inside if isinstance(getattr(node, "op", None), ast.Add | ast.Sub | ast.USub)}


def subtree(node: ast.AST, among: Set[int]) -> Sites:
    """Returns a node's site, and those below it that a fragment with it can hold."""
    called = getattr(node, "func", None)
    inner = [
        subtree(child, among)
        for child in ast.iter_child_nodes(node)
        if site_of(child) in among or child is called or is_structure(child)
    ]
    return frozenset({site_of(node)} & among).union(*inner)


def expressions_in(statement: ast.AST, observation: Observation) -> Iterator[Sites]:
    """Yields the sites of each largest expression, or store, that ran below a statement."""
    arithmetic = in_indices(statement) - observation.arrays
    left = {site for site in observation.operations if not names_at(observation, {site}) <= LOOPS} - arithmetic
    for node in ast.walk(statement):
        if site_of(node) in left:
            yield (sites := subtree(node, left))
            left -= sites
