"""`edgekit label`."""

from pathlib import Path

import click

_OUTCOMES = {
    "written": "labelled by the model",
    "kept": "had a label file, which was kept",
    "no_organ": "show no organ that the model can measure, and have no label file",
    "failed": "failed",
}


@click.command()
@click.argument("photos", type=click.Path(exists=True, path_type=Path))
@click.option("-m", "--model", default="leaf", help="A shipped model's name, or a bundle's path.")
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Copy the photos here, and label the copies.  [default: write beside the photos]",
)
def label(photos: Path, model: str, output: Path | None) -> None:
    """Write a model's masks as labelMe files, to correct and then train on. Existing files are kept."""
    import sys
    from collections import Counter

    from tqdm import tqdm

    from edgekit.reporting.labelling import label_photos
    from edgekit.runtime.scout import Scout

    counts: Counter[str] = Counter()
    with Scout(model) as scout:
        for done in tqdm(label_photos(scout, photos, output), "Labelling", unit=" photos", leave=False, disable=None):
            counts[done.outcome] += 1
            if done.error:
                tqdm.write(done.error, file=sys.stderr)
    for outcome, words in _OUTCOMES.items():
        if counts[outcome]:
            click.echo(f"{counts[outcome]} of {counts.total()} photos {words}.", err=True)
    if counts["failed"]:
        raise SystemExit(1)
