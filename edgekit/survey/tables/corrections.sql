-- An organ's latest correction that is not undone holds all that people decided about it.
CREATE TABLE corrections (
    id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL,
    run_id TEXT NOT NULL,
    organ_id TEXT NOT NULL,
    verdict TEXT NOT NULL,  -- accepted or rejected
    label TEXT,  -- null keeps the model's
    severity_pct REAL,  -- null keeps the model's
    reviewer TEXT NOT NULL,
    created_utc DATETIME NOT NULL,
    undone_by TEXT,
    undone_utc DATETIME
);
CREATE INDEX corrections_by_organ ON corrections (run_id, organ_id);
