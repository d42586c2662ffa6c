/* The DRMAA 1.0 C binding, as pydrmaa-slurm's libdrmaa.so provides it. */

#ifndef PYDRMAA_SLURM_DRMAA_H
#define PYDRMAA_SLURM_DRMAA_H

#include <stddef.h>

/* Buffer sizes */
#define DRMAA_ATTR_BUFFER 1024
#define DRMAA_CONTACT_BUFFER 1024
#define DRMAA_DRM_SYSTEM_BUFFER 1024
#define DRMAA_DRMAA_IMPLEMENTATION_BUFFER 1024
#define DRMAA_ERROR_STRING_BUFFER 1024
#define DRMAA_JOBNAME_BUFFER 1024
#define DRMAA_SIGNAL_BUFFER 32
#define DRMAA_DRMAA_IMPL_BUFFER DRMAA_DRMAA_IMPLEMENTATION_BUFFER

/* Special arguments and values */
#define DRMAA_TIMEOUT_WAIT_FOREVER (-1)
#define DRMAA_TIMEOUT_NO_WAIT 0
#define DRMAA_JOB_IDS_SESSION_ANY "DRMAA_JOB_IDS_SESSION_ANY"
#define DRMAA_JOB_IDS_SESSION_ALL "DRMAA_JOB_IDS_SESSION_ALL"
#define DRMAA_SUBMISSION_STATE_ACTIVE "drmaa_active"
#define DRMAA_SUBMISSION_STATE_HOLD "drmaa_hold"
#define DRMAA_PLACEHOLDER_INCR "$drmaa_incr_ph$"
#define DRMAA_PLACEHOLDER_HD "$drmaa_hd_ph$"
#define DRMAA_PLACEHOLDER_WD "$drmaa_wd_ph$"

/* Attributes; those with V_ are vectors */
#define DRMAA_REMOTE_COMMAND "drmaa_remote_command"
#define DRMAA_JS_STATE "drmaa_js_state"
#define DRMAA_WD "drmaa_wd"
#define DRMAA_JOB_CATEGORY "drmaa_job_category"
#define DRMAA_NATIVE_SPECIFICATION "drmaa_native_specification"
#define DRMAA_BLOCK_EMAIL "drmaa_block_email"
#define DRMAA_START_TIME "drmaa_start_time"
#define DRMAA_JOB_NAME "drmaa_job_name"
#define DRMAA_INPUT_PATH "drmaa_input_path"
#define DRMAA_OUTPUT_PATH "drmaa_output_path"
#define DRMAA_ERROR_PATH "drmaa_error_path"
#define DRMAA_JOIN_FILES "drmaa_join_files"
#define DRMAA_TRANSFER_FILES "drmaa_transfer_files"
#define DRMAA_DEADLINE_TIME "drmaa_deadline_time"
#define DRMAA_WCT_HLIMIT "drmaa_wct_hlimit"
#define DRMAA_WCT_SLIMIT "drmaa_wct_slimit"
#define DRMAA_DURATION_HLIMIT "drmaa_duration_hlimit"
#define DRMAA_DURATION_SLIMIT "drmaa_duration_slimit"
#define DRMAA_V_ARGV "drmaa_v_argv"
#define DRMAA_V_ENV "drmaa_v_env"
#define DRMAA_V_EMAIL "drmaa_v_email"

/* Results */
#define DRMAA_ERRNO_SUCCESS 0
#define DRMAA_ERRNO_INTERNAL_ERROR 1
#define DRMAA_ERRNO_DRM_COMMUNICATION_FAILURE 2
#define DRMAA_ERRNO_AUTH_FAILURE 3
#define DRMAA_ERRNO_INVALID_ARGUMENT 4
#define DRMAA_ERRNO_NO_ACTIVE_SESSION 5
#define DRMAA_ERRNO_NO_MEMORY 6
#define DRMAA_ERRNO_INVALID_CONTACT_STRING 7
#define DRMAA_ERRNO_DEFAULT_CONTACT_STRING_ERROR 8
#define DRMAA_ERRNO_NO_DEFAULT_CONTACT_STRING_SELECTED 9
#define DRMAA_ERRNO_DRMS_INIT_FAILED 10
#define DRMAA_ERRNO_ALREADY_ACTIVE_SESSION 11
#define DRMAA_ERRNO_DRMS_EXIT_ERROR 12
#define DRMAA_ERRNO_INVALID_ATTRIBUTE_FORMAT 13
#define DRMAA_ERRNO_INVALID_ATTRIBUTE_VALUE 14
#define DRMAA_ERRNO_CONFLICTING_ATTRIBUTE_VALUES 15
#define DRMAA_ERRNO_TRY_LATER 16
#define DRMAA_ERRNO_DENIED_BY_DRM 17
#define DRMAA_ERRNO_INVALID_JOB 18
#define DRMAA_ERRNO_RESUME_INCONSISTENT_STATE 19
#define DRMAA_ERRNO_SUSPEND_INCONSISTENT_STATE 20
#define DRMAA_ERRNO_HOLD_INCONSISTENT_STATE 21
#define DRMAA_ERRNO_RELEASE_INCONSISTENT_STATE 22
#define DRMAA_ERRNO_EXIT_TIMEOUT 23
#define DRMAA_ERRNO_NO_RUSAGE 24
#define DRMAA_ERRNO_NO_MORE_ELEMENTS 25
#define DRMAA_NO_ERRNO 26

