"""Faults that the user can mend. The command line prints their message alone, with no traceback."""


class DetectorError(Exception):
    """The base of every error below."""


class ConfigError(DetectorError):
    """A config has an unknown key, an impossible value, or values that cannot work together."""


class DataError(DetectorError):
    """A data set, an image or a file of detections cannot be read, or has more than one meaning."""


class WeightsError(DetectorError):
    """Weights cannot be had, or do not fit the model."""


class RunError(DetectorError):
    """A run cannot start, go on or be opened."""


class Interrupted(KeyboardInterrupt):
    """Training saved a checkpoint and stopped, on SIGTERM or Ctrl-C."""

    def __init__(self, message: str, signal_number: int) -> None:
        super().__init__(message)
        self.exit_code = 128 + signal_number  # not 0, or `train && eval` would score half a run
