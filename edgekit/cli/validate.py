"""`edgekit validate`."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgekit.cli.options import PATH, json_option, overwrite_option
from edgekit.cli.table_options import date_option, model_option, rule_option
from edgekit.cli.terminal import figure, span, table

if TYPE_CHECKING:
    from edgekit.reporting.validation import Validation

_UNMATCHED_SHOWN = 20


@click.command()
@click.argument("survey", type=PATH)
@click.argument("ratings", type=PATH)
@click.option("-o", "--output", type=PATH, metavar="FILE", help="The plots.  [default: SURVEY-validation.html]")
@overwrite_option
@click.option("--column", "columns", multiple=True, metavar="NAME", help="A column of ratings. Repeat for each rater.")
@click.option("--unit", type=click.Choice(["percent", "grade"]), help="Of the ratings, if their header does not say.")
@click.option("--scale", metavar="NAME", help="The raters' scale.  [default: the model's]")
@rule_option
@model_option
@date_option
@click.option("--reviewed", "corrections", is_flag=True, help="Apply the corrections made in review.")
@json_option
def validate(
    survey: Path,
    ratings: Path,
    output: Path | None,
    overwrite: bool,
    scale: str | None,
    dates: tuple[datetime, ...],
    as_json: bool,
    **choices: Any,
) -> None:
    """Compare a survey with your own ratings, per organ and per plot.

    RATINGS is a CSV or Excel sheet with a column photo, organ_id or plot, and a column severity_pct or grade. Several
    raters take a column rater, or a column each.
    """
    import msgspec

    from edgekit.reporting.outputs import save_page
    from edgekit.reporting.validation import validate_survey, validation_page
    from edgekit.scoring.scales import SCALES
    from edgekit.survey import Survey

    if scale and scale not in SCALES:
        raise click.BadParameter(f"choose from {', '.join(SCALES)}", param_hint="--scale")
    if output and output.suffix.lower() not in (".html", ".htm"):
        raise click.BadParameter("the plots are a web page, so end its name with .html", param_hint="-o")
    with Survey(survey) as opened:
        days = [each.date() for each in dates]
        result = validate_survey(opened, ratings, scale=SCALES.get(scale or ""), dates=days, **choices)
    click.echo(msgspec.json.encode(result).decode() if as_json else _spelled(result))
    output = output or survey.with_name(f"{survey.stem}-validation.html")
    save_page(output, validation_page(result), survey, ratings, overwrite=overwrite)
    click.echo(f"Scatter and Bland-Altman plots: {output}", err=True)


def _spelled(result: "Validation") -> str:
    percents = [
        ["Percent", "n", "CCC", "95% interval", "Precision r", "Bias Cb", "Model - rater", "Limits of agreement"]
    ]
    grades = [["Grades", "n", "Quadratic kappa", "95% interval", "Linear kappa", "Same %", "Within one %"]]
    for each in result.comparisons:
        name, steps = f"per {each.level}, {each.rater}", each.grades
        if pct := each.percent:
            lin = figure(pct.ccc), span(pct.ccc_interval), figure(pct.precision), figure(pct.bias_factor)
            percents.append(
                [name, str(pct.count), *lin, figure(pct.mean_difference, "+.2f"), span(pct.limits_of_agreement, "+.2f")]
            )
        kappas = figure(steps.kappa_quadratic), span(steps.kappa_quadratic_interval), figure(steps.kappa_linear)
        grades.append(
            [name, str(steps.count), *kappas, figure(steps.same_pct, ".0f"), figure(steps.within_one_pct, ".0f")]
        )
    parts = [table(rows) for rows in (percents, grades) if len(rows) > 1]
    lines = [f"  {each.where}: {each.subject}: {each.reason}" for each in result.unmatched]
    if len(lines) > _UNMATCHED_SHOWN:
        lines[_UNMATCHED_SHOWN:] = ["  The page and --json list them all."]
    return "\n\n".join(
        [*parts, "\n".join(result.notes), "\n".join([f"Rows that did not match: {len(result.unmatched)}", *lines])]
    )
