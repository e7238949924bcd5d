"""`edgekit models`."""

import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from edgekit.cli.options import json_option
from edgekit.cli.terminal import figure, span, table

if TYPE_CHECKING:
    from edgekit.reporting.cards import ModelCard

_WIDTH = 100


@click.command()
@click.argument("names", metavar="[MODEL]...", nargs=-1)
@json_option
def models(names: tuple[str, ...], as_json: bool) -> None:
    """Show the card of each shipped model, or of each MODEL: its data, accuracy and limits."""
    import msgspec

    from edgekit.bundle import shipped_names
    from edgekit.reporting.cards import model_card

    cards = [model_card(name) for name in names or shipped_names()]
    click.echo(msgspec.json.encode(cards) if as_json else "\n\n\n".join("\n".join(_lines(card)) for card in cards))


def _lines(card: "ModelCard") -> Iterator[str]:
    def section(title: str, *items: str) -> Iterator[str]:
        if any(items):
            yield f"\n{title}"
            yield from (
                textwrap.fill(item, _WIDTH, initial_indent="  ", subsequent_indent="    ") for item in items if item
            )

    yield f"{click.style(card.name, bold=True)}: {card.description}".rstrip(": ")
    yield f"  Organ: {card.organ}. Classes: {', '.join(card.classes) or 'none'}. Scale: {card.scale}."
    yield from section("Caution", card.caveat)
    yield from section("Data", card.data)
    if card.figures:
        tested = card.figures_split == "test"
        yield "\nAccuracy, " + (
            "on test photos, with 95% intervals" if tested else "on the val photos, which flatter it"
        )
        rows = [[f"{each.data}: {each.name}", figure(each.value), span(each.interval)] for each in card.figures]
        yield textwrap.indent(table(rows), "  ")
    yield from section("Not for", *card.not_for)
    yield from section("Size", _size(card))
    yield from section("Credits", *card.credits)


def _size(card: "ModelCard") -> str:
    if card.max_height_m is None:
        return f"It has no finder, and measures the whole photo. Take a close photo of each {card.organ}."
    return (
        f"It measures a {card.organ} from {card.min_organ_px} px long; in 1080p video, from "
        f"{card.min_organ_px_in_video} px. For one of 8 cm and a 70 degree lens, keep that camera within "
        f"{card.max_height_m} m."
    )
