"""How organs make a plot's figures, for `table`, `report` and `validate` alike."""

import click

from edgekit.cli.options import parse_zone, together

rule_option = click.option(
    "--rule",
    type=click.Choice(["mean", "area-weighted", "median", "worst-slice"]),
    help="How organs make one value.  [default: worst-slice for roots, or else mean]",
)
model_option = click.option("-m", "--model", metavar="MODEL", help="Only this name, hash, severity method or run.")
date_option = click.option(
    "--date", "dates", type=click.DateTime(["%Y-%m-%d"]), multiple=True, metavar="YYYY-MM-DD", help="Only this day."
)
figure_options = together(
    click.option("--pool-dates", is_flag=True, help="One row for all dates, as for a harvest that took several days."),
    click.option("--time-zone", callback=parse_zone, metavar="ZONE", help="The field's, as in Africa/Kampala."),
    click.option(
        "--diseased-above",
        "diseased_above_pct",
        type=click.FloatRange(0, 100),
        metavar="PCT",
        help="The severity that counts towards incidence.  [default: 2 for roots, or else 1]",
    ),
    click.option(
        "--max-unknown",
        type=click.FloatRange(0, 1),
        default=0.5,
        metavar="SHARE",
        help="Give no value where more of the organs are unknown or unfamiliar.",
    ),
)
