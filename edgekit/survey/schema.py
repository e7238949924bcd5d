"""The tables of a survey.

Surveys must open for ever. New tables and nullable columns may be added under the same version, since readers select
by name and writers add what is missing; anything that changes what a stored value means needs a new version.
"""

import sqlite3
from contextlib import closing

FORMAT_VERSION = 1
GEOPACKAGE_ID = 0x47504B47  # "GPKG"

_WGS84 = (
    'GEOGCS["WGS 84",DATUM["WGS_1984",SPHEROID["WGS 84",6378137,298.257223563,AUTHORITY["EPSG","7030"]],'
    'AUTHORITY["EPSG","6326"]],PRIMEM["Greenwich",0,AUTHORITY["EPSG","8901"]],'
    'UNIT["degree",0.0174532925199433,AUTHORITY["EPSG","9122"]],AUTHORITY["EPSG","4326"]]'
)

_GEOPACKAGE = f"""
PRAGMA application_id = {GEOPACKAGE_ID};
PRAGMA user_version = 10200;

CREATE TABLE gpkg_spatial_ref_sys (
    srs_name TEXT NOT NULL,
    srs_id INTEGER NOT NULL PRIMARY KEY,
    organization TEXT NOT NULL,
    organization_coordsys_id INTEGER NOT NULL,
    definition TEXT NOT NULL,
    description TEXT
);
INSERT INTO gpkg_spatial_ref_sys VALUES
    ('Undefined Cartesian SRS', -1, 'NONE', -1, 'undefined', NULL),
    ('Undefined geographic SRS', 0, 'NONE', 0, 'undefined', NULL),
    ('WGS 84 geodetic', 4326, 'EPSG', 4326, '{_WGS84}', NULL);

CREATE TABLE gpkg_contents (
    table_name TEXT NOT NULL PRIMARY KEY,
    data_type TEXT NOT NULL,
    identifier TEXT UNIQUE,
    description TEXT DEFAULT '',
    last_change DATETIME NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ','now')),
    min_x DOUBLE,
    min_y DOUBLE,
    max_x DOUBLE,
    max_y DOUBLE,
    srs_id INTEGER REFERENCES gpkg_spatial_ref_sys (srs_id)
);

CREATE TABLE gpkg_geometry_columns (
    table_name TEXT NOT NULL UNIQUE REFERENCES gpkg_contents (table_name),
    column_name TEXT NOT NULL,
    geometry_type_name TEXT NOT NULL,
    srs_id INTEGER NOT NULL REFERENCES gpkg_spatial_ref_sys (srs_id),
    z TINYINT NOT NULL,
    m TINYINT NOT NULL,
    PRIMARY KEY (table_name, column_name)
);
"""

