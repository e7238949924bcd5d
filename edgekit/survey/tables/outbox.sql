-- How far each MQTT broker has acknowledged the rows of this file.
CREATE TABLE outbox (
    destination TEXT PRIMARY KEY NOT NULL,
    acknowledged_fid INTEGER NOT NULL
);
