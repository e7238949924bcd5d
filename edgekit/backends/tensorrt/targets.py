"""The machines that a bundle can be exported for. They all run the same graphs."""

TARGETS = ("jetson-orin-nano", "jetson-orin-nx", "jetson-agx-orin", "jetson-thor", "desktop")
