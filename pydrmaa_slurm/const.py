"""DRMAA 1.0's constants, with the names and types that the stock `drmaa` package gives them."""

from typing import Final

ENCODING: Final = "utf-8"
ATTR_BUFFER = CONTACT_BUFFER = DRM_SYSTEM_BUFFER = DRMAA_IMPLEMENTATION_BUFFER = 1024
ERROR_STRING_BUFFER = JOBNAME_BUFFER = 1024
SIGNAL_BUFFER = 32
NO_MORE_ELEMENTS: Final = 25

TIMEOUT_WAIT_FOREVER: Final = -1
TIMEOUT_NO_WAIT: Final = 0
JOB_IDS_SESSION_ANY: Final = b"DRMAA_JOB_IDS_SESSION_ANY"
JOB_IDS_SESSION_ALL: Final = b"DRMAA_JOB_IDS_SESSION_ALL"

SUBMISSION_STATE_ACTIVE: Final = "drmaa_active"
SUBMISSION_STATE_HOLD: Final = "drmaa_hold"

PLACEHOLDER_INCR: Final = b"$drmaa_incr_ph$"
PLACEHOLDER_HD: Final = b"$drmaa_hd_ph$"
PLACEHOLDER_WD: Final = b"$drmaa_wd_ph$"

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
    SUSPEND: Final = "suspend"
    RESUME: Final = "resume"
    HOLD: Final = "hold"
    RELEASE: Final = "release"
    TERMINATE: Final = "terminate"


class JobSubmissionState:
    HOLD_STATE: Final = SUBMISSION_STATE_HOLD
    ACTIVE_STATE: Final = SUBMISSION_STATE_ACTIVE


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
CONTROL_ACTIONS: Final = (  # in the order of their codes
    JobControlAction.SUSPEND,
    JobControlAction.RESUME,
    JobControlAction.HOLD,
    JobControlAction.RELEASE,
    JobControlAction.TERMINATE,
)


def job_state(code: int) -> str:
    return {value: state for state, value in STATE_CODES.items()}[code]


status_to_string = job_state


def string_to_control_action(operation: str) -> int:
    return CONTROL_ACTIONS.index(operation)


def control_action_to_string(code: int) -> str:
    return CONTROL_ACTIONS[code]


def submission_state(code: int) -> str:
    return (SUBMISSION_STATE_HOLD, SUBMISSION_STATE_ACTIVE)[code]
