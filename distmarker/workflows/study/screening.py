"""A study's last two stages: lock the rule that its report advises, and screen candidates by it."""

from distmarker.errors import UserError
from distmarker.inputs.tables import Table
from distmarker.markers.sharing import shareable
from distmarker.screening.choice import NoRuleError, choose
from distmarker.screening.decision import counted, in_words
from distmarker.settings.study import Study
from distmarker.store.folder import fingerprint
from distmarker.store.record import read_record
from distmarker.store.rule import LockedRule
from distmarker.store.study import RULE, SCREENING, entry_name
from distmarker.trials.wording import in_arm
from distmarker.workflows.csv_output import write_csv
from distmarker.workflows.lock import lock
from distmarker.workflows.rules import read_advice
from distmarker.workflows.screen import screen
from distmarker.workflows.study.ledger import Ledger

_FEW = 5
"""The answers for up to this many candidates are spelt out."""


def check_lock(study: Study) -> None:
    """Refuse now a marker that `lock` would refuse after the training."""
    assert study.lock and study.enrich
    first = [] if study.enrich.rule or study.enrich.rule_from else study.enrich.marker[:1]
    for marker in [study.lock.marker] if study.lock.marker else first:
        if (method := marker.casefold()) in study.methods:
            shareable(method, f"The marker {marker!r}")
            if not (study.train and method in study.train.method):
                raise UserError(f"The rule needs a model of {marker}. Add it to the methods of [train].")


def _screen(study: Study, ledger: Ledger, locked: LockedRule) -> str:
    """Candidates' scans are read at every run, and the stage stands if their answers do."""
    assert study.screen
    answers = screen(locked, study.screen.table, id=study.screen.id)
    made_from = {"rule": locked.record["fingerprint"], "answers": Table(answers).fingerprint}
    ledger.run(SCREENING, made_from, None, lambda out: write_csv(out, answers))
    each = "".join(f"\n{line}" for line in in_words(answers)) if len(answers) <= _FEW else ""
    return f" Screened by it: {counted(answers)}, in {entry_name(SCREENING)}.{each}"


def lock_and_screen(study: Study, ledger: Ledger) -> str:
    """Run or reuse both stages, and say what came of them."""
    assert study.lock
    section, result = study.lock, ledger.folder.address("enrichment")
    advice = read_advice(result)
    marker, trial = section.marker or advice[0].head["marker"], advice[0].sizer.sizing
    try:
        chosen = choose(advice, marker, section.outcome, ())
    except NoRuleError:
        ledger.discard(RULE, SCREENING)
        outcome = (section.outcome or advice[0].head["outcome"]).casefold()
        everyone = next(own.everyone for own in advice if own.head["outcome"].casefold() == outcome)
        return (
            f"No rule was locked{', and nobody screened' * bool(study.screen)}: {marker} shows no gain, "
            f"so the trial enrols everyone, with {in_arm(everyone.sizes['n_per_arm'], trial)}."
        )
    rule, trained = chosen.rule(), study.train.method if study.train and study.methods else ()
    assert rule
    models = {
        name: ledger.folder.address(name.casefold()) for name in rule.columns if name.casefold() in trained
    }
    drop = [section.drop] if isinstance(section.drop, str) else section.drop or []
    reference = section.site_reference
    sources = {"enrichment": result, **models} | ({"reference": reference} if reference else {})
    made_from = {name: fingerprint(read_record(path)) for name, path in sources.items()}

    def work(out: str) -> None:
        lock(
            result,
            out,
            models,
            marker=marker,
            outcome=section.outcome,
            drop=drop,
            site_reference=reference,
            overwrite=True,
        )

    ledger.run(RULE, made_from, section, work)
    locked = LockedRule.open(ledger.folder.address(RULE))
    size = f", for a trial of {in_arm(chosen.advised.sizes['n_per_arm'], trial)}" * bool(chosen.options)
    return (
        f"Locked in {RULE}/: {locked.criteria}{size}.{_screen(study, ledger, locked) if study.screen else ''}"
    )
