"""`edgekit scout`."""

import json
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime, tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from edgekit.cli.extras import needs_extra
from edgekit.cli.options import backend_option, parse_zone, precision_option
from edgekit.cli.plot_options import plot_options, read_map
from edgekit.errors import InputError
from edgekit.geo.track import MAX_GAP_S

if TYPE_CHECKING:
    from edgekit.runtime.mqtt_broker import Broker
    from edgekit.runtime.scouting import Scouting

_PATH = click.Path(path_type=Path, readable=False)


def _parse_start(
    _context: click.Context, _option: click.Parameter, text: str | None
) -> datetime | Literal["track"] | None:
    import msgspec

    if text is None:
        return None
    try:
        return "track" if text == "track" else msgspec.convert(text.replace(" ", "T"), datetime)
    except msgspec.ValidationError:
        raise click.BadParameter(f"{text!r} is neither 'track' nor a time such as 2026-03-18T13:28:19Z") from None


@click.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option("-m", "--model", default="leaf", metavar="MODEL", help="A shipped model's name, or a bundle's path.")
@click.option("-o", "--output", type=_PATH, default="survey.gpkg", help="The survey to create or add to.")
@click.option("--gps", metavar="SOURCE", help="A position or flight log; live, a serial port, gpsd:// or mavlink://.")
@click.option("--camera", type=_PATH, metavar="FILE", help="A camera profile, to give each organ its own position.")
@click.option("--jsonl", is_flag=True, help="Print each new row as a line of JSON, once it is saved.")
@click.option("--pictures/--no-pictures", default=True, help="Keep each organ's crop and mask in the survey.")
@click.option("--annotated", type=_PATH, metavar="DIR", help="Save a marked-up picture of each photo and frame.")
@click.option("--every-frame", is_flag=True, help="Log a leaf in every video frame that shows it, and not once.")
@click.option(
    "--severity",
    type=click.Choice(["area", "explanation"]),
    help="Lesion area, or an index from the explanation map.  [default: the model's own]",
)
@precision_option
@backend_option
@click.option(
    "--video-start",
    callback=_parse_start,
    metavar="TIME",
    help="When the video began, as in 2026-03-18T13:28:19Z, or 'track' for the time of the first fix.",
)
@click.option(
    "--time-zone",
    callback=parse_zone,
    metavar="ZONE",
    help="The zone of photos that state none, as in +03:00 or Africa/Kampala.",
)
@click.option("--clock-offset", type=float, metavar="SECONDS", help="Added to the camera's clock: 30 if 30 s slow.")
@click.option(
    "--max-gap",
    "max_gap_s",
    type=click.FloatRange(min=0),
    default=MAX_GAP_S,
    metavar="SECONDS",
    help="Give no position between fixes that are further apart.",
)
@click.option("--duration", "duration_s", type=float, metavar="SECONDS", help="Stop a live run after this long.")
@click.option("--view", is_flag=True, help="Serve a page for aiming live cameras.")
@click.option("--host", default="127.0.0.1", help="Of that page. Another address lets in other devices, with a token.")
@click.option("--port", type=click.IntRange(0, 65535), default=8765, help="Of that page. 0 takes a free one.")
@click.option("--mqtt", metavar="URL", help="Publish each row to mqtts://HOST[:PORT][/TOPIC] or mqtt://...")
@click.option("--mqtt-ca", type=_PATH, metavar="FILE", help="Trust this CA, in place of the system's.")
@click.option("--mqtt-cert", type=_PATH, metavar="FILE", help="A client certificate.")
@click.option("--mqtt-key", type=_PATH, metavar="FILE", help="Its key.")
@plot_options
def scout(
    sources: tuple[str, ...],
    model: str,
    output: Path,
    jsonl: bool,
    video_start: datetime | Literal["track"] | None,
    time_zone: tzinfo | None,
    clock_offset: float | None,
    view: bool,
    host: str,
    port: int,
    **choices: Any,
) -> None:
    """Measure every leaf in photos, videos, folders or live cameras, and log each to a GeoPackage.

    Running again adds only what is new, resumes what was interrupted, and applies a track, clock option, camera
    profile or plot map that was forgotten.

    \b
      edgekit scout photos/ -m coffee --annotated marked/
      edgekit scout roots/ -m cassava-root -o roots.gpkg
      edgekit scout clip.mp4 --gps track.nmea --camera rover.toml --plots trial.geojson
      edgekit scout /dev/video0 --gps /dev/ttyUSB0 --view
      edgekit scout watch:incoming/
    """
    os.environ.setdefault("OPENCV_LOG_LEVEL", "ERROR")  # its warning about a broken video blames the backend
    warnings.filterwarnings("ignore", ".*decompression bomb")  # Pillow's limit on pixels is lower than ours
    from edgekit.cli.progress import scouting_progress
    from edgekit.cli.summary import summary_lines
    from edgekit.runtime.options import OptionError
    from edgekit.runtime.scout import Scout
    from edgekit.sources.clock import Clock

    try:
        choices["clock"] = Clock(zone=time_zone, offset_s=clock_offset, video_start=video_start)
    except InputError as error:
        raise click.UsageError(str(error)) from error
    choices["plots"] = read_map(*map(choices.pop, ("map_path", "id_field", "crs", "layer")))
    choices["mqtt"] = _broker(*map(choices.pop, ("mqtt", "mqtt_ca", "mqtt_cert", "mqtt_key")))
    of_model = {key: choices.pop(key) for key in ("precision", "backend", "severity")}
    if view:
        from edgekit.reporting.live import LiveView

        choices["view"] = LiveView(host, port)

    with ExitStack() as stack:
        choices["on_progress"] = stack.enter_context(scouting_progress())
        engine = stack.enter_context(Scout(model, **of_model))
        try:
            scouting = engine.stream(sources, output, **choices)
        except OptionError as error:
            raise click.UsageError(str(error)) from error
        if view:
            click.echo(f"Live view: {stack.enter_context(choices['view']).url}", err=True)
        interruption = _print_rows(scouting, jsonl)
    given = {key: bool(choices[key]) for key in ("every_frame", "camera")}
    for line in summary_lines(scouting.summary, plots=any(map(choices.get, ("plots", "pattern", "qr"))), **given):
        click.echo(line, err=True)
    runs = " and ".join(scouting.run_ids)
    click.echo(f"Survey: {click.format_filename(output)} ({runs}, model {engine.run.model})", err=True)
    if interruption:
        click.echo("Interrupted. All that was scored is saved, and the same command resumes.", err=True)
    if isinstance(interruption, BrokenPipeError):
        raise interruption  # so that click keeps Python from flushing the pipe again
    if interruption or scouting.summary.failures:
        sys.exit(1)


def _broker(url: str | None, ca: Path | None, certificate: Path | None, key: Path | None) -> "Broker | None":
    if url is None:
        if ca or certificate or key:
            raise click.UsageError("--mqtt-ca, --mqtt-cert and --mqtt-key need --mqtt")
        return None
    with needs_extra("mqtt"):
        import paho.mqtt  # noqa: F401
    from edgekit.runtime.mqtt_broker import parse_broker

    return parse_broker(url, ca=ca, certificate=certificate, key=key)


def _print_rows(scouting: "Scouting", jsonl: bool) -> BaseException | None:
    """Gives what cut the work short, if anything did."""
    try:
        with _ending_as_ctrl_c(), closing(iter(scouting)) as rows:
            for row in rows:
                if jsonl:
                    click.echo(json.dumps(row.to_dict()))
    except KeyboardInterrupt as error:
        return None if scouting.is_endless else error
    except BrokenPipeError as error:  # a reader such as `head` has had enough
        return error
    return None


@contextmanager
def _ending_as_ctrl_c() -> Iterator[None]:
    """SIGTERM is how systemd and `timeout` ask a program to stop."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler))
        yield
