/* A C program that uses DRMAA, with and without care. It prints nothing unless a check fails. */

#include <drmaa.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static char diagnosis[DRMAA_ERROR_STRING_BUFFER];

static void check(int condition, int line) {
    if (condition) return;
    fprintf(stderr, "line %d: %s\n", line, diagnosis);
    exit(1);
}

#define DIAGNOSIS diagnosis, sizeof diagnosis
#define CHECK(condition) check((condition), __LINE__)
#define OK(call) CHECK((call) == DRMAA_ERRNO_SUCCESS)
#define REFUSED(call) CHECK((call) == DRMAA_ERRNO_INVALID_ARGUMENT)

/* Returns a template that runs a script in sh. */
static drmaa_job_template_t *shell(const char *script) {
    const char *args[] = {"-c", script, NULL};
    drmaa_job_template_t *jt;
    OK(drmaa_allocate_job_template(&jt, DIAGNOSIS));
    OK(drmaa_set_attribute(jt, DRMAA_REMOTE_COMMAND, "/bin/sh", DIAGNOSIS));
    OK(drmaa_set_vector_attribute(jt, DRMAA_V_ARGV, args, DIAGNOSIS));
    return jt;
}

/* Runs a script as a job and returns its exit code, or -1 if it did not exit. */
static int run(const char *script) {
    char id[DRMAA_JOBNAME_BUFFER];
    int stat, exited, code;
    drmaa_job_template_t *jt = shell(script);
    OK(drmaa_run_job(id, sizeof id, jt, DIAGNOSIS));
    OK(drmaa_delete_job_template(jt, NULL, 0));
    OK(drmaa_wait(id, NULL, 0, &stat, 60, NULL, DIAGNOSIS));
    OK(drmaa_wifexited(&exited, stat, NULL, 0));
    OK(drmaa_wexitstatus(&code, stat, NULL, 0));
    return exited ? code : -1;
}

static void *run_in_thread(void *unused) {
    CHECK(run("exit 7") == 7);
    return unused;
}

/* Short buffers, NULL pointers and stale handles are refused or cut safely. */
static void careless_calls(void) {
    char small[8];
    int state;
    drmaa_job_template_t *jt = shell("sleep 60");
    memset(small, '#', sizeof small);
    /* Text is cut between UTF-8 characters, and a call that succeeds leaves the diagnosis alone. */
    OK(drmaa_set_attribute(jt, DRMAA_JOB_NAME, "a\xe2\x82\xac\xe2\x82\xac", NULL, 0));
    OK(drmaa_get_attribute(jt, DRMAA_JOB_NAME, small, 7, NULL, 0));
    CHECK(!memcmp(small, "a\xe2\x82\xac\0###", 8));
    REFUSED(drmaa_set_attribute(jt, "\xc3\xa9\xc3\xa9", "x", small, 3));
    CHECK(!strcmp(small, "'"));
    OK(drmaa_set_attribute(jt, DRMAA_JOB_NAME, NULL, small, sizeof small));
    CHECK(!strcmp(small, "'"));
    OK(drmaa_set_attribute(jt, DRMAA_WCT_HLIMIT, "1:30", DIAGNOSIS));
    OK(drmaa_get_attribute(jt, DRMAA_WCT_HLIMIT, small, sizeof small, DIAGNOSIS));
    CHECK(!strcmp(small, "1:30"));
    /* A job whose id does not fit is cancelled and reaped. */
    REFUSED(drmaa_run_job(small, 1, jt, DIAGNOSIS));
    CHECK(drmaa_wait(DRMAA_JOB_IDS_SESSION_ANY, NULL, 0, NULL, 0, NULL, NULL, 0) == DRMAA_ERRNO_INVALID_JOB);

    REFUSED(drmaa_run_job(NULL, 0, jt, DIAGNOSIS));
    REFUSED(drmaa_run_job(small, sizeof small, NULL, DIAGNOSIS));
    REFUSED(drmaa_job_ps(NULL, &state, NULL, 0));
    REFUSED(drmaa_synchronize(NULL, 0, 0, NULL, 0));
    REFUSED(drmaa_control(DRMAA_JOB_IDS_SESSION_ALL, -1, DIAGNOSIS));
    OK(drmaa_delete_job_template(jt, DIAGNOSIS));
    REFUSED(drmaa_delete_job_template(jt, DIAGNOSIS));
    REFUSED(drmaa_get_attribute(jt, DRMAA_JOB_NAME, small, sizeof small, DIAGNOSIS));
    drmaa_release_job_ids(NULL);
    CHECK(drmaa_get_next_attr_value(NULL, small, sizeof small) == DRMAA_ERRNO_NO_MORE_ELEMENTS);
    CHECK(*drmaa_strerror(DRMAA_ERRNO_NO_MORE_ELEMENTS) && *drmaa_strerror(-1));
}

