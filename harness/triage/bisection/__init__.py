"""Finds the commit of a compiler that brought a fault in, or took it out."""
