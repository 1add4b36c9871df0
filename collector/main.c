/* defprof-collect */
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include "base/message.h"
#include "base/path.h"
#include "base/scope.h"
#include "collector/launcher.h"

/* Keeps our own files off descriptors 0 to 2. The target still finds those closed. */
static void fill_closed_standard_descriptors(void)
{
    int descriptor;
    do
        descriptor = open("/dev/null", O_RDWR | O_CLOEXEC);
    while (descriptor >= 0 && descriptor <= STDERR_FILENO);
    close_descriptor(&descriptor);
}

/* The finalizer is another program, so that the collector needs none of its libraries. */
static struct error *finalize(const struct settings *settings, const char *result_path)
{
    SCOPED(buffer_deinit) struct buffer program = {0};
    SCOPED(vector_deinit) text_vector words = {0};
    TRY(path_of_sibling(&program, "defprof"));
    const char *fixed[] = {buffer_text(&program), "finalize", "-r", result_path, "-q"};
    for (size_t index = 0; index < COUNT_OF(fixed) - !settings->quiet; index++)
        TRY(vector_push(&words, fixed[index]));
    vector_each (directory, &settings->search_directories) {
        TRY(vector_push(&words, "-search-dir"));
        TRY(vector_push(&words, *directory));
    }
    TRY(vector_push(&words, NULL));

    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    pid_t pid;
    int failure =
        posix_spawn(&pid, fixed[0], NULL, &attributes, (char *const *)words.items, environ);
    posix_spawnattr_destroy(&attributes);
    if (failure)
        return error_advise(error_system(failure, "cannot run %s", fixed[0]),
                            "the result is whole, so run 'defprof finalize' on it later");
    sigset_t all;
    sigfillset(&all);
    while (waitpid(pid, NULL, WNOHANG) == 0) {
        int number = sigwaitinfo(&all, NULL);
        if (number == SIGTERM || number == SIGINT || number == SIGHUP)
            kill(pid, number);
    }
    return NULL;
}

/* Gives a wait status. */
static struct error *collect(char *const *arguments, int *wait_status)
{
    SCOPED(settings_deinit) struct settings settings = {0};
    SCOPED(new_result_deinit) struct new_result result = {.descriptor = -1};
    TRY(settings_parse(&settings, arguments));
    if (!settings.command)
        return NULL;
    struct inherited_signals inherited;
    signals_take_over(&inherited);
    fill_closed_standard_descriptors();
    TRY(new_result_init(&result, settings.result_name));

    struct launch_outcome outcome = launcher_run(&settings, &result, &inherited);
    *wait_status = outcome.wait_status;
    if (!outcome.started)
        new_result_abandon(&result);
    if (outcome.recorded && settings_finalize_at_once(&settings))
        message_error(finalize(&settings, buffer_text(&result.path)));
    return NULL;
}

int main(int count, char **arguments)
{
    int wait_status = 0;
    struct error *error = collect(arguments + (count > 0), &wait_status);
    if (!error)
        return target_imitate(wait_status);
    message_error(error);
    return EXIT_COLLECTOR_FAILED;
}
