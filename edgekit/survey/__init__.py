"""The GeoPackage that holds a scouting result."""
