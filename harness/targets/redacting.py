"""A variant that has `env`: whatever its tools say is redacted before anything else sees it."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ...reports.redaction import Redactor
from .outcomes import Outcome, Trouble
from .postc import PostcTarget


@dataclass(frozen=True)
class RedactingTarget(PostcTarget):
    @property
    def redactor(self) -> Redactor:
        return Redactor.of(self.options.tools.environment)

    def missing(self) -> str | None:
        remedy = super().missing()
        return remedy and self.redactor.text(remedy)

    def versions(self) -> dict[str, str]:
        return {tool: self.redactor.text(version) for tool, version in super().versions().items()}

    def classify(self, error: Exception, otherwise: Outcome) -> Trouble:
        trouble = super().classify(error, otherwise)
        return replace(trouble, detail=self.redactor.text(trouble.detail))


def redactor_of(target: object) -> Redactor:
    return target.redactor if isinstance(target, RedactingTarget) else Redactor()
