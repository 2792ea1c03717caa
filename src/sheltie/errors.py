"""The two ways in which a call can fail."""


class InputError(ValueError):
    """A file, model or option is wrong. The message names the place."""


class ComputationError(RuntimeError):
    """The input is valid, but the computation could not be finished."""
