"""Position readers and tracks."""
