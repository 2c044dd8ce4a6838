"""`samebits survey`"""

from __future__ import annotations

import functools
import tempfile
from pathlib import Path

import click

from ...reports.store import open_store
from ..campaign.options import fresh_seed
from ..campaign.session import Session
from ..campaign.survey.parts import Subject
from ..campaign.survey.running import PARTS, Part, run_survey
from ..errors import BadInput
from ..judge.availability import require
from ..replies import Reply
from ..results import require_writable
from ..targets import TargetSettings
from ..targets.postc import PostcTarget
from ..targets.usage import chosen_targets
from ..triage.known import KnownFaults
from .common import Ui, comma_list, duration, jobs_option, subcommand
from .fuzz import fuzz
from .sessions import seed_option

_PART_NAMES = ", ".join(part.name for part in PARTS)


def _parts(text: str) -> list[Part]:
    if not (names := set(comma_list(text))) or names - {part.name for part in PARTS}:
        raise ValueError(f"{text!r} is not a list of {_PART_NAMES}")
    return [part for part in PARTS if part.name in {"device", *names}]


@subcommand(example="samebits survey\nsamebits survey --device nvidia --time 1h --output my-card.json")
@click.option(
    "--device", metavar="INDEX|NAME", help="The device, by index or by part of its name.  [default: the best GPU]"
)
@click.option("--targets", "name", default="vulkan", show_default=True, metavar="NAME", help="One Vulkan target.")
@click.option("--time", "seconds", type=duration, default="20m", show_default=True, metavar="TIME", help="For it all.")
@click.option("--only", type=_parts, metavar="PART,…", help=f"Of {_PART_NAMES}.")
@seed_option
@jobs_option
@click.option(
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    default="samebits-survey.json",
    show_default=True,
    metavar="FILE",
    help="The file to write.",
)
def command(
    ui: Ui,
    device: str | None,
    name: str,
    seconds: float,
    only: list[Part] | None,
    seed: int | None,
    jobs: int,
    output: Path,
) -> Reply:
    """Run the conformance suite, a campaign and the benchmark on a GPU, and write one file to send us.

    The file has the device's description, its memory bandwidth as a share of its own copying, the figures and the
    findings. It has no user name, host name or folder. A part that fails is noted, and the others still run.
    """
    settings = TargetSettings(device=device)
    target, *others = chosen_targets(comma_list(name) or [name], settings)
    if others or not (isinstance(target, PostcTarget) and target.adapter.is_device):
        raise BadInput(f"a survey is of one Vulkan target, such as vulkan or vulkan:swiftshader, and not of {name}")
    require([target])
    require_writable(output.parent)
    # The user's own findings and known faults may hold private kernels, so they are kept out of it.
    with tempfile.TemporaryDirectory(prefix="samebits-") as folder, open_store(Path(folder)) as store:
        session = Session(store, KnownFaults(), ui.console.print, jobs)
        seed = fresh_seed() if seed is None else seed
        subject = Subject(target, settings, seed, session, functools.partial(fuzz, ui, session))
        reply = run_survey(subject, seconds, output, only or PARTS)
    ui.console.print()
    for part, data in reply.data["parts"].items():
        ui.console.print(f"{part.capitalize()}: {data.get('summary') or 'not done'}.")
    ui.console.print(f"\nPlease attach {output} to an issue of samebits. It is plain text, and nothing has been sent.")
    return reply
