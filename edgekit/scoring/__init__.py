"""Rating scales and agreement statistics."""
