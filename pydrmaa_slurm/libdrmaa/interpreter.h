/* Calls from C into bridge.py. */

#include <stddef.h>

#pragma GCC visibility push(hidden)

struct buffer {
    char *start;
    size_t size;
};

/* Where a call's results go. Any of them may be left out. */
struct outputs {
    struct buffer text;      /* for the result's text on success */
    struct buffer diagnosis; /* for the message on failure */
    int *number;
    void *handle; /* the address of a pointer */
};

/* Calls a function of bridge.py, copies its results to `outputs` and returns its DRMAA code.
 * `format` is Py_BuildValue's, for a tuple that starts with the function's name. */
int call_python(struct outputs outputs, const char *format, ...);

/* For the format "O&": a list of bytes from a NULL-terminated array, or None from NULL. */
void *string_list(void *strings);

/* Lets a Python that we started see what the program has done to its environment since. */
void share_environment(void);

#pragma GCC visibility pop
