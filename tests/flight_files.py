"""Subtitles, flight logs and drone photos, as vehicles write them."""

import math
import struct
from datetime import timedelta

import PIL.Image
from field_files import START, gps_tags, lat_at
from PIL.ExifTags import IFD, Base
from pymavlink.dialects.v20 import common as mavlink

START_US = int(START.timestamp() * 1e6)
MAVIC_3 = "[latitude: 3.41531] [longitude: -3.37440] [rel_alt: -2.400 abs_alt: 0.401] </font>"
DJI_XMP = {
    "RelativeAltitude": "+10.0",
    "GimbalRollDegree": "+0.00",
    "GimbalPitchDegree": "-90",
    "GimbalYawDegree": "+90",
}


def subtitles(*texts):
    cues = (f"{n + 1}\n00:00:{n:02},000 --> 00:00:{n + 1:02},000\n{text}\n\n" for n, text in enumerate(texts))
    return "".join(cues).encode()


def write_drone_photo(path, *, exif_tags=None, orientation=1, size=(400, 300), **xmp):
    exif = PIL.Image.Exif()
    exif[Base.Orientation] = orientation
    exif[IFD.GPSInfo] = gps_tags(0.5, 32.5)
    full_size = {Base.ExifImageWidth: 4000, Base.ExifImageHeight: 3000}
    exif[IFD.Exif] = {Base.FocalLengthIn35mmFilm: 24, **full_size, **(exif_tags or {})}
    packet = " ".join(f'drone-dji:{name}="{value}"' for name, value in (DJI_XMP | xmp).items())
    PIL.Image.new("RGB", size).save(path, exif=exif.tobytes(), xmp=f"<rdf:Description {packet}/>".encode())
    return path


def packet(message, system=1):
    return message.pack(mavlink.MAVLink(None, system, 1))


def telemetry(second, fix_type=6, system=1, knows_time=True):
    """One second of a drone that flies north, 12 m up, facing east. It booted 100 s before START."""
    boot_ms, lat = round((100 + second) * 1000), round(lat_at(second) * 1e7)
    messages = [
        mavlink.MAVLink_system_time_message((START_US + round(second * 1e6)) * knows_time, boot_ms),
        mavlink.MAVLink_attitude_message(boot_ms, 0.1, -0.2, math.pi / 2, 0, 0, 0),
        mavlink.MAVLink_global_position_int_message(boot_ms, lat, 325_000_000, 0, 12_000, 0, 0, 0, 9000),
        mavlink.MAVLink_gps_raw_int_message(boot_ms * 1000, fix_type, lat, 325_000_000, 56_000, 90, 90, 0, 0, 9, 0, 14),
    ]
    return [packet(message, system) for message in messages]


def tlog(*moments):
    """Each moment is the ground station's clock, in seconds after START, and its packets."""
    return b"".join(struct.pack(">Q", START_US + int(at * 1e6)) + each for at, packets in moments for each in packets)


def dataflash(fix_types):
    def declare(kind, layout, name, codes, columns):
        return b"\xa3\x95\x80" + struct.pack("<BB4s16s64s", kind, 3 + struct.calcsize(layout), name, codes, columns)

    gps, attitude, estimate = "<QBBIHiiiB", "<QhhH", "<Qf"
    log = declare(1, gps, b"GPS", b"QBBIHLLeB", b"TimeUS,I,Status,GMS,GWk,Lat,Lng,Alt,U")
    log += declare(2, attitude, b"ATT", b"QccC", b"TimeUS,Roll,Pitch,Yaw")
    log += declare(3, estimate, b"POS", b"Qf", b"TimeUS,RelHomeAlt")
    for second, fix_type in enumerate(fix_types):
        gps_time = START + timedelta(seconds=second + 18) - START.replace(1980, 1, 6, 0)
        week, milliseconds = divmod(int(gps_time.total_seconds() * 1000), 604_800_000)
        boot_us, lat = (100 + second) * 10**6, round(lat_at(second) * 1e7)
        log += b"\xa3\x95\1" + struct.pack(gps, boot_us, 0, fix_type, milliseconds, week, lat, 325_000_000, 5600, 1)
        log += b"\xa3\x95\1" + struct.pack(gps, boot_us, 1, 3, milliseconds, week, 10**7, 10**7, 0, 0)
        for step_us, yaw in ((-100_000, 35_800), (100_000, 400)):
            log += b"\xa3\x95\2" + struct.pack(attitude, boot_us + step_us, 100, -200, yaw)
        log += b"\xa3\x95\3" + struct.pack(estimate, boot_us, 12)
    return log


def ulog(fix_types, *, renamed=True):
    def message(kind, content):
        return struct.pack("<Hc", len(content), kind) + content

    new, old = "double latitude_deg;double longitude_deg;double altitude_msl_m", "int32_t lat;int32_t lon;int32_t alt"
    topics = {
        "vehicle_gps_position": f"uint64_t time_utc_usec;{new if renamed else old};uint8_t fix_type",
        "vehicle_attitude": "float[4] q",
        "vehicle_local_position": "float z",
        "home_position": "float z",
    }
    log = b"ULog\x01\x12\x35\x01" + bytes(8)
    log += b"".join(message(b"F", f"{name}:uint64_t timestamp;{fields};".encode()) for name, fields in topics.items())
    log += b"".join(message(b"A", struct.pack("<BH", 0, n) + name.encode()) for n, name in enumerate(topics))
    log += message(b"D", struct.pack("<HQf", 3, 0, 2))
    for second, fix_type in enumerate(fix_types):
        boot_us, lat = (100 + second) * 10**6, lat_at(second)
        place = (
            struct.pack("<ddd", lat, 32.5, 56)
            if renamed
            else struct.pack("<iii", round(lat * 1e7), 325 * 10**6, 56_000)
        )
        log += message(b"D", struct.pack("<HQQ", 0, boot_us, START_US + second * 10**6) + place + bytes([fix_type]))
        log += message(b"D", struct.pack("<HQ4f", 1, boot_us, 0.5**0.5, 0, 0, 0.5**0.5))
        log += message(b"D", struct.pack("<HQf", 2, boot_us, -10))
    return log
