"""Faults that a user can put right. Each message names the file and the cause."""


class EdgekitError(Exception):
    """Base of every error that edgekit raises on purpose."""


class InputError(EdgekitError):
    """A photo, video or position log cannot be used."""


class BundleError(EdgekitError):
    """A model bundle is missing, damaged or too new."""


class SurveyError(EdgekitError):
    """A survey cannot be opened or written."""


class DatasetError(EdgekitError):
    """Labelled data is missing or inconsistent."""


class TrainingError(EdgekitError):
    """A recipe, run folder or checkpoint cannot be used."""


class ExportError(EdgekitError):
    """A graph does not reproduce the network that it was made from."""
