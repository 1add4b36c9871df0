#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct error error_no_memory = {.number = ENOMEM, .message = "out of memory"};

/* One allocation holds the error and its message: before, the formatted text, then after. */
static struct error *compose(struct error model, const char *before, const char *separator,
                             const char *after, const char *format, va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        return &error_no_memory;
    size_t size = strlen(before) + strlen(separator) + strlen(text) + strlen(after) + 1;
    struct error *error = malloc(sizeof(*error) + size);
    if (error) {
        char *message = (char *)(error + 1);
        if (*before)
            snprintf(message, size, "%s%s%s", before, separator, text);
        else
            snprintf(message, size, "%s%s%s", text, separator, after);
        *error = model;
        error->message = message;
    }
    free(text);
    return error ? error : &error_no_memory;
}

#define COMPOSE(model, before, separator, after)                                                   \
    ({                                                                                             \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        struct error *composed = compose(model, before, separator, after, format, arguments);      \
        va_end(arguments);                                                                         \
        composed;                                                                                  \
    })

struct error *error_new(const char *format, ...)
{
    return COMPOSE((struct error){0}, "", "", "");
}

struct error *error_usage(const char *format, ...)
{
    return COMPOSE((struct error){.usage = true}, "", "", "");
}

struct error *error_system(int number, const char *format, ...)
{
    return COMPOSE((struct error){.number = number}, "", ": ", strerror(number));
}

struct error *error_wrap(struct error *cause, const char *format, ...)
{
    struct error *error = COMPOSE(*cause, "", ": ", cause->message);
    error_discard(cause);
    return error;
}

struct error *error_advise(struct error *cause, const char *format, ...)
{
    struct error *error = COMPOSE(*cause, cause->message, "; ", "");
    error_discard(cause);
    return error;
}

struct error *error_number(struct error *error, int number)
{
    if (error != &error_no_memory)
        error->number = number;
    return error;
}

bool error_discard(struct error *error)
{
    bool failed = error != NULL;
    if (error != &error_no_memory)
        free(error);
    return failed;
}

void error_clear(struct error **error)
{
    error_discard(*error);
    *error = NULL;
}
