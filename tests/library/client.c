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

static char why[DRMAA_ERROR_STRING_BUFFER];

#define WHY why, sizeof why
#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, why), exit(1)))
#define OK(call) CHECK((call) == DRMAA_ERRNO_SUCCESS)
#define REFUSED(call) CHECK((call) == DRMAA_ERRNO_INVALID_ARGUMENT)

static drmaa_job_template_t *shell(const char *script) {
    const char *args[] = {"-c", script, NULL};
    drmaa_job_template_t *jt;
    OK(drmaa_allocate_job_template(&jt, WHY));
    OK(drmaa_set_attribute(jt, DRMAA_REMOTE_COMMAND, "/bin/sh", WHY));
    OK(drmaa_set_vector_attribute(jt, DRMAA_V_ARGV, args, WHY));
    return jt;
}

static int run(const char *script) {
    char id[DRMAA_JOBNAME_BUFFER];
    int stat, exited, code;
    drmaa_job_template_t *jt = shell(script);
    OK(drmaa_run_job(id, sizeof id, jt, WHY));
    OK(drmaa_delete_job_template(jt, NULL, 0));
    OK(drmaa_wait(id, NULL, 0, &stat, 60, NULL, WHY));
    OK(drmaa_wifexited(&exited, stat, NULL, 0));
    OK(drmaa_wexitstatus(&code, stat, NULL, 0));
    return exited ? code : -1;
}

static void *run_in_thread(void *unused) {
    CHECK(run("exit 7") == 7);
    return unused;
}

static void careless_calls(void) {
    char small[8];
    int state;
    drmaa_job_template_t *jt = shell("sleep 60");
    memset(small, '#', sizeof small);
    OK(drmaa_set_attribute(jt, DRMAA_JOB_NAME, "a\xe2\x82\xac\xe2\x82\xac", NULL, 0));
    OK(drmaa_get_attribute(jt, DRMAA_JOB_NAME, small, 7, NULL, 0));
    CHECK(!memcmp(small, "a\xe2\x82\xac\0###", 8));
    REFUSED(drmaa_set_attribute(jt, "\xc3\xa9\xc3\xa9", "x", small, 3));
    CHECK(!strcmp(small, "'"));
    OK(drmaa_set_attribute(jt, DRMAA_JOB_NAME, NULL, small, sizeof small));
    CHECK(!strcmp(small, "'"));
    OK(drmaa_set_attribute(jt, DRMAA_WCT_HLIMIT, "1:30", WHY));
    OK(drmaa_get_attribute(jt, DRMAA_WCT_HLIMIT, small, sizeof small, WHY));
    CHECK(!strcmp(small, "1:30"));
    REFUSED(drmaa_run_job(small, 1, jt, WHY));
    CHECK(drmaa_wait(DRMAA_JOB_IDS_SESSION_ANY, NULL, 0, NULL, 0, NULL, NULL, 0) == DRMAA_ERRNO_INVALID_JOB);

    REFUSED(drmaa_run_job(NULL, 0, jt, WHY));
    REFUSED(drmaa_run_job(small, sizeof small, NULL, WHY));
    REFUSED(drmaa_job_ps(NULL, &state, NULL, 0));
    REFUSED(drmaa_synchronize(NULL, 0, 0, NULL, 0));
    REFUSED(drmaa_control(DRMAA_JOB_IDS_SESSION_ALL, -1, WHY));
    OK(drmaa_delete_job_template(jt, WHY));
    REFUSED(drmaa_delete_job_template(jt, WHY));
    REFUSED(drmaa_get_attribute(jt, DRMAA_JOB_NAME, small, sizeof small, WHY));
    drmaa_release_job_ids(NULL);
    CHECK(drmaa_get_next_attr_value(NULL, small, sizeof small) == DRMAA_ERRNO_NO_MORE_ELEMENTS);
    CHECK(*drmaa_strerror(DRMAA_ERRNO_NO_MORE_ELEMENTS) && *drmaa_strerror(-1));
}

static void bulk(void) {
    char id[64], name[DRMAA_SIGNAL_BUFFER];
    const char *all[] = {DRMAA_JOB_IDS_SESSION_ALL, NULL};
    int narrow[2] = {0, -1}, stat, state;
    size_t wide = (size_t)-1;
    drmaa_job_ids_t *ids;
    drmaa_attr_values_t *usage;
    OK(drmaa_run_bulk_jobs(&ids, shell("kill -TERM $$"), 1, 5, 2, WHY));
    OK(drmaa_get_num_job_ids(ids, narrow));
    OK(drmaa_get_num_job_ids(ids, &wide));
    CHECK(narrow[0] == 3 && narrow[1] == -1 && wide == 3);
    OK(drmaa_synchronize(all, DRMAA_TIMEOUT_WAIT_FOREVER, 0, WHY));
    REFUSED(drmaa_get_next_job_id(ids, id, 2));
    while (drmaa_get_next_job_id(ids, id, sizeof id) == DRMAA_ERRNO_SUCCESS) {
        OK(drmaa_job_ps(id, &state, WHY));
        OK(drmaa_wait(id, NULL, 0, &stat, DRMAA_TIMEOUT_NO_WAIT, &usage, WHY));
        OK(drmaa_wtermsig(name, sizeof name, stat, WHY));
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
    signal(SIGINT, SIG_DFL);
    OK(drmaa_init(argc > 1 ? argv[1] : NULL, WHY));
    CHECK(signal(SIGINT, SIG_DFL) == SIG_DFL);
    CHECK(!strcmp(setlocale(LC_CTYPE, NULL), "C"));
    careless_calls();
    bulk();

    setenv("SET_LATER", "caf\xc3\xa9 \xff", 1);
    CHECK(run("[ \"$SET_LATER\" = 'caf\xc3\xa9 \xff' ]") == 0);

    for (int i = 0; i < 8; i++) pthread_create(&threads[i], NULL, run_in_thread, NULL);
    pid_t child = fork();
    if (child == 0) exit(run("exit 5"));
    CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 5);
    for (int i = 0; i < 8; i++) pthread_join(threads[i], NULL);
    return 0; /* without drmaa_exit */
}
