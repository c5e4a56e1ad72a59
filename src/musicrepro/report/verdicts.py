"""From a claim and its evidence to a verdict, and the table that shows it."""

import math
from collections.abc import Mapping, Sequence
from html import escape
from itertools import product

from musicrepro.chapters.rules import Claim, Described, Direction, Outcome, Rule
from musicrepro.datasets.edition_types import Edition
from musicrepro.report.findings import Run, get_anchor
from musicrepro.report.markup import Html, render_cards, use_unicode_minus
from musicrepro.report.record import Number, Verdict
from musicrepro.statistics.estimate import Estimate

_WORDS_BY_ROLE = {
    "reproduction": {Outcome.HOLDS: "reproduced", Outcome.FAILS: "not reproduced"},
    "replication": {Outcome.HOLDS: "replicates", Outcome.FAILS: "does not replicate"},
}
_AGREEMENT = {Outcome.HOLDS: "agrees", Outcome.FAILS: "disagrees", Outcome.INCONCLUSIVE: "is unclear"}
# Inline styles, since JupyterLab does not load the site's style sheet.
_BADGE_STYLES = (
    {words[Outcome.HOLDS]: "background-color: #0072b2; color: #fff" for words in _WORDS_BY_ROLE.values()}
    | {words[Outcome.FAILS]: "background-color: #a84300; color: #fff" for words in _WORDS_BY_ROLE.values()}
    | {"inconclusive": "background-color: #f0e442; color: #222"}
)
_MAX_UNFOLDED_VALUES = 3


def judge_claim(claim: Claim, evidence: Number | None, edition: Edition) -> Verdict:
    """Return the verdict of an edition that has a ``role``."""
    is_replication = edition.role == "replication"
    if claim.needs in edition.lacks:
        return Verdict("not testable", edition.lacks[claim.needs])
    if isinstance(claim.rule, Described):
        return Verdict("description")
    if is_replication and not isinstance(claim.rule, Direction):
        return Verdict("not testable", "other data")
    if set(claim.feature_groups) & set(edition.analogous_groups):
        return Verdict("analogue only")
    if evidence is None:
        raise LookupError(f"The claim {claim.id} finds no evidence in a result named {claim.table!r}.")
    points = evidence.points.values()
    outcome = min(judge_estimate(claim.rule, point) for point in points)
    perturbed = [_judge_perturbations(claim.rule, point, evidence.tolerance) for point in points]
    is_borderline = min(map(min, perturbed)) != min(map(max, perturbed))
    if claim.training:
        return Verdict("description", f"on training sets it {_AGREEMENT[outcome]}", is_borderline)
    word = _WORDS_BY_ROLE[str(edition.role)].get(outcome, "inconclusive")
    return Verdict(word, "" if is_replication else claim.note, is_borderline)


def judge_estimate(rule: Rule, estimate: Estimate) -> Outcome:
    """Without an interval, a direction is inconclusive and a level is judged by its value alone."""
    parts = estimate.parts
    if estimate.value == 0 and estimate.reason == "the scores do not vary":  # equal on every row
        parts *= 3
    if any(map(math.isnan, parts)) or (len(parts) == 1 and isinstance(rule, Direction)):
        return Outcome.INCONCLUSIVE
    value, low, high = parts if len(parts) == 3 else parts * 3
    return rule.judge_interval(value, round(low, 9), round(high, 9))


def _judge_perturbations(rule: Rule, estimate: Estimate, tolerance: float) -> set[Outcome]:
    perturbations = product(*((part - tolerance, part, part + tolerance) for part in estimate.parts))
    return {judge_estimate(rule, Estimate(*parts)) for parts in perturbations}


def render_claims_table(
    claims: Sequence[Claim], runs: Sequence[Run], links: Mapping[str, str], is_link_target: bool = False
) -> Html:
    """Render each claim beside each run's verdict and value.

    ``links`` maps a claim's key to its evidence. As a link target, the table has row ids and folds no values.
    """
    rows = []
    for claim in claims:
        text = escape(claim.text)
        if claim.key in links:
            text = f'<a href="{links[claim.key]}">{text}</a>'
        remark = "; the same number as another claim, and counted once" if claim.counted_as else ""
        cells = [f"{text} <small>§{claim.section}{remark}</small>", escape(claim.published)]
        rows.append(cells + [_render_finding(claim, run, is_link_target) for run in runs])
    row_ids = [get_anchor(claim.key) for claim in claims if is_link_target]
    return render_cards(["Claim", "The paper says", *(run.dataset for run in runs)], rows, row_ids)


def render_badge(verdict: Verdict) -> Html:
    """Render a verdict's word in its color, with its remarks."""
    style = _BADGE_STYLES.get(verdict.word, "border: 1px solid #999")
    html = (
        f'<span class="verdict" style="{style}; border-radius: 4px; padding: 0 5px; white-space: nowrap">'
        f"{verdict.word}</span>"
    )
    remarks = "; ".join(filter(None, ["borderline" if verdict.borderline else "", verdict.note]))
    return Html(f"{html} <small>{escape(remarks)}</small>" if remarks else html)


def _render_finding(claim: Claim, run: Run, is_unfolded: bool) -> str:
    html = ""
    skipped_verdict = Verdict("not testable") if run.record.verdicts else None  # the run omits this chapter
    if verdict := run.record.verdicts.get(claim.key, skipped_verdict):
        html += f"<div>{render_badge(verdict)}</div>"
    if evidence := run.record.numbers.get(claim.key):
        lines = []
        for label, point in evidence.points.items():
            number = use_unicode_minus(format(point, claim.format_spec or claim.rule.format_spec))
            lines.append(f'{escape(f"{label}: " if label else "")}<span class="number">{number}</span>')
        values = "<br>".join(lines)
        if len(lines) > _MAX_UNFOLDED_VALUES and not is_unfolded:
            values = f"<details><summary>{len(lines)} values</summary>{values}</details>"
        html += f"<div>{values}</div>"
    return html
