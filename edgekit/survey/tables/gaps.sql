-- The times when a live camera gave no pictures.
CREATE TABLE gaps (
    id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL,
    gap_id TEXT NOT NULL UNIQUE,
    run_id TEXT NOT NULL REFERENCES runs (run_id),
    source TEXT NOT NULL,
    start_utc DATETIME,
    end_utc DATETIME,
    duration_s REAL,  -- null while it is open, and so after a power cut
    cause TEXT NOT NULL,
    detail TEXT
);
INSERT INTO gpkg_contents (table_name, data_type, identifier, description) VALUES
    ('gaps', 'attributes', 'gaps', 'The times when a live camera gave no pictures');
