"""The exceptions that modules raise and catch."""


class SaltException(Exception):
    pass


class CommandExecutionError(SaltException):
    pass


class SaltInvocationError(SaltException, TypeError):
    pass


class SaltRenderError(SaltException):
    pass