/* Job states */
#define DRMAA_PS_UNDETERMINED 0x00
#define DRMAA_PS_QUEUED_ACTIVE 0x10
#define DRMAA_PS_SYSTEM_ON_HOLD 0x11
#define DRMAA_PS_USER_ON_HOLD 0x12
#define DRMAA_PS_USER_SYSTEM_ON_HOLD 0x13
#define DRMAA_PS_RUNNING 0x20
#define DRMAA_PS_SYSTEM_SUSPENDED 0x21
#define DRMAA_PS_USER_SUSPENDED 0x22
#define DRMAA_PS_USER_SYSTEM_SUSPENDED 0x23
#define DRMAA_PS_DONE 0x30
#define DRMAA_PS_FAILED 0x40

/* Control actions */
#define DRMAA_CONTROL_SUSPEND 0
#define DRMAA_CONTROL_RESUME 1
#define DRMAA_CONTROL_HOLD 2
#define DRMAA_CONTROL_RELEASE 3
#define DRMAA_CONTROL_TERMINATE 4

#ifdef __cplusplus
extern "C" {
#endif

/* Handles, not memory: one that is stale or NULL is refused. */
typedef struct drmaa_job_template_s drmaa_job_template_t;
typedef struct drmaa_attr_names_s drmaa_attr_names_t;
typedef struct drmaa_attr_values_s drmaa_attr_values_t;
typedef struct drmaa_job_ids_s drmaa_job_ids_t;

/* The last two arguments, which may be NULL and 0, take a message on failure and are left alone on success.
 * Text is cut to fit its buffer, between UTF-8 characters. Job ids are never cut. */
#define DRMAA_DIAGNOSIS char *error_diagnosis, size_t error_diag_len

int drmaa_init(const char *contact, DRMAA_DIAGNOSIS);
int drmaa_exit(DRMAA_DIAGNOSIS);

const char *drmaa_strerror(int drmaa_errno);
int drmaa_get_contact(char *contact, size_t contact_len, DRMAA_DIAGNOSIS);
int drmaa_version(unsigned int *major, unsigned int *minor, DRMAA_DIAGNOSIS);
int drmaa_get_DRM_system(char *drm_system, size_t drm_system_len, DRMAA_DIAGNOSIS);
int drmaa_get_DRMAA_implementation(char *drmaa_impl, size_t drmaa_impl_len, DRMAA_DIAGNOSIS);

int drmaa_allocate_job_template(drmaa_job_template_t **jt, DRMAA_DIAGNOSIS);
int drmaa_delete_job_template(drmaa_job_template_t *jt, DRMAA_DIAGNOSIS);
int drmaa_set_attribute(drmaa_job_template_t *jt, const char *name, const char *value, DRMAA_DIAGNOSIS);
int drmaa_get_attribute(drmaa_job_template_t *jt, const char *name, char *value, size_t value_len, DRMAA_DIAGNOSIS);
int drmaa_set_vector_attribute(drmaa_job_template_t *jt, const char *name, const char *value[], DRMAA_DIAGNOSIS);
int drmaa_get_vector_attribute(drmaa_job_template_t *jt, const char *name, drmaa_attr_values_t **values,
                               DRMAA_DIAGNOSIS);
int drmaa_get_attribute_names(drmaa_attr_names_t **values, DRMAA_DIAGNOSIS);
int drmaa_get_vector_attribute_names(drmaa_attr_names_t **values, DRMAA_DIAGNOSIS);

int drmaa_get_next_attr_name(drmaa_attr_names_t *values, char *value, size_t value_len);
int drmaa_get_next_attr_value(drmaa_attr_values_t *values, char *value, size_t value_len);
int drmaa_get_next_job_id(drmaa_job_ids_t *values, char *value, size_t value_len);
int drmaa_get_num_attr_names(drmaa_attr_names_t *values, int *size);
int drmaa_get_num_attr_values(drmaa_attr_values_t *values, int *size);
int drmaa_get_num_job_ids(drmaa_job_ids_t *values, int *size);
void drmaa_release_attr_names(drmaa_attr_names_t *values);
void drmaa_release_attr_values(drmaa_attr_values_t *values);
void drmaa_release_job_ids(drmaa_job_ids_t *values);

int drmaa_run_job(char *job_id, size_t job_id_len, const drmaa_job_template_t *jt, DRMAA_DIAGNOSIS);
int drmaa_run_bulk_jobs(drmaa_job_ids_t **jobids, const drmaa_job_template_t *jt, int start, int end, int incr,
                        DRMAA_DIAGNOSIS);
int drmaa_control(const char *jobid, int action, DRMAA_DIAGNOSIS);
int drmaa_job_ps(const char *job_id, int *remote_ps, DRMAA_DIAGNOSIS);
int drmaa_synchronize(const char *job_ids[], signed long timeout, int dispose, DRMAA_DIAGNOSIS);
int drmaa_wait(const char *job_id, char *job_id_out, size_t job_id_out_len, int *stat, signed long timeout,
               drmaa_attr_values_t **rusage, DRMAA_DIAGNOSIS);

int drmaa_wifexited(int *exited, int stat, DRMAA_DIAGNOSIS);
int drmaa_wexitstatus(int *exit_status, int stat, DRMAA_DIAGNOSIS);
int drmaa_wifsignaled(int *signaled, int stat, DRMAA_DIAGNOSIS);
int drmaa_wtermsig(char *signal, size_t signal_len, int stat, DRMAA_DIAGNOSIS);
int drmaa_wcoredump(int *core_dumped, int stat, DRMAA_DIAGNOSIS);
int drmaa_wifaborted(int *aborted, int stat, DRMAA_DIAGNOSIS);

#ifdef __cplusplus
}
#endif

