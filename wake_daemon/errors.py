"""The exceptions that this package raises on purpose. Each message is one line."""


class WakeDaemonError(Exception):
    """The root of every error that this package raises on purpose."""

    exit_code = 1


class ConfigError(WakeDaemonError):
    """A setting or a file is wrong, and trying again will not help."""

    exit_code = 78  # EX_CONFIG, which the systemd units do not restart


class Refused(WakeDaemonError):
    """A request was understood and turned down. Nothing was written."""


class InvalidWake(WakeDaemonError):
    """A request is no genuine wake. Answer it with `status` and `{"error": code}`."""

    def __init__(self, status: int, code: str) -> None:
        super().__init__(code)
        self.status = status
        self.code = code


class SeatBusy(Exception):
    """The agent cannot take a turn now, and was given nothing."""


class HandoverFailed(Exception):
    """The hand-over did not work. The message is logged, so it holds no content or secret."""
