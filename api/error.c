#include "api/error.h"

#include "base/scope.h"
#include "base/text.h"

/* No errno value is negative, so no failure of a system call can be taken for it. */
enum {
    NEEDS_FINALIZING = -1
};

struct error *error_needs_finalizing(const char *path, struct error *reason)
{
    SCOPED(buffer_deinit) struct buffer word = {0};
    text_append_shell_word(&word, path);
    struct error *error = error_advise(error_wrap(reason, "cannot read %s", path),
                                       "run: defprof finalize -r %s", buffer_text(&word));
    return error_number(error, NEEDS_FINALIZING);
}

enum defprof_error_code defprof_error_get_code(const struct defprof_error *error)
{
    const struct error *inner = (const struct error *)error;
    if (!inner)
        return DEFPROF_ERROR_NONE;
    if (inner->number == NEEDS_FINALIZING)
        return DEFPROF_ERROR_NEEDS_FINALIZING;
    return inner->usage ? DEFPROF_ERROR_USAGE : DEFPROF_ERROR_FAILED;
}

const char *defprof_error_get_message(const struct defprof_error *error)
{
    return error ? ((const struct error *)error)->message : "no error";
}

void defprof_error_free(struct defprof_error *error)
{
    error_discard((struct error *)error);
}
