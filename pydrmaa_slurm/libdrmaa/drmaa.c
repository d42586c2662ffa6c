/* The 36 DRMAA functions. Each hands its arguments to the function of the same name in bridge.py.
 *
 * The letters in the formats are Py_BuildValue's: s is text, y is bytes or None, i is an int, l is a long
 * (also a handle), k is an unsigned long, and O& is what the function before the argument makes of it. */

#define DRMAA_LIBRARY_SOURCE
#include "drmaa.h"

#include "interpreter.h"

/* A call's outputs: the enclosing function's DRMAA_DIAGNOSIS, and any other members that are given. */
#define OUTPUTS(...) ((struct outputs){.diagnosis = {error_diagnosis, error_diag_len}, __VA_ARGS__})
#define NO_OUTPUTS ((struct outputs){0})

/* A buffer's size for the format k; a NULL buffer has none. */
#define SIZE_OF(buffer, size) ((unsigned long)((buffer) ? (size) : 0))

/* Returns from the enclosing function with an error if the pointer is NULL. */
#define REQUIRE(pointer) \
    if (!(pointer)) return call_python(OUTPUTS(), "(ss)", "refuse_null", #pointer)

/* Session and information */

int drmaa_init(const char *contact, DRMAA_DIAGNOSIS) {
    share_environment();
    return call_python(OUTPUTS(), "(sy)", "init", contact);
}

int drmaa_exit(DRMAA_DIAGNOSIS) {
    return call_python(OUTPUTS(), "(s)", "exit");
}

int drmaa_get_contact(char *text, size_t size, DRMAA_DIAGNOSIS) {
    REQUIRE(text);
    return call_python(OUTPUTS(.text = {text, size}), "(ss)", "information", "contact");
}

int drmaa_get_DRM_system(char *text, size_t size, DRMAA_DIAGNOSIS) {
    REQUIRE(text);
    return call_python(OUTPUTS(.text = {text, size}), "(ss)", "information", "drmsInfo");
}

int drmaa_get_DRMAA_implementation(char *text, size_t size, DRMAA_DIAGNOSIS) {
    REQUIRE(text);
    return call_python(OUTPUTS(.text = {text, size}), "(ss)", "information", "drmaaImplementation");
}

int drmaa_version(unsigned int *major, unsigned int *minor, DRMAA_DIAGNOSIS) {
    REQUIRE(major);
    REQUIRE(minor);
    *major = 1;
    *minor = 0;
    return DRMAA_ERRNO_SUCCESS;
}

const char *drmaa_strerror(int drmaa_errno) {
    static const char *const texts[DRMAA_NO_ERRNO] = {
        [DRMAA_ERRNO_SUCCESS] = "success",
        [DRMAA_ERRNO_INTERNAL_ERROR] = "internal error",
        [DRMAA_ERRNO_DRM_COMMUNICATION_FAILURE] = "Slurm could not be reached",
        [DRMAA_ERRNO_AUTH_FAILURE] = "permission denied",
        [DRMAA_ERRNO_INVALID_ARGUMENT] = "invalid argument",
        [DRMAA_ERRNO_NO_ACTIVE_SESSION] = "no session is open",
        [DRMAA_ERRNO_NO_MEMORY] = "out of memory",
        [DRMAA_ERRNO_INVALID_CONTACT_STRING] = "invalid contact string",
        [DRMAA_ERRNO_DEFAULT_CONTACT_STRING_ERROR] = "the default contact string cannot be used",
        [DRMAA_ERRNO_NO_DEFAULT_CONTACT_STRING_SELECTED] = "there is no default contact string",
        [DRMAA_ERRNO_DRMS_INIT_FAILED] = "the session could not be opened",
        [DRMAA_ERRNO_ALREADY_ACTIVE_SESSION] = "a session is already open",
        [DRMAA_ERRNO_DRMS_EXIT_ERROR] = "the session could not be closed",
        [DRMAA_ERRNO_INVALID_ATTRIBUTE_FORMAT] = "an attribute is not in its required form",
        [DRMAA_ERRNO_INVALID_ATTRIBUTE_VALUE] = "an attribute's value cannot be used",
        [DRMAA_ERRNO_CONFLICTING_ATTRIBUTE_VALUES] = "attributes contradict each other",
        [DRMAA_ERRNO_TRY_LATER] = "try again later",
        [DRMAA_ERRNO_DENIED_BY_DRM] = "Slurm refused the job",
        [DRMAA_ERRNO_INVALID_JOB] = "no such job",
        [DRMAA_ERRNO_RESUME_INCONSISTENT_STATE] = "the job is not suspended",
        [DRMAA_ERRNO_SUSPEND_INCONSISTENT_STATE] = "the job is not running",
        [DRMAA_ERRNO_HOLD_INCONSISTENT_STATE] = "the job is not queued",
        [DRMAA_ERRNO_RELEASE_INCONSISTENT_STATE] = "the job is not held by its user",
        [DRMAA_ERRNO_EXIT_TIMEOUT] = "the time ran out",
        [DRMAA_ERRNO_NO_RUSAGE] = "no resource usage is known",
        [DRMAA_ERRNO_NO_MORE_ELEMENTS] = "the list has no more elements",
    };
    if (drmaa_errno < 0 || drmaa_errno >= DRMAA_NO_ERRNO) return "unknown error code";
    return texts[drmaa_errno];
}

/* Templates */

int drmaa_allocate_job_template(drmaa_job_template_t **jt, DRMAA_DIAGNOSIS) {
    REQUIRE(jt);
    return call_python(OUTPUTS(.handle = jt), "(s)", "allocate_job_template");
}

int drmaa_delete_job_template(drmaa_job_template_t *jt, DRMAA_DIAGNOSIS) {
    return call_python(OUTPUTS(), "(sl)", "delete_job_template", (long)jt);
}

int drmaa_set_attribute(drmaa_job_template_t *jt, const char *name, const char *value, DRMAA_DIAGNOSIS) {
    REQUIRE(name);
    return call_python(OUTPUTS(), "(slyy)", "set_attribute", (long)jt, name, value);
}

int drmaa_get_attribute(drmaa_job_template_t *jt, const char *name, char *value, size_t value_len, DRMAA_DIAGNOSIS) {
    REQUIRE(name);
    REQUIRE(value);
    return call_python(OUTPUTS(.text = {value, value_len}), "(sly)", "get_attribute", (long)jt, name);
}

int drmaa_set_vector_attribute(drmaa_job_template_t *jt, const char *name, const char *value[], DRMAA_DIAGNOSIS) {
    REQUIRE(name);
    return call_python(OUTPUTS(), "(slyO&)", "set_vector_attribute", (long)jt, name, string_list, value);
}

int drmaa_get_vector_attribute(drmaa_job_template_t *jt, const char *name, drmaa_attr_values_t **values,
                               DRMAA_DIAGNOSIS) {
    REQUIRE(name);
    REQUIRE(values);
    return call_python(OUTPUTS(.handle = values), "(sly)", "get_vector_attribute", (long)jt, name);
}

int drmaa_get_attribute_names(drmaa_attr_names_t **values, DRMAA_DIAGNOSIS) {
    REQUIRE(values);
    return call_python(OUTPUTS(.handle = values), "(s)", "get_attribute_names");
}

int drmaa_get_vector_attribute_names(drmaa_attr_names_t **values, DRMAA_DIAGNOSIS) {
    REQUIRE(values);
    return call_python(OUTPUTS(.handle = values), "(s)", "get_vector_attribute_names");
}

/* Lists. DRMAA has three types of list, with three functions each, and all are lists of strings. */

static int list_next(void *list, char *value, size_t value_len) {
    struct outputs outputs = {.text = {value, value_len}};
    return call_python(outputs, "(slk)", "get_next", (long)list, SIZE_OF(value, value_len));
}

static int list_size(void *list, int *size) {
    if (!size) return DRMAA_ERRNO_INVALID_ARGUMENT;
    struct outputs outputs = {.number = size};
    return call_python(outputs, "(sl)", "get_num", (long)list);
}

static void list_release(void *list) {
    call_python(NO_OUTPUTS, "(sl)", "release", (long)list);
}

int drmaa_get_next_attr_name(drmaa_attr_names_t *values, char *value, size_t value_len) {
    return list_next(values, value, value_len);
}

int drmaa_get_num_attr_names(drmaa_attr_names_t *values, int *size) {
    return list_size(values, size);
}

void drmaa_release_attr_names(drmaa_attr_names_t *values) {
    list_release(values);
}

int drmaa_get_next_attr_value(drmaa_attr_values_t *values, char *value, size_t value_len) {
    return list_next(values, value, value_len);
}

int drmaa_get_num_attr_values(drmaa_attr_values_t *values, int *size) {
    return list_size(values, size);
}

void drmaa_release_attr_values(drmaa_attr_values_t *values) {
    list_release(values);
}

int drmaa_get_next_job_id(drmaa_job_ids_t *values, char *value, size_t value_len) {
    return list_next(values, value, value_len);
}

int drmaa_get_num_job_ids(drmaa_job_ids_t *values, int *size) {
    return list_size(values, size);
}

void drmaa_release_job_ids(drmaa_job_ids_t *values) {
    list_release(values);
}

/* Jobs */

int drmaa_run_job(char *job_id, size_t job_id_len, const drmaa_job_template_t *jt, DRMAA_DIAGNOSIS) {
    REQUIRE(job_id);
    share_environment();
    struct outputs outputs = OUTPUTS(.text = {job_id, job_id_len});
    return call_python(outputs, "(slk)", "run_job", (long)jt, SIZE_OF(job_id, job_id_len));
}

int drmaa_run_bulk_jobs(drmaa_job_ids_t **jobids, const drmaa_job_template_t *jt, int start, int end, int incr,
                        DRMAA_DIAGNOSIS) {
    REQUIRE(jobids);
    share_environment();
    return call_python(OUTPUTS(.handle = jobids), "(sliii)", "run_bulk_jobs", (long)jt, start, end, incr);
}

int drmaa_control(const char *jobid, int action, DRMAA_DIAGNOSIS) {
    REQUIRE(jobid);
    return call_python(OUTPUTS(), "(syi)", "control", jobid, action);
}

int drmaa_job_ps(const char *job_id, int *remote_ps, DRMAA_DIAGNOSIS) {
    REQUIRE(job_id);
    REQUIRE(remote_ps);
    return call_python(OUTPUTS(.number = remote_ps), "(sy)", "job_ps", job_id);
}

int drmaa_synchronize(const char *job_ids[], signed long timeout, int dispose, DRMAA_DIAGNOSIS) {
    REQUIRE(job_ids);
    return call_python(OUTPUTS(), "(sO&li)", "synchronize", string_list, job_ids, timeout, dispose);
}

int drmaa_wait(const char *job_id, char *job_id_out, size_t job_id_out_len, int *stat, signed long timeout,
               drmaa_attr_values_t **rusage, DRMAA_DIAGNOSIS) {
    REQUIRE(job_id);
    struct outputs outputs = OUTPUTS(.text = {job_id_out, job_id_out_len}, .number = stat, .handle = rusage);
    int wants_usage = rusage != NULL;
    return call_python(outputs, "(sylki)", "wait", job_id, timeout, SIZE_OF(job_id_out, job_id_out_len), wants_usage);
}

/* The status word */

int drmaa_wifexited(int *result, int stat, DRMAA_DIAGNOSIS) {
    REQUIRE(result);
    return call_python(OUTPUTS(.number = result), "(si)", "wifexited", stat);
}

int drmaa_wexitstatus(int *result, int stat, DRMAA_DIAGNOSIS) {
    REQUIRE(result);
    return call_python(OUTPUTS(.number = result), "(si)", "wexitstatus", stat);
}

int drmaa_wifsignaled(int *result, int stat, DRMAA_DIAGNOSIS) {
    REQUIRE(result);
    return call_python(OUTPUTS(.number = result), "(si)", "wifsignaled", stat);
}

int drmaa_wcoredump(int *result, int stat, DRMAA_DIAGNOSIS) {
    REQUIRE(result);
    return call_python(OUTPUTS(.number = result), "(si)", "wcoredump", stat);
}

int drmaa_wifaborted(int *result, int stat, DRMAA_DIAGNOSIS) {
    REQUIRE(result);
    return call_python(OUTPUTS(.number = result), "(si)", "wifaborted", stat);
}

int drmaa_wtermsig(char *signal, size_t signal_len, int stat, DRMAA_DIAGNOSIS) {
    REQUIRE(signal);
    return call_python(OUTPUTS(.text = {signal, signal_len}), "(si)", "wtermsig", stat);
}
