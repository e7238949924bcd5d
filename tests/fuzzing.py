"""Seeded mutation of sound inputs, for each of edgekit's parsers. benchmarks/fuzz.py runs it at length."""

import io
import math
import re
from contextlib import suppress
from functools import partial

from field_files import START, blank_picture, sentence, write_track, write_video
from flight_files import DJI_XMP, MAVIC_3, dataflash, subtitles, telemetry, tlog, ulog

from edgekit.geo.camera import CameraProfile, Lens, Mount
from edgekit.geo.dataflash import read_dataflash
from edgekit.geo.decoders import GpsdDecoder, MavlinkDecoder, NmeaDecoder
from edgekit.geo.fix import Position
from edgekit.geo.gpx import read_gpx
from edgekit.geo.history import History
from edgekit.geo.mavlink import read_tlog
from edgekit.geo.nmea import read_nmea
from edgekit.geo.projection import project
from edgekit.geo.srt import read_srt
from edgekit.geo.track import Track
from edgekit.geo.ulog import read_ulog
from edgekit.records import utc_text
from edgekit.sources.drone_tags import photo_fix, photo_lens
from edgekit.sources.matroska import is_cut_short
from edgekit.sources.mp4 import read_video_tags
from edgekit.sources.xmp import Xmp

_ODD = [
    b"",
    b"0",
    b"-1",
    b"nan",
    b"inf",
    b"1e308",
    b"1e-320",
    b"9" * 400,
    b"1/0",
    b"9999",
    b"0001",
    b"null",
    b"[" * 999,
]
_ODD += [bytes(8), b"\xff" * 8, b"\0\0\0\1", b"\x7f\xc0\0\0", b"\0\0\x80\x7f", "٣".encode()]
_ROVER = CameraProfile(Lens(40, 30, 40, 40, 20, 15), Mount("rover", height_m=1))


def mutated(content, rng):
    for _ in range(rng.choice([1, 1, 2, 4, 16])):
        start = rng.randrange(len(content) + 1)
        end, odd = start + rng.choice([1, 2, 4, 8, 64]), rng.choice(_ODD)
        if number := re.compile(rb"\d[\d.]*").search(content, start):
            with_number = content[: number.start()] + odd + content[number.end() :]
        content = rng.choice(
            [
                with_number if number else content[:start],
                content[:start] + rng.randbytes(end - start) + content[end:],
                content[:start] + odd + content[start + len(odd) :],
                content[:start] + content[end:],
                content[:end] + content[start:],
            ]
        )
    if rng.random() < 0.1:
        content = content[: rng.randrange(len(content) + 1)]
    # A wrong checksum would hide the damage from the rest of the parser.
    return re.sub(rb"\$([ -#%-)+-~]*)\*..\r\n", lambda match: sentence(match[1].decode()).encode(), content)


