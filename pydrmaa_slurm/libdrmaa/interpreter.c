/* Use the Python that is already in the process, or start one.
 *
 * Python's functions are looked up at run time, so one build needs no Python headers and serves
 * every version, whether its interpreter is linked statically or not. */

#define _GNU_SOURCE
#include "interpreter.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "drmaa.h"

#ifndef EDITABLE_PYTHON /* an editable install lies outside its environment */
#define EDITABLE_PYTHON ""
#define EDITABLE_PACKAGES ""
#endif

#define PYTHON_FUNCTIONS(X)                                                 \
    X(int, Py_IsInitialized, (void))                                        \
    X(const char *, Py_GetVersion, (void))                                  \
    X(void, Py_InitializeEx, (int))                                         \
    X(void *, PyEval_SaveThread, (void))                                    \
    X(int, PyGILState_Ensure, (void))                                       \
    X(void, PyGILState_Release, (int))                                      \
    X(int, PyGILState_Check, (void))                                        \
    X(void, PyOS_BeforeFork, (void))                                        \
    X(void, PyOS_AfterFork_Parent, (void))                                  \
    X(void, PyOS_AfterFork_Child, (void))                                   \
    X(void *, Py_BuildValue, (const char *, ...))                           \
    X(void *, Py_VaBuildValue, (const char *, va_list))                     \
    X(int, PyArg_ParseTuple, (void *, const char *, ...))                   \
    X(void *, PyObject_CallObject, (void *, void *))                        \
    X(void *, PyList_New, (ssize_t))                                        \
    X(int, PyList_SetItem, (void *, ssize_t, void *))                       \
    X(void *, PyMapping_GetItemString, (void *, const char *))              \
    X(void *, PyRun_StringFlags, (const char *, int, void *, void *, void *)) \
    X(int, PyRun_SimpleStringFlags, (const char *, void *))                 \
    X(void, PyErr_Fetch, (void **, void **, void **))                       \
    X(void, PyErr_Restore, (void *, void *, void *))                        \
    X(void, PyErr_Clear, (void))                                            \
    X(int, Py_AddPendingCall, (int (*)(void *), void *))                    \
    X(void, Py_DecRef, (void *))

#define DECLARE(result, name, parameters) static result(*name) parameters;
PYTHON_FUNCTIONS(DECLARE)

enum { PY_FILE_INPUT = 257 };

static char folder[PATH_MAX];  /* of this library */
static char failure[1024];     /* why there is no Python; empty if there is one */
static int started_here;
static void *bridge_call;

static void put_text(struct buffer buffer, const char *text) {
    if (!buffer.start || !buffer.size) return;
    size_t length = strnlen(text, buffer.size - 1);
    for (int back = 0; back < 3 && length && (text[length] & 0xC0) == 0x80; back++) length--;
    memcpy(buffer.start, text, length);
    buffer.start[length] = '\0';
}

/* Finding a Python */

static int bind_functions(void) {
    int complete = 1, major = 0, minor = 0;
#define BIND(result, name, parameters) complete &= (*(void **)&name = dlsym(RTLD_DEFAULT, #name)) != NULL;
    PYTHON_FUNCTIONS(BIND)
    if (complete && sscanf(Py_GetVersion(), "%d.%d", &major, &minor) == 2 && major == 3 && minor >= 10) return 1;
    snprintf(failure, sizeof failure, "libdrmaa.so needs Python 3.10 or later, and this program has an older one");
    return 0;
}

/* Asks an interpreter for its shared library, and loads that. */
static int load_library_of(const char *python) {
    char script[PATH_MAX + 16], answer[PATH_MAX] = "";
    char *argv[] = {(char *)python, "-I", script, NULL};
    posix_spawn_file_actions_t actions;
    int ends[2];
    pid_t child;
    if (access(python, X_OK) || pipe2(ends, O_CLOEXEC)) return 0;
    snprintf(script, sizeof script, "%s/locate.py", folder);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    int spawned = posix_spawn(&child, python, &actions, NULL, argv, environ) == 0;
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (spawned) {
        while (read(ends[0], answer, sizeof answer - 1) < 0 && errno == EINTR) continue;
        while (waitpid(child, NULL, 0) < 0 && errno == EINTR) continue;
    }
    close(ends[0]);
    return answer[0] && dlopen(answer, RTLD_NOW | RTLD_GLOBAL);
}

/* The nearest bin/python3.X above this library belongs to the environment that it was installed in. */
static int find_python(char *python, size_t size) {
    const char *chosen = getenv("PYDRMAA_SLURM_PYTHON"), *named = NULL;
    char above[PATH_MAX];
    snprintf(python, size, "%s", chosen && *chosen ? chosen : EDITABLE_PYTHON);
    if (*python) return load_library_of(python);
    for (const char *each = folder; (each = strstr(each, "/python3")); each++) named = each + 1;
    if (!named) named = "python3";
    strcpy(above, folder);
    for (char *slash; (slash = strrchr(above, '/'));) {
        *slash = '\0';
        snprintf(python, size, "%s/bin/%.*s", above, (int)strcspn(named, "/"), named);
        if (load_library_of(python)) return 1;
    }
    return 0;
}

/* Running a Python of our own. Python prepares for its own forks, during which it holds its lock. */

static __thread int forking_from_c, lock_before_fork;

static void before_fork(void) {
    if (!(forking_from_c = !PyGILState_Check())) return;
    lock_before_fork = PyGILState_Ensure();
    PyOS_BeforeFork();
}

static void after_fork_in_parent(void) {
    if (!forking_from_c) return;
    PyOS_AfterFork_Parent();
    PyGILState_Release(lock_before_fork);
}

