"""The exceptions that modules raise and catch."""

from __future__ import annotations

from typing import Any

from brine_host.dunders import utility


class SaltException(Exception):
    def __init__(self, message: object = "") -> None:
        super().__init__(str(message))
        self.message = self.strerror = str(message)


class CommandExecutionError(SaltException):
    """`info` holds details, which the message shows too."""

    def __init__(self, message: object = "", info: Any = None) -> None:
        self.error = str(message)
        self.info = info
        super().__init__(self._with_details(info))
        if isinstance(info, dict):
            info = {key: value for key, value in info.items() if key != "changes"}
        self.strerror_without_changes = self._with_details(info)

    def _with_details(self, info: Any) -> str:
        if not info:
            return self.error
        sentence = self.error if self.error[-1:] in ".?!" else f"{self.error}."
        return f"{sentence} Additional info follows:\n\n{utility('format_nested', info)}".lstrip()


class SaltInvocationError(SaltException, TypeError):
    pass


class SaltRenderError(SaltException):
    def __init__(self, message: object = "", line_num: int | None = None, buf: str = "", **_display: Any) -> None:
        super().__init__(f"{message}; line {line_num}" if line_num and buf else message)
        self.error, self.line_num, self.buffer = message, line_num, buf


class SaltSystemExit(SystemExit):
    def __init__(self, code: int = 0, msg: str | None = None) -> None:
        super().__init__(code)
        self.message = msg


class ArgumentValueError(CommandExecutionError):
    pass


class CheckError(CommandExecutionError):
    pass


class InvalidConfigError(CommandExecutionError):
    pass


class InvalidEntityError(CommandExecutionError):
    pass


class AuthenticationError(SaltException):
    pass


class AuthorizationError(SaltException):
    pass


class CommandNotFoundError(SaltException):
    pass


class FileLockError(SaltException):
    pass


class LoaderError(SaltException):
    pass


class MinionError(SaltException):
    pass


class PkgParseError(SaltException):
    pass


class SaltCacheError(SaltException):
    pass


class SaltClientError(SaltException):
    pass


class SaltClientTimeout(SaltException):
    pass


class SaltConfigurationError(SaltException):
    pass


class SaltMasterError(SaltException):
    pass


class SaltReqTimeoutError(SaltException):
    pass


class SaltRunnerError(SaltException):
    pass


class TemplateError(SaltException):
    pass


class TimedProcTimeoutError(SaltException):
    pass


class TimeoutError(SaltException):
    pass
