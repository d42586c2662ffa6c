"""DRMAA's exceptions, as in the stock `drmaa` package.

All of DRMAA's descend directly from DrmaaException, and each message reads `code N: text`.
"""


class DrmaaException(Exception):
    """The base of all errors. `code` is DRMAA's number, and `text` is the message without it."""

    code = 1

    def __init__(self, text: str = "") -> None:
        prefix = f"code {self.code}: "
        self.text = text.removeprefix(prefix)  # unpickling passes the whole message back in
        super().__init__(prefix + self.text)


class InternalException(DrmaaException):
    """A fault in this library."""

    code = 1


class DrmCommunicationException(DrmaaException):
    """Slurm could not be reached."""

    code = 2


class ReplyLost(DrmCommunicationException):
    """A request may or may not have been carried out. Backends raise it; it is no error of DRMAA's own."""


class AuthorizationException(DrmaaException):
    """Slurm denied the user this operation."""

    code = 3


class InvalidArgumentException(DrmaaException, AttributeError):
    """An argument is not valid."""

    code = 4


class NoActiveSessionException(DrmaaException):
    """No session is open."""

    code = 5


class OutOfMemoryException(DrmaaException, MemoryError):
    """Memory ran out."""

    code = 6


class InvalidContactStringException(DrmaaException):
    """The contact string names no backend."""

    code = 7


class DefaultContactStringException(DrmaaException):
    """The default contact string cannot be used."""

    code = 8


class NoDefaultContactStringSelectedException(DrmaaException):
    """There is no default contact string."""

    code = 9


class DrmsInitException(DrmaaException):
    """The session could not be opened."""

    code = 10


class AlreadyActiveSessionException(DrmaaException):
    """A session is already open."""

    code = 11


class DrmsExitException(DrmaaException):
    """The session could not be closed."""

    code = 12


class InvalidAttributeFormatException(DrmaaException, AttributeError):
    """An attribute is not in its required form."""

    code = 13


class InvalidAttributeValueException(DrmaaException, AttributeError):
    """An attribute's value cannot be used."""

    code = 14


class ConflictingAttributeValuesException(DrmaaException, AttributeError):
    """Attributes contradict each other."""

    code = 15


class TryLaterException(DrmaaException):
    """Slurm takes no more jobs for now."""

    code = 16


class DeniedByDrmException(DrmaaException):
    """Slurm will never accept the job as written."""

    code = 17


class InvalidJobException(DrmaaException):
    """The job is not known, or was already reaped."""

    code = 18


class ResumeInconsistentStateException(DrmaaException):
    """The job is not suspended."""

    code = 19


class SuspendInconsistentStateException(DrmaaException):
    """The job is not running."""

    code = 20


class HoldInconsistentStateException(DrmaaException):
    """The job is not queued."""

    code = 21


class ReleaseInconsistentStateException(DrmaaException):
    """The job is not held by its user."""

    code = 22


class ExitTimeoutException(DrmaaException):
    """The time ran out before the job ended."""

    code = 23


class IllegalStateException(DrmaaException):
    """Never raised; programs name it in `except` clauses."""


class InvalidJobTemplateException(DrmaaException):
    """Never raised; programs name it in `except` clauses."""


class UnsupportedAttributeException(DrmaaException, AttributeError):
    """Never raised; programs name it in `except` clauses."""
