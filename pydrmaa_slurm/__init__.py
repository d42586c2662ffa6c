"""DRMAA 1.0 for Slurm. `import pydrmaa_slurm as drmaa` stands in for the stock package.

    import pydrmaa_slurm as drmaa

    with drmaa.Session() as session:  # or Session("sim"), which needs no Slurm
        job_id = session.runJob(drmaa.JobTemplate(remoteCommand="hostname"))
        print(session.wait(job_id).exitStatus)

`Session`, `JobTemplate` and `JobInfo` are DRMAA's interface. `Executor` runs commands as futures, and `explain` shows
what a template would ask of Slurm. `__all__` lists the public names.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from . import const, errors
from .const import (
    ATTR_BUFFER,
    BLOCK_EMAIL,
    CONTACT_BUFFER,
    DEADLINE_TIME,
    DRM_SYSTEM_BUFFER,
    DRMAA_IMPLEMENTATION_BUFFER,
    DURATION_HLIMIT,
    DURATION_SLIMIT,
    ERROR_PATH,
    ERROR_STRING_BUFFER,
    INPUT_PATH,
    JOB_CATEGORY,
    JOB_IDS_SESSION_ALL,
    JOB_IDS_SESSION_ANY,
    JOB_NAME,
    JOBNAME_BUFFER,
    JOIN_FILES,
    JS_STATE,
    NATIVE_SPECIFICATION,
    NO_MORE_ELEMENTS,
    OUTPUT_PATH,
    PLACEHOLDER_HD,
    PLACEHOLDER_INCR,
    PLACEHOLDER_WD,
    REMOTE_COMMAND,
    SIGNAL_BUFFER,
    START_TIME,
    SUBMISSION_STATE_ACTIVE,
    SUBMISSION_STATE_HOLD,
    TIMEOUT_NO_WAIT,
    TIMEOUT_WAIT_FOREVER,
    TRANSFER_FILES,
    V_ARGV,
    V_EMAIL,
    V_ENV,
    WCT_HLIMIT,
    WCT_SLIMIT,
    WD,
    JobControlAction,
    JobState,
    JobSubmissionState,
    control_action_to_string,
    job_state,
    status_to_string,
    string_to_control_action,
    submission_state,
)
from .errors import (
    AlreadyActiveSessionException,
    AuthorizationException,
    ConflictingAttributeValuesException,
    DefaultContactStringException,
    DeniedByDrmException,
    DrmaaException,
    DrmCommunicationException,
    DrmsExitException,
    DrmsInitException,
    ExitTimeoutException,
    HoldInconsistentStateException,
    IllegalStateException,
    InternalException,
    InvalidArgumentException,
    InvalidAttributeFormatException,
    InvalidAttributeValueException,
    InvalidContactStringException,
    InvalidJobException,
    InvalidJobTemplateException,
    NoActiveSessionException,
    NoDefaultContactStringSelectedException,
    OutOfMemoryException,
    ReleaseInconsistentStateException,
    ResumeInconsistentStateException,
    SuspendInconsistentStateException,
    TryLaterException,
    UnsupportedAttributeException,
)
from .version import VERSION, __version__

if TYPE_CHECKING:
    from .client.explain import explain
    from .executor import Executor, JobFailedException, JobFuture, PartlySubmittedException
    from .model.descriptor import JobDescriptor
    from .model.outcome import JobInfo
    from .session import Session
    from .template import JobTemplate
else:
    # These names are imported from their modules on first use, which keeps the import and the command's start quick.
    _LAZY_NAMES = {
        "Executor": ".executor",
        "JobDescriptor": ".model.descriptor",
        "JobFailedException": ".executor",
        "JobFuture": ".executor",
        "JobInfo": ".model.outcome",
        "JobTemplate": ".template",
        "PartlySubmittedException": ".executor",
        "Session": ".session",
        "explain": ".client.explain",
    }

    def __getattr__(name):
        if name == "session":  # the stock package has this submodule too
            return import_module(".session", __name__)
        if name not in _LAZY_NAMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = import_module(_LAZY_NAMES[name], __name__)
        value = getattr(module, name)
        globals()[name] = value  # so that Python does not ask again
        return value

    def __dir__():
        return sorted({*globals(), *_LAZY_NAMES})


__all__ = [
    "ATTR_BUFFER",
    "BLOCK_EMAIL",
    "CONTACT_BUFFER",
    "DEADLINE_TIME",
    "DRMAA_IMPLEMENTATION_BUFFER",
    "DRM_SYSTEM_BUFFER",
    "DURATION_HLIMIT",
    "DURATION_SLIMIT",
    "ERROR_PATH",
    "ERROR_STRING_BUFFER",
    "INPUT_PATH",
    "JOBNAME_BUFFER",
    "JOB_CATEGORY",
    "JOB_IDS_SESSION_ALL",
    "JOB_IDS_SESSION_ANY",
    "JOB_NAME",
    "JOIN_FILES",
    "JS_STATE",
    "NATIVE_SPECIFICATION",
    "NO_MORE_ELEMENTS",
    "OUTPUT_PATH",
    "PLACEHOLDER_HD",
    "PLACEHOLDER_INCR",
    "PLACEHOLDER_WD",
    "REMOTE_COMMAND",
    "SIGNAL_BUFFER",
    "START_TIME",
    "SUBMISSION_STATE_ACTIVE",
    "SUBMISSION_STATE_HOLD",
    "TIMEOUT_NO_WAIT",
    "TIMEOUT_WAIT_FOREVER",
    "TRANSFER_FILES",
    "VERSION",
    "V_ARGV",
    "V_EMAIL",
    "V_ENV",
    "WCT_HLIMIT",
    "WCT_SLIMIT",
    "WD",
    "AlreadyActiveSessionException",
    "AuthorizationException",
    "ConflictingAttributeValuesException",
    "DefaultContactStringException",
    "DeniedByDrmException",
    "DrmCommunicationException",
    "DrmaaException",
    "DrmsExitException",
    "DrmsInitException",
    "Executor",
    "ExitTimeoutException",
    "HoldInconsistentStateException",
    "IllegalStateException",
    "InternalException",
    "InvalidArgumentException",
    "InvalidAttributeFormatException",
    "InvalidAttributeValueException",
    "InvalidContactStringException",
    "InvalidJobException",
    "InvalidJobTemplateException",
    "JobControlAction",
    "JobDescriptor",
    "JobFailedException",
    "JobFuture",
    "JobInfo",
    "JobState",
    "JobSubmissionState",
    "JobTemplate",
    "NoActiveSessionException",
    "NoDefaultContactStringSelectedException",
    "OutOfMemoryException",
    "PartlySubmittedException",
    "ReleaseInconsistentStateException",
    "ResumeInconsistentStateException",
    "Session",
    "SuspendInconsistentStateException",
    "TryLaterException",
    "UnsupportedAttributeException",
    "__version__",
    "const",
    "control_action_to_string",
    "errors",
    "explain",
    "job_state",
    "status_to_string",
    "string_to_control_action",
    "submission_state",
]