static void after_fork_in_child(void) {
    if (!forking_from_c) return;
    PyOS_AfterFork_Child();
    PyEval_SaveThread(); /* keeps the thread's state: it is the only one left */
}

static void at_exit(void) {
    int lock = PyGILState_Ensure();
    PyRun_SimpleStringFlags("import atexit; atexit._run_exitfuncs()", NULL);
    PyGILState_Release(lock);
}

static void set_flag(const char *name) {
    int *flag = dlsym(RTLD_DEFAULT, name);
    if (flag) *flag = 1;
}

/* The program keeps its locale and its signal handlers. */
static void start_python(const char *python) {
    wchar_t *(*decode)(const char *, size_t *) = dlsym(RTLD_DEFAULT, "Py_DecodeLocale");
    void (*set_program)(const wchar_t *) = dlsym(RTLD_DEFAULT, "Py_SetProgramName");
    char *locale = strdup(setlocale(LC_CTYPE, NULL));
    struct sigaction interrupt;
    set_flag("Py_IgnoreEnvironmentFlag");
    set_flag("Py_UTF8Mode");
    if (decode && set_program) set_program(decode(python, NULL));
    sigaction(SIGINT, NULL, &interrupt);
    Py_InitializeEx(0);
    PyRun_SimpleStringFlags("import signal, threading", NULL); /* the first import claims SIGINT */
    sigaction(SIGINT, &interrupt, NULL);
    if (locale) setlocale(LC_CTYPE, locale);
    free(locale);
    PyEval_SaveThread();
    started_here = 1;
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    atexit(at_exit);
}

static void prepare(void) {
    int (*is_running)(void) = dlsym(RTLD_DEFAULT, "Py_IsInitialized");
    char python[2 * PATH_MAX];
    if (is_running && is_running())
        bind_functions();
    else if (!find_python(python, sizeof python))
        snprintf(failure, sizeof failure,
                 "libdrmaa.so found no Python 3.10 or later with a shared libpython (Debian: libpython3-dev;"
                 " pyenv: --enable-shared). Set PYDRMAA_SLURM_PYTHON to the path of one that has it");
    else if (bind_functions())
        start_python(python);
}

/* At load time, because a relative path stops making sense at the first chdir. */
__attribute__((constructor)) static void find_folder(void) {
    Dl_info self;
    if (dladdr(folder, &self) && realpath(self.dli_fname, folder)) *strrchr(folder, '/') = '\0';
}

/* Calling it */

static void *load_bridge(void) {
    static const char source[] =
        "import os\n"
        "__file__ = os.fsdecode(folder) + '/boot.py'\n"
        "with open(__file__, 'rb') as file: exec(compile(file.read(), __file__, 'exec'))\n"
        "call = boot(os.fsdecode(packages))\n";
    void *names = Py_BuildValue("{sssysy}", "__name__", "libdrmaa", "folder", folder, "packages", EDITABLE_PACKAGES);
    void *done = names ? PyRun_StringFlags(source, PY_FILE_INPUT, names, names, NULL) : NULL;
    void *call = done ? PyMapping_GetItemString(names, "call") : NULL;
    Py_DecRef(done);
    Py_DecRef(names);
    return call;
}

static int raise_again(void *saved) {
    void **exception = saved;
    PyErr_Restore(exception[0], exception[1], exception[2]);
    free(saved);
    return -1;
}

/* Only the likes of KeyboardInterrupt get this far. They belong to the calling Python, which
 * raises them as soon as it runs again. */
static void hand_exception_to_caller(void) {
    void **exception = started_here ? NULL : calloc(3, sizeof *exception);
    if (!exception) {
        PyErr_Clear();
        return;
    }
    PyErr_Fetch(&exception[0], &exception[1], &exception[2]);
    if (!exception[0] || Py_AddPendingCall(raise_again, exception)) free(exception);
}

int call_python(struct outputs outputs, const char *format, ...) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare);
    if (*failure || !Py_IsInitialized()) {
        put_text(outputs.diagnosis, *failure ? failure : "Python has shut down");
        return *failure ? DRMAA_ERRNO_DRMS_INIT_FAILED : DRMAA_ERRNO_NO_ACTIVE_SESSION;
    }
    int lock = PyGILState_Ensure(), code, number;
    const char *text;
    long handle;
    va_list values;
    if (!bridge_call) bridge_call = load_bridge();
    va_start(values, format);
    void *arguments = bridge_call ? Py_VaBuildValue(format, values) : NULL;
    va_end(values);
    void *result = arguments ? PyObject_CallObject(bridge_call, arguments) : NULL;
    if (!result || !PyArg_ParseTuple(result, "iyil", &code, &text, &number, &handle)) {
        hand_exception_to_caller();
        code = DRMAA_ERRNO_DRM_COMMUNICATION_FAILURE;
        text = "the call was interrupted";
    }
    /* While we hold Python's lock: the drmaa package shares one diagnosis buffer between threads. */
    put_text(code ? outputs.diagnosis : outputs.text, text);
    if (!code && outputs.number) *outputs.number = number;
    if (!code && outputs.handle) memcpy(outputs.handle, &handle, sizeof(void *));
    Py_DecRef(result);
    Py_DecRef(arguments);
    PyGILState_Release(lock);
    return code;
}

void *string_list(void *strings) {
    const char **items = strings;
    ssize_t count = 0;
    if (!items) return Py_BuildValue("");
    while (items[count]) count++;
    void *list = PyList_New(count);
    for (ssize_t index = 0; list && index < count; index++) {
        void *item = Py_BuildValue("y", items[index]);
        if (!item) {
            Py_DecRef(list);
            return NULL;
        }
        PyList_SetItem(list, index, item);
    }
    return list;
}

void share_environment(void) {
    if (started_here) call_python((struct outputs){0}, "(sO&)", "set_environment", string_list, environ);
}
