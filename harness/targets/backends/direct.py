"""The direct backend, which needs no outside tool."""

from .adapter import Adapter


class DirectAdapter(Adapter):
    name = "direct"
    language = "machine code"
    selection_reader = "x86.machine"
    rivals = ("numba",)


ADAPTER = DirectAdapter()
