"""Rendered leaves and fields with known truth. Everything here is synthetic."""
