/* The 36 DRMAA functions. Each hands its arguments to the function of the same name in bridge.py. */

#define DRMAA_LIBRARY_SOURCE
#include "drmaa.h"

#include "interpreter.h"

#define TO(...) ((struct outputs){.diagnosis = {error_diagnosis, error_diag_len}, __VA_ARGS__})
#define NOWHERE ((struct outputs){0})
#define ROOM(buffer, size) ((unsigned long)((buffer) ? (size) : 0))
#define REQUIRE(pointer) \
    if (!(pointer)) return call_python(TO(), "(ss)", "refuse_null", #pointer)

/* Session and information */

int drmaa_init(const char *contact, DRMAA_DIAGNOSIS) {
    share_environment();
    return call_python(TO(), "(sy)", "init", contact);
}

int drmaa_exit(DRMAA_DIAGNOSIS) { return call_python(TO(), "(s)", "exit"); }

#define INFORMATION(function, attribute)                                              \
    int function(char *text, size_t size, DRMAA_DIAGNOSIS) {                          \
        REQUIRE(text);                                                                \
        return call_python(TO(.text = {text, size}), "(ss)", "information", attribute); \
    }
INFORMATION(drmaa_get_contact, "contact")
INFORMATION(drmaa_get_DRM_system, "drmsInfo")
INFORMATION(drmaa_get_DRMAA_implementation, "drmaaImplementation")

int drmaa_version(unsigned int *major, unsigned int *minor, DRMAA_DIAGNOSIS) {
    REQUIRE(major);
    REQUIRE(minor);
    *major = 1;
    *minor = 0;
    return DRMAA_ERRNO_SUCCESS;
}

const char *drmaa_strerror(int drmaa_errno) {
    static const char *const texts[DRMAA_NO_ERRNO] = {
        "success",
        "internal error",
        "Slurm could not be reached",
        "permission denied",
        "invalid argument",
        "no session is open",
        "out of memory",
        "invalid contact string",
        "the default contact string cannot be used",
        "there is no default contact string",
        "the session could not be opened",
        "a session is already open",
        "the session could not be closed",
        "an attribute is not in its required form",
        "an attribute's value cannot be used",
        "attributes contradict each other",
        "try again later",
        "Slurm refused the job",
        "no such job",
        "the job is not suspended",
        "the job is not running",
        "the job is not queued",
        "the job is not held by its user",
        "the time ran out",
        "no resource usage is known",
        "the list has no more elements",
    };
    return drmaa_errno >= 0 && drmaa_errno < DRMAA_NO_ERRNO ? texts[drmaa_errno] : "unknown error code";
}

/* Templates */

int drmaa_allocate_job_template(drmaa_job_template_t **jt, DRMAA_DIAGNOSIS) {
    REQUIRE(jt);
    return call_python(TO(.handle = jt), "(s)", "allocate_job_template");
}

int drmaa_delete_job_template(drmaa_job_template_t *jt, DRMAA_DIAGNOSIS) {
    return call_python(TO(), "(sl)", "delete_job_template", (long)jt);
}

int drmaa_set_attribute(drmaa_job_template_t *jt, const char *name, const char *value, DRMAA_DIAGNOSIS) {
    REQUIRE(name);
    return call_python(TO(), "(slyy)", "set_attribute", (long)jt, name, value);
}

int drmaa_get_attribute(drmaa_job_template_t *jt, const char *name, char *value, size_t value_len, DRMAA_DIAGNOSIS) {
    REQUIRE(name);
    REQUIRE(value);
    return call_python(TO(.text = {value, value_len}), "(sly)", "get_attribute", (long)jt, name);
}

int drmaa_set_vector_attribute(drmaa_job_template_t *jt, const char *name, const char *value[], DRMAA_DIAGNOSIS) {
    REQUIRE(name);
    return call_python(TO(), "(slyO&)", "set_vector_attribute", (long)jt, name, string_list, value);
}

int drmaa_get_vector_attribute(drmaa_job_template_t *jt, const char *name, drmaa_attr_values_t **values,
                               DRMAA_DIAGNOSIS) {
    REQUIRE(name);
    REQUIRE(values);
    return call_python(TO(.handle = values), "(sly)", "get_vector_attribute", (long)jt, name);
}

int drmaa_get_attribute_names(drmaa_attr_names_t **values, DRMAA_DIAGNOSIS) {
    REQUIRE(values);
    return call_python(TO(.handle = values), "(s)", "get_attribute_names");
}

int drmaa_get_vector_attribute_names(drmaa_attr_names_t **values, DRMAA_DIAGNOSIS) {
    REQUIRE(values);
    return call_python(TO(.handle = values), "(s)", "get_vector_attribute_names");
}

/* Lists */

#define LIST(type, item, items)                                                                   \
    int drmaa_get_next_##item(type *values, char *value, size_t value_len) {                      \
        struct outputs outputs = {.text = {value, value_len}};                                    \
        return call_python(outputs, "(slk)", "get_next", (long)values, ROOM(value, value_len));   \
    }                                                                                             \
    int drmaa_get_num_##items(type *values, int *size) {                                          \
        if (!size) return DRMAA_ERRNO_INVALID_ARGUMENT;                                           \
        return call_python((struct outputs){.number = size}, "(sl)", "get_num", (long)values);    \
    }                                                                                             \
    void drmaa_release_##items(type *values) { call_python(NOWHERE, "(sl)", "release", (long)values); }
