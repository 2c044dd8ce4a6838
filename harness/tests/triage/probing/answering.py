"""A target that a worker can import, whose answers do not depend on the kernel."""

from dataclasses import dataclass

import numpy as np
from samebits.harness.targets.base import BaseTarget, Unanswered


@dataclass(frozen=True)
class Answers(BaseTarget):
    """Every kernel gives `value`, or no answer if that is None."""

    value: int | None = 0
    asks: tuple = ()
    worker = "answers"

    def load(self, kernel):
        def call(_):
            if self.value is None:
                raise Unanswered("it is too slow")
            return np.int64(self.value)

        return call

    def witnesses(self):
        return self.asks
