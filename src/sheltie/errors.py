"""The ways in which a call can fail."""


class InputError(ValueError):
    """A file, model or option is wrong. The message names the place."""


class NoSignalError(InputError):
    """The parameter of interest scales no yield, so that no value of it can be excluded."""


class ComputationError(RuntimeError):
    """The input is valid, but the computation could not be finished."""