LIST(drmaa_attr_names_t, attr_name, attr_names)
LIST(drmaa_attr_values_t, attr_value, attr_values)
LIST(drmaa_job_ids_t, job_id, job_ids)

/* Jobs */

int drmaa_run_job(char *job_id, size_t job_id_len, const drmaa_job_template_t *jt, DRMAA_DIAGNOSIS) {
    REQUIRE(job_id);
    share_environment();
    return call_python(TO(.text = {job_id, job_id_len}), "(slk)", "run_job", (long)jt, ROOM(job_id, job_id_len));
}

int drmaa_run_bulk_jobs(drmaa_job_ids_t **jobids, const drmaa_job_template_t *jt, int start, int end, int incr,
                        DRMAA_DIAGNOSIS) {
    REQUIRE(jobids);
    share_environment();
    return call_python(TO(.handle = jobids), "(sliii)", "run_bulk_jobs", (long)jt, start, end, incr);
}

int drmaa_control(const char *jobid, int action, DRMAA_DIAGNOSIS) {
    REQUIRE(jobid);
    return call_python(TO(), "(syi)", "control", jobid, action);
}

int drmaa_job_ps(const char *job_id, int *remote_ps, DRMAA_DIAGNOSIS) {
    REQUIRE(job_id);
    REQUIRE(remote_ps);
    return call_python(TO(.number = remote_ps), "(sy)", "job_ps", job_id);
}

int drmaa_synchronize(const char *job_ids[], signed long timeout, int dispose, DRMAA_DIAGNOSIS) {
    REQUIRE(job_ids);
    return call_python(TO(), "(sO&li)", "synchronize", string_list, job_ids, timeout, dispose);
}

int drmaa_wait(const char *job_id, char *job_id_out, size_t job_id_out_len, int *stat, signed long timeout,
               drmaa_attr_values_t **rusage, DRMAA_DIAGNOSIS) {
    REQUIRE(job_id);
    return call_python(TO(.text = {job_id_out, job_id_out_len}, .number = stat, .handle = rusage), "(sylki)", "wait",
                       job_id, timeout, ROOM(job_id_out, job_id_out_len), rusage != NULL);
}

/* The status word */

#define STATUS(function)                                                     \
    int drmaa_##function(int *result, int stat, DRMAA_DIAGNOSIS) {           \
        REQUIRE(result);                                                     \
        return call_python(TO(.number = result), "(si)", #function, stat);   \
    }
STATUS(wifexited)
STATUS(wexitstatus)
STATUS(wifsignaled)
STATUS(wcoredump)
STATUS(wifaborted)

int drmaa_wtermsig(char *signal, size_t signal_len, int stat, DRMAA_DIAGNOSIS) {
    REQUIRE(signal);
    return call_python(TO(.text = {signal, signal_len}), "(si)", "wtermsig", stat);
}
