"""Changes the local variables of running Python, between one line and the next."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator, MutableMapping
from types import FrameType
from typing import Any


@contextlib.contextmanager
def changing(
    applies: Callable[[FrameType], bool], change: Callable[[MutableMapping[str, Any]], None]
) -> Iterator[None]:
    """Lets `change` set the variables before each line of each call in the block to which it `applies`."""
    previous = sys.gettrace()

    def on_line(frame: FrameType, *_: Any) -> Any:
        # Only in a trace function does a write to these reach the variables.
        change(frame.f_locals)
        return on_line

    def on_call(frame: FrameType, *event: Any) -> Any:
        return on_line if applies(frame) else previous and previous(frame, *event)

    sys.settrace(on_call)
    try:
        yield
    finally:
        sys.settrace(previous)
