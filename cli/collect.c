/* defprof collect: becomes defprof-collect, so that the process and its signals stay the same. */
#include <errno.h>

#include "base/path.h"
#include "base/scope.h"
#include "base/vector.h"
#include "cli/commands.h"

struct error *command_collect(char *const *arguments, int *status)
{
    SCOPED(buffer_deinit) struct buffer program = {0};
    SCOPED(vector_deinit) text_vector words = {0};
    *status = EXIT_COLLECTOR_FAILED;
    TRY(path_of_sibling(&program, "defprof-collect"));
    TRY(vector_push(&words, buffer_text(&program)));
    do
        TRY(vector_push(&words, *arguments));
    while (*arguments++);
    execv(words.items[0], (char *const *)words.items);
    return error_advise(error_system(errno, "cannot run %s", words.items[0]),
                        "it has to be installed beside defprof");
}
