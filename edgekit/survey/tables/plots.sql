-- Rows with the same plot_id are parts of one plot.
CREATE TABLE plots (
    fid INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL,
    geom MULTIPOLYGON,
    plot_id TEXT NOT NULL
);
CREATE INDEX plots_by_id ON plots (plot_id);

CREATE TABLE layout (
    id INTEGER PRIMARY KEY NOT NULL,
    plot_id TEXT NOT NULL UNIQUE,
    genotype TEXT,
    replicate TEXT
);

INSERT INTO gpkg_contents (table_name, data_type, identifier, description, srs_id) VALUES
    ('plots', 'features', 'plots', 'The outline of each plot', 4326),
    ('layout', 'attributes', 'layout', 'The genotype and replicate of each plot', NULL);
INSERT INTO gpkg_geometry_columns VALUES ('plots', 'geom', 'MULTIPOLYGON', 4326, 0, 0);