/* Implementations differ on whether a list's size is an int or a size_t. The library writes an int,
 * which overruns neither. So that source code can pass a size_t as well, each drmaa_get_num_* gets a
 * wrapper that widens the result: C++ picks it by overloading, and C by _Generic. */
#define DRMAA_WIDENED(name, function, type)                   \
    static __inline__ int name(type *values, size_t *size) {  \
        int narrow = 0;                                       \
        int code = function(values, &narrow);                 \
        if (size) *size = (size_t)narrow;                     \
        return code;                                          \
    }
#if defined(__cplusplus)
DRMAA_WIDENED(drmaa_get_num_attr_names, drmaa_get_num_attr_names, drmaa_attr_names_t)
DRMAA_WIDENED(drmaa_get_num_attr_values, drmaa_get_num_attr_values, drmaa_attr_values_t)
DRMAA_WIDENED(drmaa_get_num_job_ids, drmaa_get_num_job_ids, drmaa_job_ids_t)
#elif !defined(DRMAA_LIBRARY_SOURCE)
DRMAA_WIDENED(drmaa_get_num_attr_names_wide, drmaa_get_num_attr_names, drmaa_attr_names_t)
DRMAA_WIDENED(drmaa_get_num_attr_values_wide, drmaa_get_num_attr_values, drmaa_attr_values_t)
DRMAA_WIDENED(drmaa_get_num_job_ids_wide, drmaa_get_num_job_ids, drmaa_job_ids_t)
#define DRMAA_BY_WIDTH(name, size) (__extension__ _Generic((size), size_t *: name##_wide, default: name))
#define drmaa_get_num_attr_names(values, size) DRMAA_BY_WIDTH(drmaa_get_num_attr_names, size)(values, size)
#define drmaa_get_num_attr_values(values, size) DRMAA_BY_WIDTH(drmaa_get_num_attr_values, size)(values, size)
#define drmaa_get_num_job_ids(values, size) DRMAA_BY_WIDTH(drmaa_get_num_job_ids, size)(values, size)
#endif

#endif
