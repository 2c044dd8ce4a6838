"""Runs the parts of a survey in turn, whether or not one fails, and keeps its file up to date."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ....reports.redaction import Redactor
from ...bench.machine import machine
from ...errors import BadInput, Unavailable
from ...replies import JSON_FORMAT, Exit, Reply, exit_status
from ...setup.drivers import DRIVER_VARIABLES
from ...setup.versions import host_versions
from ..coverage import write_whole
from ..driver import INTERRUPTED
from . import parts
from .privacy import Anonymizer


class Part(NamedTuple):
    """`weight` is its share of the time that is left, against the parts after it."""

    name: str
    weight: int
    run: Callable[[parts.Subject, float], Reply]


# The campaign is last, as it can use all the time that the others leave.
PARTS = (
    Part("device", 1, parts.describe_device),
    Part("bandwidth", 1, parts.measure_bandwidth),
    Part("benchmark", 5, parts.run_benchmark),
    Part("conformance", 8, parts.run_conformance),
    Part("campaign", 5, parts.run_campaign),
)
_NOT_RUN = "the survey was stopped before this part ended"


def run_survey(subject: parts.Subject, seconds: float, path: Path, chosen: Sequence[Part] = PARTS) -> Reply:
    """Returns what it wrote to `path`. That is written before each part too, since a driver can stop the machine."""
    started, anonymizer = time.monotonic(), _anonymizer(subject)
    record: dict[str, Any] = {"format": JSON_FORMAT, "target": subject.target.name, "seed": subject.seed}
    record |= {"host": host_versions() | machine(), "parts": {part.name: {"error": _NOT_RUN} for part in chosen}}
    statuses: list[Exit] = []

    def write() -> dict[str, Any]:
        public = anonymizer.record(Redactor.of_project().record(record))
        write_whole(path, json.dumps(public, indent=1) + "\n")
        return public

    for place, part in enumerate(chosen):
        write()
        now, whole = time.monotonic(), sum(each.weight for each in chosen)
        share = (started + seconds - now) * part.weight / sum(later.weight for later in chosen[place:])
        subject.session.say(f"Part {place + 1} of {len(chosen)}: {part.name}.")
        try:
            # If a part overruns, the later ones are shortened to make up for it, but by no more than half.
            reply = _attempt(part, subject, max(share, seconds * part.weight / whole / 2))
        except KeyboardInterrupt:
            statuses.append(Exit.INTERRUPTED)
            break
        record["parts"][part.name] = reply.data | {"seconds": round(time.monotonic() - now, 1)}
        statuses.append(Exit.INTERRUPTED if reply.data.get("ending") == INTERRUPTED else reply.status)
    reply = Reply(write(), exit_status(Exit.FINDINGS in statuses, Exit.INTERRUPTED in statuses))
    errors = [f"{name}: {data['error']}" for name, data in record["parts"].items() if "error" in data]
    return reply if Exit.INTERRUPTED in statuses else reply.with_errors(errors)


def _attempt(part: Part, subject: parts.Subject, seconds: float) -> Reply:
    try:
        return part.run(subject, seconds)
    except (BadInput, Unavailable) as error:
        return Reply({}).with_errors([str(error)])
    except Exception as error:  # On a device that we have never seen, this too is something to be told of.
        return Reply({}).with_errors([f"{type(error).__name__}: {error}"])


def _anonymizer(subject: parts.Subject) -> Anonymizer:
    environment = os.environ | dict(subject.target.options.tools.environment)
    manifests = [path for name in DRIVER_VARIABLES for path in environment.get(name, "").split(os.pathsep) if path]
    own = Path(__file__).parents[3]
    return Anonymizer.of_this_machine([os.fspath(own), *map(os.path.dirname, manifests)])
