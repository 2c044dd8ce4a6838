"""A campaign over generated kernels."""

from __future__ import annotations

from dataclasses import replace

from ...reports.benchmarks import BASELINE
from ...reports.findings import Language
from ...reports.store import Run, Store
from ..engines import open_engine
from ..judge.tasks import Race
from ..replies import Exit, Reply
from ..results import findings_json, record_end
from ..targets import TargetSettings, make_targets
from .budget import Budget
from .coverage import coverage_rows, write_coverage
from .driver import INTERRUPTED, Campaign, Listener
from .focus import Focus
from .ledger import Prior
from .options import CampaignOptions
from .plan import TargetSet, generated_rounds
from .programs import program_rounds, refusals_json
from .session import Session

_SLOW_UNDER = 0.4  # of another target's speed


def plan_campaign(session: Session, options: CampaignOptions, prior: Prior | None = None) -> Campaign:
    """Returns the campaign that the options describe. It avoids the `prior` causes as it does known faults."""
    settings = TargetSettings().updated_from_json(options.settings)
    asked = make_targets(options.targets, settings)
    engine = open_engine(options.engine, None if session.scheduler else session.out, options.language)
    if options.language is Language.NUMPY:
        targets = TargetSet(asked, ())
        rounds = program_rounds(engine, options.seed, options.kernels, targets, *options.shard)
    else:
        targets = TargetSet.of(asked, settings)
        oracles = tuple(each.name for each in targets.oracles if each.name not in targets.names)
        race = Race((BASELINE,), _SLOW_UNDER, oracles) if options.hunt else None
        if focus := Focus.parse(options.focus) if options.focus is not None else None:
            focus.require_possible(asked)
        rounds = generated_rounds(engine, options.seed, options.kernels, *options.shard, focus, race)
    return Campaign(rounds, targets, Budget(options.seconds, options.stop_after), prior)


def run_campaign(
    session: Session, campaign: Campaign, options: CampaignOptions, listener: Listener, into: Run | str | None
) -> Reply:
    """Runs a planned campaign, and stores its coverage and summary. `into` is a run to resume, or a batch to join."""
    store = session.store

    def start_run() -> Run:
        with store.transaction():
            run = into if isinstance(into, Run) else store.start_run("fuzz", options.to_json(), into or options.batch)
            store.claim(run)
        return run

    run, reply = replace(session, languages=frozenset([options.language])).run(campaign, start_run, listener)
    reply = reply.with_data(engine=options.engine, language=options.language.value)
    if options.language is Language.NUMPY:
        refusals = refusals_json(campaign.schedule.lessons, campaign.target_set.names)
        reply = reply.with_data(coverage={}, refusals=refusals, compiler_share=campaign.tally.tools_share)
    else:
        rows = coverage_rows(campaign.tally, campaign.target_set.asked)
        with store.transaction():
            store.put_coverage(run, rows)
            reply = reply.with_data(coverage=write_coverage(rows, session.out))
    record_end(store, run, reply, is_finished=campaign.ending != INTERRUPTED)
    return reply


def stored_reply(store: Store, run: Run) -> Reply:
    """Returns a finished campaign's reply again, for `--resume` after a kill that followed the last write."""
    data = dict(run.summary)
    status, met = Exit(data.pop("status")), {finding.id: finding for finding in store.findings_of(run)}
    # An earlier version passed a campaign with failures that it had not traced.
    status = Exit.FINDINGS if status is Exit.OK and data["unexamined"] else status
    findings = findings_json(store, [met[name] for name in data.pop("finding_ids") if name in met])
    return Reply(data | {"findings": findings}, status).with_errors([data.get("error", "")])
