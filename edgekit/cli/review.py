"""`edgekit review`."""

from pathlib import Path

import click


@click.command()
@click.argument("survey", type=click.Path(path_type=Path))
@click.option("--plot", metavar="ID", help="Review this plot alone.")
@click.option("--reviewer", metavar="NAME", help="Stored with each decision.  [default: your login name]")
@click.option("--host", default="127.0.0.1", help="Another address lets in other devices, with a token.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="0 takes a free one.")
@click.option("--browser/--no-browser", default=True, help="Open the page.")
@click.option(
    "--export",
    "folder",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Serve no page, but write all reviewed organs as training data.",
)
def review(
    survey: Path, plot: str | None, reviewer: str | None, host: str, port: int, browser: bool, folder: Path | None
) -> None:
    """Accept, reject or correct organs on a local page, the most doubtful first."""
    if folder and plot is not None:
        raise click.UsageError("--export takes all plots; leave out --plot")
    if folder:
        _export(survey, folder)
        return
    import threading
    import time
    import webbrowser
    from contextlib import suppress

    from edgekit.reporting.review import ReviewServer

    with (
        ReviewServer(survey, reviewer=reviewer, plot=plot, host=host, port=port) as server,
        suppress(KeyboardInterrupt),
    ):
        click.echo(server.url)
        click.echo("Each decision is saved at once. Ctrl-C stops the server.", err=True)
        if browser:  # some browsers return only when they are closed
            threading.Thread(target=webbrowser.open, args=(server.url,), daemon=True).start()
        while True:
            time.sleep(1)


def _export(survey: Path, folder: Path) -> None:
    from edgekit.reporting.review_export import REDRAW, export_reviewed

    done = export_reviewed(survey, folder)
    lines = (
        (done.ready, f"ready to train on, with model-labelled masks, in {click.format_filename(folder)}"),
        (done.to_redraw, f"with a mask to correct in labelMe, in {click.format_filename(folder / REDRAW)}"),
        (done.rejected, "rejected, and left out"),
        (done.without_pictures, "scouted without pictures, and left out"),
    )
    click.echo("\n".join(f"{count:>6}  {what}" for count, what in lines if count), err=True)
