"""Run Slurm's commands, and turn their failures into DRMAA's exceptions."""

import errno
import logging
import os
import re
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from ...errors import DrmaaException, DrmCommunicationException, InvalidAttributeValueException, ReplyLost
from ...forking import ForkSafe
from ...model.context import SubmitterContext, current_directory, environ_snapshot
from ...slurm.messages import failure_kind
from ..base import TIMEOUT

log = logging.getLogger(__name__)

_FILTERS = ("SQUEUE_", "SCANCEL_", "SACCT_", "SCONTROL_", "SLURM_CLUSTERS", "SLURM_JSON", "SLURM_YAML")
_FORMATS = {"SLURM_TIME_FORMAT": "%s", "SLURM_BITSTR_LEN": "0"}
_ERROR_WORDS = re.compile("error|fatal|unrecognized option| for job ")

_spawning = ForkSafe()  # a fork in mid-spawn would inherit our pipes and keep them open


class CommandResult(NamedTuple):
    """What one of Slurm's commands printed, and its exit status."""

    program: str
    code: int
    output: str
    messages: str

    @property
    def complained(self) -> bool:
        """Whether it failed and said why. The status alone will not do: it is always 0 where SIGCHLD is ignored."""
        if self.code == 0:
            return bool(_ERROR_WORDS.search(self.messages))
        return self.code > 0 and bool(self.messages)

    def failure(self) -> DrmaaException:
        """Return the error, in Slurm's own words. A command that dies without any may have done its work."""
        if not self.complained:
            return ReplyLost(f"{self.program} ended with status {self.code} and no answer. {self.messages}".strip())
        return failure_kind(self.messages)(self.messages)


def run(
    command: Sequence[str],
    environment: Mapping[str, str] | None = None,
    timeout: float | None = None,
    context: SubmitterContext | None = None,
) -> CommandResult:
    """Run a command to its end, with the directory and umask of a `context`, or else with ours.

    By default it gets our environment, less all that would filter or reformat its answer.
    """
    if environment is None:
        unfiltered = {name: value for name, value in environ_snapshot().items() if not name.startswith(_FILTERS)}
        environment = unfiltered | _FORMATS
    timeout = timeout or TIMEOUT
    log.debug("running %s", command[:50])
    with _spawn(command, environment, context) as process:
        try:
            output, messages = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired as error:
            _kill(process)
            said = (error.stderr or b"").decode(errors="replace")
            raise ReplyLost(f"{command[0]} gave no answer in {timeout:g} s. {said}".strip()) from None
        except BaseException:
            _kill(process)
            raise
    return CommandResult(command[0], process.returncode, os.fsdecode(output), messages.decode(errors="replace").strip())


def on_cluster(cluster: str | None) -> list[str]:
    """Return the options that send a command to a cluster."""
    if not cluster:
        return []
    return [f"--clusters={cluster}"]


def _spawn(
    command: Sequence[str], environment: Mapping[str, str], context: SubmitterContext | None
) -> "subprocess.Popen[bytes]":
    directory = None
    umask = -1  # ours
    if context:
        umask = context.umask
        # After setuid we may be in a directory that we could not enter again.
        if context.directory and context.directory != current_directory() and os.path.isdir(context.directory):
            directory = context.directory
    try:
        with _spawning.lock:
            return subprocess.Popen(
                command,
                env=environment,
                cwd=directory,
                umask=umask,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,  # Ctrl-C is for us to handle
            )
    except OSError as error:
        if error.errno == errno.E2BIG:
            raise InvalidAttributeValueException("the job's environment and options are too large to pass on") from None
        raise DrmCommunicationException(f"cannot run {command[0]}: {error.strerror}") from error


def _kill(process: "subprocess.Popen[bytes]") -> None:
    if process.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # the group: sites wrap these commands in scripts
        process.wait()
