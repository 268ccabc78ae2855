"""Errors that bad input raises. Each message names the file, if there is one, and the cause."""


class PifaError(Exception):
    """The base of every error that bad input raises."""


class ImageError(PifaError):
    """An image is missing, damaged or of a kind that cannot be used."""


class BoxError(PifaError):
    """A face box is malformed, empty or not finite."""


class ModelError(PifaError):
    """A model is unknown, or its file is missing or damaged."""


class DataError(PifaError):
    """A labelled data set is missing or malformed."""


class OptionError(PifaError):
    """An option has a value that it cannot take."""


class OutputError(PifaError):
    """A result cannot be written."""
