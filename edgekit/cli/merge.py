"""`edgekit merge`."""

from pathlib import Path

import click

_PATH = click.Path(path_type=Path, readable=False)
_DISPUTES = {
    "measurement": "were measured differently in two copies. Each file's rows come from one of them; check any "
    "corrections to these.",
    "position": "had two positions. The more precise was kept; to choose, scout the output again with the right track.",
    "plot": "had two plots. To choose, run `edgekit plots` on the output.",
    "correction": "were corrected in two copies. All corrections are kept, and the latest stands.",
}


@click.command()
@click.argument("surveys", metavar="SURVEY...", nargs=-1, required=True, type=_PATH)
@click.option("-o", "--output", metavar="SURVEY", required=True, type=_PATH, help="The survey to create or add to.")
def merge(surveys: tuple[Path, ...], output: Path) -> None:
    """Join surveys from many vehicles or days, with nothing twice.

    The order does not matter, and merging again adds only what is new. No file but the output changes.

    \b
      edgekit merge rover1.gpkg rover2.gpkg drone.gpkg -o season.gpkg
    """
    from edgekit.survey.merge import merge_surveys

    merged = merge_surveys(surveys, output)
    for subject, count in merged.disputes.items():
        click.echo(f"Warning: {count:,} of the rows {_DISPUTES[subject]}", err=True)
    for survey, table in merged.left_out:
        click.echo(f"Warning: {click.format_filename(survey)}: left out {table!r}, which is not edgekit's.", err=True)
    if merged.runs > 1:
        click.echo(f"It holds {merged.runs} runs, by other models or settings. Select one before averaging.", err=True)
    click.echo(f"Survey: {click.format_filename(output)} (rows: {merged.rows:,}, {merged.added:+,})", err=True)
