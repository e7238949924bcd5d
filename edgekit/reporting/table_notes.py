"""The sentences that go with a table."""

from collections.abc import Mapping, Sequence

from edgekit.geo.plot_names import WHY_UNASSIGNED
from edgekit.reporting.organs import Organs
from edgekit.reporting.table_rows import Level, TableRow
from edgekit.scoring.aggregation import RULES
from edgekit.survey import Survey

HOW_TO_GET_PLOTS = "Assign them with `edgekit plots SURVEY` and one of --plots MAP, --pattern '{plot}/*' or --qr."


def unassigned_notes(unassigned: Mapping[str | None, int], failed: Mapping[str | None, int]) -> list[str]:
    """`failed` are among the `unassigned`. They are told apart, since a scout's summary of rows leaves them out."""
    return [
        f"Unassigned: {count} of the {kind} {WHY_UNASSIGNED.get(why, 'have no plot')}."
        for why, total in unassigned.items()
        for kind, count in (("rows", total - failed.get(why, 0)), ("failed files", failed.get(why, 0)))
        if count
    ]


def unlabelled_hint(survey: Survey) -> list[str]:
    """Names a file that nothing gave a plot. It holds a path, so it is for the terminal and not for what is shared."""
    found = survey.query(
        "SELECT source FROM observations WHERE plot_id ISNULL AND plot_source ISNULL AND status != 'failed' LIMIT 1"
    )
    return [f"Some have no plot, such as {source}. {HOW_TO_GET_PLOTS}" for (source,) in found]


def table_notes(organs: Organs, rows: Sequence[TableRow], by: Level) -> list[str]:
    notes = []
    for series, row in {id(row.series): (row.series, row) for row in rows}.values():
        then = ", then the mean of the plots" if by == "genotype" else ""
        notes.append(
            f"{series.name}: severity ({series.unit}) is {RULES[row.rule]}{then}. "
            f"Incidence counts severities above {row.diseased_above_pct:g}."
        )
    notes += dict.fromkeys(f"Caution, {each.model}: {each.caveat}" for each in organs.series if each.caveat)
    if len(organs.series) > 1:
        notes.append("Each model and severity method has its own rows. Choose one with --model.")
    if organs.repeats:
        notes.append(f"{organs.repeats} rows are left out, because the same model scouted their files again.")
    if organs.corrected:
        notes.append(f"The reviews of {organs.corrected} organs are applied.")
    if empty := sum(row.severity_pct is None for row in rows):
        notes.append(f"No value in {empty} of {len(rows)} table rows; each gives its reason.")
    if any(row.date for row in rows) and any(row.date is None and row.measured for row in rows):
        notes.append("Organs without a time have rows of their own, with no date. --pool-dates joins all dates.")
    bases = {(id(row.series), row.genotype, row.plots) for row in rows if row.plots}
    if len({each[:2] for each in bases}) < len(bases):
        notes.append(
            "Genotypes whose plots differ from date to date have no progress curve. "
            "If one scoring took several days, join them with --pool-dates."
        )
    if len({row.audpc_days for row in rows} - {None}) > 1:
        notes.append(
            "The areas under the progress curve span different numbers of days: compare only equal audpc_days."
        )
    return notes
