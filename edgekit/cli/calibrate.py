"""`edgekit calibrate`."""

from pathlib import Path

import click


@click.command()
@click.argument("photos", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("-o", "--output", type=click.Path(path_type=Path), default="camera.toml", help="The profile to write.")
@click.option("--vehicle", type=click.Choice(["rover", "drone"]), required=True, help="What carries the camera.")
@click.option("--height", "height_m", type=float, help="A rover's lens above the ground, in metres.")
@click.option("--canopy-height", "canopy_height_m", default=0.0, help="The leaves above the ground, in metres.")
@click.option("--pitch", "pitch_deg", default=-90.0, help="Degrees: -90 looks straight down, 0 at the horizon.")
@click.option("--yaw", "yaw_deg", default=0.0, help="Degrees clockwise from the nose to the top of the picture.")
@click.option("--forward", "forward_m", default=0.0, help="Metres that the lens is ahead of the GPS antenna.")
@click.option("--right", "right_m", default=0.0, help="Metres that the lens is to the right of the antenna.")
@click.option("--stabilised", is_flag=True, help="A gimbal keeps the camera level.")
def calibrate(photos: tuple[Path, ...], output: Path, **mounting: object) -> None:
    """Make a camera profile, for `scout --camera`, from photos of a flat checkerboard.

    Take about 20, in the mode that you scout in, with the board tilted several ways and near every corner.
    """
    import msgspec

    from edgekit.geo.camera import Mount
    from edgekit.sources.checkerboard import calibrate_camera

    try:
        mount = msgspec.convert(mounting, Mount)
    except msgspec.ValidationError as error:
        raise click.UsageError(
            str(error).replace("canopy_height_m", "--canopy-height").replace("height_m", "--height")
        ) from error
    result = calibrate_camera(photos, mount, output)
    for cause in result.skipped:
        click.echo(f"Skipped {cause}", err=True)
    click.echo(f"Wrote {output} from {result.boards} photos, with an error of {result.error_px:.2f} px.", err=True)
