"""From a training run to a verified bundle. Needs the `train` extra."""