static void bulk(void) {
    char id[64], name[DRMAA_SIGNAL_BUFFER];
    const char *all[] = {DRMAA_JOB_IDS_SESSION_ALL, NULL};
    int stat, state;
    int narrow[2] = {0, -1}; /* the second shows whether more than an int is written */
    size_t wide = (size_t)-1;
    drmaa_job_ids_t *ids;
    drmaa_attr_values_t *usage;
    OK(drmaa_run_bulk_jobs(&ids, shell("kill -TERM $$"), 1, 5, 2, DIAGNOSIS));
    OK(drmaa_get_num_job_ids(ids, narrow));
    OK(drmaa_get_num_job_ids(ids, &wide));
    CHECK(narrow[0] == 3 && narrow[1] == -1 && wide == 3);
    OK(drmaa_synchronize(all, DRMAA_TIMEOUT_WAIT_FOREVER, 0, DIAGNOSIS));
    REFUSED(drmaa_get_next_job_id(ids, id, 2));
    while (drmaa_get_next_job_id(ids, id, sizeof id) == DRMAA_ERRNO_SUCCESS) {
        OK(drmaa_job_ps(id, &state, DIAGNOSIS));
        OK(drmaa_wait(id, NULL, 0, &stat, DRMAA_TIMEOUT_NO_WAIT, &usage, DIAGNOSIS));
        OK(drmaa_wtermsig(name, sizeof name, stat, DIAGNOSIS));
        OK(drmaa_get_next_attr_value(usage, id, sizeof id));
        CHECK(state == DRMAA_PS_FAILED && !strcmp(name, "SIGTERM") && !strcmp(id, "state=FAILED"));
        drmaa_release_attr_values(usage);
        wide--;
    }
    CHECK(wide == 0);
    drmaa_release_job_ids(ids);
    drmaa_release_job_ids(ids);
}

int main(int argc, char **argv) {
    pthread_t threads[8];
    int status;
    /* Starting Python leaves the program's signal handler and locale as they were. */
    signal(SIGINT, SIG_DFL);
    OK(drmaa_init(argc > 1 ? argv[1] : NULL, DIAGNOSIS));
    CHECK(signal(SIGINT, SIG_DFL) == SIG_DFL);
    CHECK(!strcmp(setlocale(LC_CTYPE, NULL), "C"));
    careless_calls();
    bulk();

    /* A variable that is set after drmaa_init reaches the job, even if it is not UTF-8. */
    setenv("SET_LATER", "caf\xc3\xa9 \xff", 1);
    CHECK(run("[ \"$SET_LATER\" = 'caf\xc3\xa9 \xff' ]") == 0);

    /* A fork while other threads are inside the library. */
    for (int i = 0; i < 8; i++) pthread_create(&threads[i], NULL, run_in_thread, NULL);
    pid_t child = fork();
    if (child == 0) exit(run("exit 5"));
    CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 5);
    for (int i = 0; i < 8; i++) pthread_join(threads[i], NULL);
    return 0; /* without drmaa_exit */
}
