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

/* The part of Python's C API that we call, as X(result, name, parameters). Each becomes a function pointer
 * of that name, which bind_functions fills in. A PyObject * is a void * here. */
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

enum { PY_FILE_INPUT = 257 }; /* Python's Py_file_input */

static char library_folder[PATH_MAX];
static char startup_error[1024]; /* why there is no Python; empty if there is one */
static int started_python;       /* whether this library started it, or the program already had one */
static void *bridge_call;        /* bridge.call, once it is loaded */

static int is_utf8_continuation(char byte) {
    return (byte & 0xC0) == 0x80;
}

/* Copies as much of the text as fits, without cutting a UTF-8 character in two. */
static void put_text(struct buffer buffer, const char *text) {
    if (!buffer.start || !buffer.size) return;
    size_t length = strnlen(text, buffer.size - 1);
    /* A character has at most three continuation bytes. With more, the text is not UTF-8. */
    for (int dropped = 0; dropped < 3; dropped++) {
        if (length == 0 || !is_utf8_continuation(text[length])) break;
        length--;
    }
    memcpy(buffer.start, text, length);
    buffer.start[length] = '\0';
}

/* Finding a Python. These functions return whether they succeeded. */

static int is_supported_version(void) {
    int major = 0;
    int minor = 0;
    sscanf(Py_GetVersion(), "%d.%d", &major, &minor);
    return major == 3 && minor >= 10;
}

