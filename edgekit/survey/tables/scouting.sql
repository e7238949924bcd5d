CREATE TABLE edgekit_survey (format_version INTEGER NOT NULL);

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
    caveat TEXT,
    edgekit_version TEXT NOT NULL,
    created_utc DATETIME NOT NULL
);

CREATE TABLE tracks (
    track_id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL,
    source TEXT NOT NULL,
    kind TEXT NOT NULL,
    sha256 TEXT UNIQUE,
    has_poses BOOLEAN  -- null where heights and angles were not kept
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
    camera TEXT,
    frames_done INTEGER NOT NULL DEFAULT 0,
    complete BOOLEAN NOT NULL DEFAULT 0,
    UNIQUE (run_id, sha256)
);
CREATE INDEX inputs_by_path ON inputs (path);

CREATE TABLE checkpoints (
    input_id INTEGER PRIMARY KEY NOT NULL REFERENCES inputs (input_id),
    state BLOB NOT NULL
);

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
    position_kind TEXT,
    fix_quality INTEGER,
    accuracy_m REAL,
    plot_id TEXT,
    plot_source TEXT,
    plant_id TEXT,
    root_id TEXT,
    slice_id TEXT,
    status TEXT NOT NULL,
    reason TEXT,
    label TEXT,
    confidence REAL,
    severity_pct REAL,
    severity_method TEXT,
    score INTEGER,
    lesion_count INTEGER,
    largest_lesion_pct REAL,
    central_lesion_pct REAL,
    area_px INTEGER,
    area_cm2 REAL,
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
    quality INTEGER,
    accuracy_m REAL,
    speed_m_s REAL,
    video_s REAL,
    height_m REAL,
    heading_deg REAL,
    course_deg REAL,
    roll_deg REAL,
    pitch_deg REAL,
    yaw_deg REAL,
    gimbal_roll_deg REAL,
    gimbal_pitch_deg REAL,
    gimbal_yaw_deg REAL,
    logger_clock TEXT
);

INSERT INTO gpkg_contents (table_name, data_type, identifier, description, srs_id) VALUES
    ('observations', 'features', 'observations', 'One row per leaf or root slice', 4326),
    ('track', 'features', 'track', 'The fixes of each position log', 4326),
    ('runs', 'attributes', 'runs', 'The model and settings behind each run', NULL),
    ('inputs', 'attributes', 'inputs', 'The photos and videos that were scored', NULL);
INSERT INTO gpkg_geometry_columns VALUES
    ('observations', 'geom', 'POINT', 4326, 0, 0),
    ('track', 'geom', 'POINT', 4326, 0, 0);
