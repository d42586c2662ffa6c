"""DRMAA 1.0's constants, with the names and types that the stock `drmaa` package gives them."""

from typing import Final

ENCODING: Final = "utf-8"

# The sizes of the C binding's buffers, in bytes
ATTR_BUFFER = 1024
CONTACT_BUFFER = 1024
DRM_SYSTEM_BUFFER = 1024
DRMAA_IMPLEMENTATION_BUFFER = 1024
ERROR_STRING_BUFFER = 1024
JOBNAME_BUFFER = 1024
SIGNAL_BUFFER = 32

NO_MORE_ELEMENTS: Final = 25  # the C binding's code for the end of a list

# Special timeouts and job ids for wait, synchronize and control
TIMEOUT_WAIT_FOREVER: Final = -1
TIMEOUT_NO_WAIT: Final = 0
JOB_IDS_SESSION_ANY: Final = b"DRMAA_JOB_IDS_SESSION_ANY"
JOB_IDS_SESSION_ALL: Final = b"DRMAA_JOB_IDS_SESSION_ALL"

SUBMISSION_STATE_ACTIVE: Final = "drmaa_active"
SUBMISSION_STATE_HOLD: Final = "drmaa_hold"

# Placeholders for a bulk task's index, the home directory and the working directory
PLACEHOLDER_INCR: Final = b"$drmaa_incr_ph$"
PLACEHOLDER_HD: Final = b"$drmaa_hd_ph$"
PLACEHOLDER_WD: Final = b"$drmaa_wd_ph$"

# The C binding's names of a template's attributes; those that start with V_ are vectors
REMOTE_COMMAND: Final = b"drmaa_remote_command"
JS_STATE: Final = b"drmaa_js_state"
WD: Final = b"drmaa_wd"
JOB_CATEGORY: Final = b"drmaa_job_category"
NATIVE_SPECIFICATION: Final = b"drmaa_native_specification"
BLOCK_EMAIL: Final = b"drmaa_block_email"
START_TIME: Final = b"drmaa_start_time"
JOB_NAME: Final = b"drmaa_job_name"
INPUT_PATH: Final = b"drmaa_input_path"
OUTPUT_PATH: Final = b"drmaa_output_path"
ERROR_PATH: Final = b"drmaa_error_path"
JOIN_FILES: Final = b"drmaa_join_files"
TRANSFER_FILES: Final = b"drmaa_transfer_files"
DEADLINE_TIME: Final = b"drmaa_deadline_time"
WCT_HLIMIT: Final = b"drmaa_wct_hlimit"
WCT_SLIMIT: Final = b"drmaa_wct_slimit"
DURATION_HLIMIT: Final = b"drmaa_duration_hlimit"
DURATION_SLIMIT: Final = b"drmaa_duration_slimit"
V_ARGV: Final = b"drmaa_v_argv"
V_ENV: Final = b"drmaa_v_env"
V_EMAIL: Final = b"drmaa_v_email"


class JobState:
    """The states that Session.jobStatus returns.

    QUEUED_ACTIVE       pending or requeued
    USER_ON_HOLD        held by its user
    SYSTEM_ON_HOLD      held by an administrator or by Slurm
    RUNNING             running or completing
    USER_SUSPENDED      suspended by this session, or stopped by a signal
    SYSTEM_SUSPENDED    suspended by anyone else
    DONE                completed with exit code 0
    FAILED              ended in any other way

    No state of Slurm's maps to the other three, which DRMAA also defines.
    """

    UNDETERMINED: Final = "undetermined"
    QUEUED_ACTIVE: Final = "queued_active"
    SYSTEM_ON_HOLD: Final = "system_on_hold"
    USER_ON_HOLD: Final = "user_on_hold"
    USER_SYSTEM_ON_HOLD: Final = "user_system_on_hold"
    RUNNING: Final = "running"
    SYSTEM_SUSPENDED: Final = "system_suspended"
    USER_SUSPENDED: Final = "user_suspended"
    USER_SYSTEM_SUSPENDED: Final = "user_system_suspended"
    DONE: Final = "done"
    FAILED: Final = "failed"


class JobControlAction:
    """The actions that Session.control takes.

    HOLD         keep a queued job from starting
    RELEASE      undo a user's hold
    SUSPEND      pause a running job
    RESUME       continue a suspended job
    TERMINATE    cancel a job in any state
    """

    SUSPEND: Final = "suspend"
    RESUME: Final = "resume"
    HOLD: Final = "hold"
    RELEASE: Final = "release"
    TERMINATE: Final = "terminate"


class JobSubmissionState:
    """The values of JobTemplate.jobSubmissionState. A job in HOLD_STATE does not start until it is released."""

    HOLD_STATE: Final = SUBMISSION_STATE_HOLD
    ACTIVE_STATE: Final = SUBMISSION_STATE_ACTIVE


# The C binding's DRMAA_PS_* codes
STATE_CODES: Final = {
    JobState.UNDETERMINED: 0x00,
    JobState.QUEUED_ACTIVE: 0x10,
    JobState.SYSTEM_ON_HOLD: 0x11,
    JobState.USER_ON_HOLD: 0x12,
    JobState.USER_SYSTEM_ON_HOLD: 0x13,
    JobState.RUNNING: 0x20,
    JobState.SYSTEM_SUSPENDED: 0x21,
    JobState.USER_SUSPENDED: 0x22,
    JobState.USER_SYSTEM_SUSPENDED: 0x23,
    JobState.DONE: 0x30,
    JobState.FAILED: 0x40,
}
_STATES_BY_CODE = {code: state for state, code in STATE_CODES.items()}

# In the order of the C binding's DRMAA_CONTROL_* codes
CONTROL_ACTIONS: Final = (
    JobControlAction.SUSPEND,
    JobControlAction.RESUME,
    JobControlAction.HOLD,
    JobControlAction.RELEASE,
    JobControlAction.TERMINATE,
)
_SUBMISSION_STATES = (SUBMISSION_STATE_HOLD, SUBMISSION_STATE_ACTIVE)


def job_state(code: int) -> str:
    """Return the JobState for one of the C binding's DRMAA_PS_* codes: job_state(0x20) is "running".

    Any other number raises KeyError.
    """
    return _STATES_BY_CODE[code]


status_to_string = job_state  # the stock package has both names


def string_to_control_action(operation: str) -> int:
    """Return the C binding's DRMAA_CONTROL_* code for a JobControlAction: string_to_control_action("hold") is 2.

    Any other text raises ValueError.
    """
    return CONTROL_ACTIONS.index(operation)


def control_action_to_string(code: int) -> str:
    """Return the JobControlAction for one of the C binding's DRMAA_CONTROL_* codes, which run from 0 to 4."""
    return CONTROL_ACTIONS[code]


def submission_state(code: int) -> str:
    """Return the JobSubmissionState for the stock package's number: 0 is HOLD_STATE and 1 is ACTIVE_STATE."""
    return _SUBMISSION_STATES[code]