/* Looks up PYTHON_FUNCTIONS in the Python that the process has loaded. */
static int bind_functions(void) {
    int found_all = 1;
#define BIND(result, name, parameters)            \
    *(void **)&name = dlsym(RTLD_DEFAULT, #name); \
    if (!name) found_all = 0;
    PYTHON_FUNCTIONS(BIND)
    if (found_all && is_supported_version()) return 1;
    snprintf(startup_error, sizeof startup_error,
             "libdrmaa.so needs Python 3.10 or later, and this program has an older one");
    return 0;
}

/* Runs locate.py in the interpreter `python`, and loads the shared library that it names. */
static int load_libpython_of(const char *python) {
    if (access(python, X_OK) != 0) return 0;
    int pipe_ends[2];
    if (pipe2(pipe_ends, O_CLOEXEC) != 0) return 0;
    int read_end = pipe_ends[0];
    int write_end = pipe_ends[1];

    char script[PATH_MAX + 16];
    snprintf(script, sizeof script, "%s/locate.py", library_folder);
    char *argv[] = {(char *)python, "-I", script, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, write_end, STDOUT_FILENO);
    pid_t child;
    int spawn_error = posix_spawn(&child, python, &actions, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(write_end);

    char libpython[PATH_MAX] = "";
    if (!spawn_error) {
        while (read(read_end, libpython, sizeof libpython - 1) < 0 && errno == EINTR) continue;
        while (waitpid(child, NULL, 0) < 0 && errno == EINTR) continue;
    }
    close(read_end);
    if (!libpython[0]) return 0;
    return dlopen(libpython, RTLD_NOW | RTLD_GLOBAL) != NULL;
}

/* Returns the last component of our folder that starts with "python3", as in lib/python3.12/site-packages,
 * with the rest of the path after it. Without such a component it returns plain "python3". */
static const char *interpreter_name(void) {
    const char *name = "python3";
    const char *match = strstr(library_folder, "/python3");
    while (match) {
        name = match + 1;
        match = strstr(name, "/python3");
    }
    return name;
}

/* Loads a Python's shared library, and puts the path of its interpreter in `python`. Unless one is chosen,
 * it is the nearest bin/python3.X above this library, which belongs to the environment that we were installed in. */
static int find_python(char *python, size_t size) {
    const char *chosen = getenv("PYDRMAA_SLURM_PYTHON");
    if (!chosen || !chosen[0]) chosen = EDITABLE_PYTHON;
    if (chosen[0]) {
        snprintf(python, size, "%s", chosen);
        return load_libpython_of(python);
    }
    const char *name = interpreter_name();
    int name_length = (int)strcspn(name, "/");
    char parent[PATH_MAX];
    strcpy(parent, library_folder);
    for (char *slash = strrchr(parent, '/'); slash; slash = strrchr(parent, '/')) {
        *slash = '\0';
        snprintf(python, size, "%s/bin/%.*s", parent, name_length, name);
        if (load_libpython_of(python)) return 1;
    }
    return 0;
}

/* Running a Python of our own.
 *
 * When the C program forks, we must do for Python what os.fork does. When Python itself forks, it has done
 * that already, and we know the case because the thread holds the GIL. */

static __thread int forking_from_c;
static __thread int gil_state_before_fork;

static void before_fork(void) {
    forking_from_c = !PyGILState_Check();
    if (!forking_from_c) return;
    gil_state_before_fork = PyGILState_Ensure();
    PyOS_BeforeFork();
}

static void after_fork_in_parent(void) {
    if (!forking_from_c) return;
    PyOS_AfterFork_Parent();
    PyGILState_Release(gil_state_before_fork);
}

static void after_fork_in_child(void) {
    if (!forking_from_c) return;
    PyOS_AfterFork_Child();
    PyEval_SaveThread(); /* releases the GIL but keeps the thread's state, which is the only one left */
}

/* Runs Python's exit handlers. Nobody finalizes a Python that we started, so they would not run otherwise. */
static void at_exit(void) {
    int gil_state = PyGILState_Ensure();
    PyRun_SimpleStringFlags("import atexit; atexit._run_exitfuncs()", NULL);
    PyGILState_Release(gil_state);
}

/* Sets one of Python's global configuration variables, if this version still has it. */
static void set_flag(const char *name) {
    int *flag = dlsym(RTLD_DEFAULT, name);
    if (flag) *flag = 1;
}

/* Tells Python which interpreter it stands in for, from which it finds its environment's packages. */
static void set_program_name(const char *python) {
    wchar_t *(*decode)(const char *, size_t *) = dlsym(RTLD_DEFAULT, "Py_DecodeLocale");
    void (*set_name)(const wchar_t *) = dlsym(RTLD_DEFAULT, "Py_SetProgramName");
    if (decode && set_name) set_name(decode(python, NULL));
}

/* Starts Python, and gives the program back the locale and the SIGINT handler that this changes. */
static void start_python(const char *python) {
    char *saved_locale = strdup(setlocale(LC_CTYPE, NULL));
    struct sigaction saved_sigint;
    sigaction(SIGINT, NULL, &saved_sigint);

    set_flag("Py_IgnoreEnvironmentFlag");
    set_flag("Py_UTF8Mode");
    set_program_name(python);
    Py_InitializeEx(0);
    PyRun_SimpleStringFlags("import signal, threading", NULL); /* the first import of signal claims SIGINT */

    sigaction(SIGINT, &saved_sigint, NULL);
    if (saved_locale) setlocale(LC_CTYPE, saved_locale);
    free(saved_locale);

    PyEval_SaveThread(); /* releases the GIL, which each call takes for itself */
    started_python = 1;
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    atexit(at_exit);
}

/* Makes a Python ready to be called, or sets startup_error. Runs once, at the first call. */
static void prepare_python(void) {
    int (*is_initialized)(void) = dlsym(RTLD_DEFAULT, "Py_IsInitialized");
    if (is_initialized && is_initialized()) {
        bind_functions();
        return;
    }
    char python[2 * PATH_MAX];
    if (!find_python(python, sizeof python)) {
        snprintf(startup_error, sizeof startup_error,
                 "libdrmaa.so found no Python 3.10 or later with a shared libpython (Debian: libpython3-dev;"
                 " pyenv: --enable-shared). Set PYDRMAA_SLURM_PYTHON to the path of one that has it");
        return;
    }
    if (bind_functions()) start_python(python);
}

/* Sets library_folder. It runs at load time, because a relative path stops making sense at the first chdir. */
__attribute__((constructor)) static void find_library_folder(void) {
    Dl_info library;
    if (!dladdr(library_folder, &library)) return; /* any address inside this library would do */
    if (!realpath(library.dli_fname, library_folder)) return;
    char *last_slash = strrchr(library_folder, '/');
    *last_slash = '\0';
}

/* Calling Python. The static functions here need the GIL. */

/* Runs boot.py and returns the function that it gives, or NULL with a Python exception set. */
static void *load_bridge(void) {
    static const char source[] =
        "import os\n"
        "__file__ = os.fsdecode(folder) + '/boot.py'\n"
        "with open(__file__, 'rb') as file:\n"
        "    exec(compile(file.read(), __file__, 'exec'))\n"
        "call = boot(os.fsdecode(packages))\n";
    void *globals =
        Py_BuildValue("{s:s,s:y,s:y}", "__name__", "libdrmaa", "folder", library_folder, "packages", EDITABLE_PACKAGES);
    if (!globals) return NULL;
    void *call = NULL;
    void *result = PyRun_StringFlags(source, PY_FILE_INPUT, globals, globals, NULL);
    if (result) call = PyMapping_GetItemString(globals, "call");
    Py_DecRef(result);
    Py_DecRef(globals);
    return call;
}

struct exception {
    void *type;
    void *value;
    void *traceback;
};

static int raise_again(void *saved) {
    struct exception *exception = saved;
    PyErr_Restore(exception->type, exception->value, exception->traceback);
    free(exception);
    return -1;
}

/* Clears the current exception, and has the Python that called us raise it as soon as it runs again.
 * bridge.call lets only the likes of KeyboardInterrupt get this far. A C program has no use for them. */
static void hand_exception_to_caller(void) {
    struct exception *exception = NULL;
    if (!started_python) exception = calloc(1, sizeof *exception);
    if (!exception) {
        PyErr_Clear();
        return;
    }
    PyErr_Fetch(&exception->type, &exception->value, &exception->traceback);
    int is_pending = exception->type && Py_AddPendingCall(raise_again, exception) == 0;
    if (!is_pending) free(exception);
}

/* Copies what bridge.call returned to the outputs, and returns its code. `result` is NULL after an exception.
 * Even the copying needs the GIL, because the stock package shares one diagnosis buffer between threads. */
static int put_result(struct outputs outputs, void *result) {
    int code;
    const char *text;
    int number;
    long handle;
    if (!result || !PyArg_ParseTuple(result, "iyil", &code, &text, &number, &handle)) {
        hand_exception_to_caller();
        put_text(outputs.diagnosis, "the call was interrupted");
        return DRMAA_ERRNO_DRM_COMMUNICATION_FAILURE;
    }
    if (code != DRMAA_ERRNO_SUCCESS) {
        put_text(outputs.diagnosis, text);
        return code;
    }
    put_text(outputs.text, text);
    if (outputs.number) *outputs.number = number;
    if (outputs.handle) memcpy(outputs.handle, &handle, sizeof(void *));
    return code;
}

int call_python(struct outputs outputs, const char *format, ...) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_python);
    if (startup_error[0]) {
        put_text(outputs.diagnosis, startup_error);
        return DRMAA_ERRNO_DRMS_INIT_FAILED;
    }
    if (!Py_IsInitialized()) {
        put_text(outputs.diagnosis, "Python has shut down");
        return DRMAA_ERRNO_NO_ACTIVE_SESSION;
    }

    int gil_state = PyGILState_Ensure();
    if (!bridge_call) bridge_call = load_bridge();
    void *arguments = NULL;
    if (bridge_call) {
        va_list values;
        va_start(values, format);
        arguments = Py_VaBuildValue(format, values);
        va_end(values);
    }
    void *result = NULL;
    if (arguments) result = PyObject_CallObject(bridge_call, arguments);
    int code = put_result(outputs, result);
    Py_DecRef(result);
    Py_DecRef(arguments);
    PyGILState_Release(gil_state);
    return code;
}

void *string_list(void *strings) {
    const char **items = strings;
    if (!items) return Py_BuildValue(""); /* None */
    ssize_t count = 0;
    while (items[count]) count++;
    void *list = PyList_New(count);
    if (!list) return NULL;
    for (ssize_t index = 0; index < count; index++) {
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
    if (!started_python) return;
    struct outputs no_outputs = {0};
    call_python(no_outputs, "(sO&)", "set_environment", string_list, environ);
}
