"""A toy compiler whose code leaves something behind in its process, and ends that on request."""

import os
import sys
from dataclasses import dataclass

from samebits.harness.targets.base import BaseTarget, Unsupported

LEFT = []


@dataclass(frozen=True)
class Damaging(BaseTarget):
    name: str = "damaging"
    forks_each_call = True

    def compile_function(self, subject, arguments):
        worker = os.getpid()

        def compiled(what):
            LEFT.append(what)
            if what == "abort":
                print("corrupted size", file=sys.stderr, flush=True)
                os.abort()
            if what == "exit":
                os._exit(0)
            if what == "refuse":
                raise Unsupported("no such export")
            return worker, len(LEFT)

        return compiled
