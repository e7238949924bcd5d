"""The bundles that ship with edgekit."""
