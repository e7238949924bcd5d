"""`edgekit train`."""

import shlex
from pathlib import Path
from typing import Literal

import click

from edgekit.cli.extras import needs_extra


@click.command()
@click.argument("data", nargs=-1, required=True, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("-o", "--output", "run", required=True, type=click.Path(file_okay=False, path_type=Path), metavar="RUN")
@click.option("--preset", type=click.Choice(["xplnet", "unet"]), help="Train a paper's network as it was published.")
@click.option("--recipe", "recipe_file", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="TOML.")
@click.option("--from", "start", metavar="MODEL", help="Fine-tune this model.")
@click.option("--backbone", metavar="NAME|FOLDER", help="A timm model's name, or a folder that holds one.")
@click.option("--steps", type=click.IntRange(min=1), help="Steps for each network.  [default: 3000, or the paper's]")
@click.option("--minutes", type=click.FloatRange(min=0, min_open=True), help="Fit the training into this much time.")
@click.option("--seed", type=click.IntRange(0, 2**31 - 1), help="[default: 0]")
@click.option("--only", type=click.Choice(["finder", "assessor"]), help="Train one network, say on its own GPU.")
@click.option("--device", help="cpu, cuda, cuda:1 or mps.  [default: cuda if present]")
def train(
    data: tuple[Path, ...],
    run: Path,
    preset: Literal["xplnet", "unet"] | None,
    recipe_file: Path | None,
    start: str | None,
    backbone: str | None,
    steps: int | None,
    minutes: float | None,
    seed: int | None,
    only: Literal["finder", "assessor"] | None,
    device: str | None,
) -> None:
    """Train a finder and an assessor, or a paper's network, on folders of labelled photos.

    DATA holds a folder per class, `images` and `masks` folders (0 background, 1 healthy, 2 lesion), or labelMe, COCO,
    YOLO or VOC files. The same command again resumes an interrupted RUN.
    """
    if start and backbone:
        raise click.UsageError("--from keeps that model's backbone, so it cannot go with --backbone")
    if preset and recipe_file:
        raise click.UsageError("--preset cannot go with --recipe; give the recipe a [preset] table instead")
    with needs_extra("train"):
        from msgspec.structs import replace

        from edgekit.training import train as training
        from edgekit.training.recipe import PRESETS, Recipe, read_recipe

    recipe = read_recipe(recipe_file) if recipe_file else Recipe(preset=PRESETS[preset] if preset else None)
    options = {"start": start, "backbone": backbone, "seed": seed}
    recipe = replace(recipe, **{name: value for name, value in options.items() if value is not None})
    if steps:
        recipe = recipe.with_steps(steps)
    networks = [only] if only else None
    scores = training.train(data, run, recipe, networks=networks, minutes=minutes, device=device, progress=True)
    for network, score in scores.items():
        outcome = "kept from the starting model" if score is None else f"best validation score {score:.3f}"
        click.echo(f"{network}: {outcome}", err=True)
    click.echo(f"Next: {shlex.join(['edgekit', 'export', str(run), '-o', f'{run.resolve().name}.edgekit'])}", err=True)