_SURVEY = f"""
CREATE TABLE edgekit_survey (format_version INTEGER NOT NULL);
INSERT INTO edgekit_survey VALUES ({FORMAT_VERSION});

CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL,
    run_id TEXT NOT NULL UNIQUE,
    model TEXT NOT NULL,
    model_sha256 TEXT NOT NULL,
    settings TEXT NOT NULL,
    organ TEXT NOT NULL,
    classes TEXT NOT NULL,
    healthy_class TEXT,
    scale TEXT NOT NULL,
    grades TEXT,
    edgekit_version TEXT NOT NULL,
    created_utc DATETIME NOT NULL
);

CREATE TABLE tracks (
    track_id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL,
    source TEXT NOT NULL,
    kind TEXT NOT NULL,
    sha256 TEXT UNIQUE
);

CREATE TABLE inputs (
    input_id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL,
    run_id TEXT NOT NULL REFERENCES runs (run_id),
    kind TEXT NOT NULL,
    source TEXT NOT NULL,
    path TEXT,
    sha256 TEXT,
    width INTEGER,
    height INTEGER,
    camera_clock TEXT,
    start_utc DATETIME,
    time_source TEXT,
    track_id INTEGER REFERENCES tracks (track_id),
    frames_done INTEGER NOT NULL DEFAULT 0,
    complete BOOLEAN NOT NULL DEFAULT 0,
    UNIQUE (run_id, sha256)
);
CREATE INDEX inputs_by_path ON inputs (path);

CREATE TABLE copies (
    id INTEGER PRIMARY KEY NOT NULL,
    input_id INTEGER NOT NULL REFERENCES inputs (input_id),
    path TEXT NOT NULL,
    UNIQUE (input_id, path)
);

CREATE TABLE failures (
    id INTEGER PRIMARY KEY NOT NULL,
    run_id TEXT NOT NULL REFERENCES runs (run_id),
    organ_id TEXT NOT NULL,
    path TEXT NOT NULL,
    name TEXT NOT NULL,
    size_bytes INTEGER,
    UNIQUE (run_id, organ_id)
);
CREATE INDEX failures_by_name ON failures (name);

CREATE TABLE observations (
    fid INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL,
    geom POINT,
    run_id TEXT NOT NULL REFERENCES runs (run_id),
    organ_id TEXT NOT NULL,
    views INTEGER NOT NULL,
    source TEXT NOT NULL,
    frame INTEGER,
    frame_time_s REAL,
    time_utc DATETIME,
    time_source TEXT,
    lat REAL,
    lon REAL,
    position_source TEXT,
    plot_id TEXT,
    status TEXT NOT NULL,
    reason TEXT,
    label TEXT,
    confidence REAL,
    severity_pct REAL,
    severity_method TEXT,
    score INTEGER,
    lesion_count INTEGER,
    area_px INTEGER,
    box_xyxy TEXT,
    finder_score REAL,
    capped BOOLEAN NOT NULL,
    input_id INTEGER REFERENCES inputs (input_id),
    UNIQUE (run_id, organ_id)
);
CREATE INDEX observations_by_frame ON observations (input_id, frame);

CREATE TABLE pictures (
    fid INTEGER PRIMARY KEY NOT NULL REFERENCES observations (fid),
    window_xyxy TEXT NOT NULL,
    crop BLOB NOT NULL,
    mask BLOB NOT NULL,
    explanation BLOB NOT NULL
);

CREATE TABLE track (
    fid INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL,
    geom POINT,
    track_id INTEGER NOT NULL REFERENCES tracks (track_id),
    segment INTEGER NOT NULL,
    time_utc DATETIME,
    lat REAL NOT NULL,
    lon REAL NOT NULL,
    altitude_m REAL,
    quality INTEGER
);

INSERT INTO gpkg_contents (table_name, data_type, identifier, description, srs_id) VALUES
    ('observations', 'features', 'observations', 'One row per leaf or root slice', 4326),
    ('track', 'features', 'track', 'The fixes of each position log', 4326),
    ('runs', 'attributes', 'runs', 'The model and settings behind each run', NULL),
    ('inputs', 'attributes', 'inputs', 'The photos and videos that were scored', NULL);
INSERT INTO gpkg_geometry_columns VALUES
    ('observations', 'geom', 'POINT', 4326, 0, 0),
    ('track', 'geom', 'POINT', 4326, 0, 0);
"""

# Run one by one, because `executescript` would end the transaction that makes creation all or nothing.
_STATEMENTS = (_GEOPACKAGE + _SURVEY).split(";")


def create_tables(sql: sqlite3.Connection) -> None:
    for statement in _STATEMENTS:
        sql.execute(statement)


def add_missing_parts(sql: sqlite3.Connection) -> None:
    """Gives a survey from an earlier release the tables, indexes and columns that were added since."""
    present = {name for (name,) in sql.execute("SELECT name FROM sqlite_master")}
    with closing(sqlite3.connect(":memory:")) as current:
        create_tables(current)
        for name, statement in current.execute("SELECT name, sql FROM sqlite_master WHERE sql NOTNULL").fetchall():
            if name not in present:
                sql.execute(statement)
            columns = _column_types(sql, name)
            for column, kind in _column_types(current, name).items():
                if column not in columns:
                    sql.execute(f"ALTER TABLE {name} ADD COLUMN {column} {kind}")


def _column_types(sql: sqlite3.Connection, table: str) -> dict[str, str]:
    return dict(map(tuple, sql.execute("SELECT name, type FROM pragma_table_info(?)", (table,))))