def targets(folder):
    """For each parser, a function that raises on any fault, and a sound input for it."""
    nmea = write_track(folder / "a.nmea", range(3)).read_bytes()
    bodies = "GNGGA,100002,0030.0,N,03230.0,E,4,08,1.0,56.0,M,37.0,M,,", "GNGST,100002,1,,,,0.1,0.2,1", "GNHDT,12.5,T"
    bodies += "GNRMC,100003,A,0030.0,N,03230.0,E,2.5,10.0,180326,,,R", "GPZDA,100003,18,03,2026,00,00"
    nmea += "".join(map(sentence, bodies)).encode()
    point = '<trkpt lat="1.{0}" lon="2"><ele>3</ele><time>2026-03-18T10:00:0{0}+01:00</time><hdop>2</hdop></trkpt>'
    points = point.format(1) + point.format(2)
    gpx = f'<?xml version="1.0" encoding="utf-8"?><gpx><trk><trkseg>{points}</trkseg></trk></gpx>'
    angles = "GPS (-58.85, -34.23, 15), H 85.80m, F.PRY (2.7°, -7.0°, 110.1°), G.PRY (-24.4°, 0.0°, 110.4°)"
    tpv = '{{"class":"TPV","mode":3,"time":"2026-03-18T10:00:0{0}Z","lat":1.{0},"lon":2,"eph":3,"track":9,"speed":2}}\n'
    tags = DJI_XMP | {"DewarpData": "x;40,40,0,0,-0.2,0,0,0,0", "RtkFlag": 50, "RtkStdLat": 1, "RtkStdLon": 1}
    videos = [
        write_video(folder / name, 2, picture=blank_picture()[:16, :16], created=created).read_bytes()
        for name, created in (("a.mp4", START), ("a.mkv", None))
    ]
    labels = b"com.apple.quicktime.creationdate data\0\0\0\1\0\0\0\0002026-03-18T12:30:00+0300-01.25+036.80/"
    movie = videos[0].rindex(b"moov") - 4
    mp4 = videos[0][:movie] + bytes(4) + videos[0][movie + 4 :] + b"\0\0\0\0udta" + labels
    return {
        "nmea": (partial(_log, read_nmea), nmea),
        "gpx": (partial(_log, read_gpx, may_refuse=True), gpx.encode()),
        "srt": (partial(_log, read_srt), subtitles(f"2021-12-25 12:27:52.373\n{MAVIC_3}", angles, angles)),
        "dataflash": (partial(_log, read_dataflash), dataflash([3, 6, 6])),
        "tlog": (partial(_log, read_tlog), tlog(*((second, telemetry(second)) for second in range(3)))),
        "ulog": (partial(_log, read_ulog, may_refuse=True), ulog([3, 6, 6])),
        "live nmea": (partial(_live, lambda _: NmeaDecoder()), nmea),
        "gpsd": (partial(_live, GpsdDecoder), "".join(map(tpv.format, range(3))).encode()),
        "live mavlink": (partial(_live, MavlinkDecoder), b"".join(telemetry(0) + telemetry(1))),
        "xmp": (_xmp, " ".join(f'drone-dji:{name}="{value}"' for name, value in tags.items()).encode()),
        "mp4": (lambda content: utc_text(read_video_tags(io.BytesIO(content), len(content)).start_utc), mp4),
        "matroska": (lambda content: not is_cut_short(io.BytesIO(content), len(content)), videos[1]),
    }


def _log(read, content, may_refuse=False):
    fixes = []
    with suppress(*[ValueError] * may_refuse):
        fixes = read(content)
    track = Track(fixes)
    poses = [
        track.pose_in_video(1.5),
        track.span and track.pose_at(track.span[0] + (track.span[1] - track.span[0]) / 3),
    ]
    return _checked([*fixes[:20], *poses])


def _live(new_decoder, content):
    decoder, history = new_decoder(len), History(5)
    for start in range(0, len(content), 100):
        for report in decoder.decode(content[start : start + 100], start / 100):
            history.add(report, start / 100)
    utc_text(history.gps_time_at(1))
    return _checked([*history.drain(math.inf)[:20], history.pose_at(2.5)])


def _xmp(content):
    fix, lens = (
        photo_fix(Position(1, 2), {}, Xmp(content), is_turned=False),
        photo_lens((40, 30), {40962: 40}, Xmp(content)),
    )
    return lens and _checked([fix], CameraProfile(lens, Mount("drone")))


def _checked(fixes, camera=_ROVER):
    fixes = list(filter(None, fixes))
    for fix in fixes:
        utc_text(fix.time_utc)
        numbers = fix.altitude_m, fix.accuracy_m, fix.height_m, fix.course_deg, fix.speed_m_s, fix.heading_deg
        assert all(math.isfinite(number or 0) for number in (*numbers, *(fix.attitude or ()), *(fix.gimbal or ())))
    points = project(camera, fixes[-1], (40, 30), [(5, 5)], [9]) if fixes else []
    for lat, lon, *_ in [fix.position for fix in fixes] + list(filter(None, points)):
        assert abs(lat) <= 90
        assert abs(lon) <= 180
    return len(fixes)
