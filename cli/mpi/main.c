/* defprof-mpi */
#include <locale.h>
#include <signal.h>
#include <stdio.h>

#include "base/host.h"
#include "base/message.h"
#include "base/scope.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/finalize.h"
#include "cli/mpi/transport.h"

#define COMMAND "defprof-mpi finalize"

static struct error *parse(struct finalizing *finalizing, char *const *arguments, bool *is_answered)
{
    const char *word = *arguments ? *arguments + strspn(*arguments, "-") : "";
    if (text_equal(word, "help") || text_equal(word, "h") || text_equal(word, "version"))
        return finalize_parse(finalizing, COMMAND,
                              (char *[]){*word == 'h' ? "-help" : "-version", NULL}, is_answered);
    if (!text_equal(word, "finalize"))
        return error_usage("defprof-mpi only finalizes, as in 'mpirun -n 16 " COMMAND
                           " -r DIR'; defprof has the other commands");
    return finalize_parse(finalizing, COMMAND, arguments + 1, is_answered);
}

/* The others cannot learn of a failure while they wait for a message, so it ends them all. */
static void abort_on(struct error *error, const struct team *team)
{
    if (!error)
        return;
    if (team_processes(team) > 1)
        error = error_advise(
            error_wrap(error, "process %zu, on %s", team_process(team), host_name()),
            "any earlier store is intact, and names that were finished will be reused");
    message_error(error);
    if (team_processes(team) > 1)
        mpi_abort(EXIT_FAILED);
    mpi_finish();
    exit(EXIT_FAILED);
}

/* Gives every process the leader's word. */
static bool agree(const struct team *team, bool word)
{
    SCOPED(buffer_deinit) struct buffer message = {0};
    buffer_byte(&message, word);
    abort_on(team_broadcast(team, &message), team);
    return message.data[0];
}

/* Processes that their launcher did not bind to CPUs of their own share those of the host. */
static size_t default_jobs(size_t local_processes)
{
    size_t share = (size_t)MAX(sysconf(_SC_NPROCESSORS_ONLN), 1) / local_processes;
    return MIN(host_default_jobs(), MAX(share, 1));
}

/* The leader tries the command line first, so that a mistake in it is reported once. */
static struct error *run(const struct transport *transport, char *const *arguments, int *status)
{
    const struct team team = {.transport = transport};
    SCOPED(finalizing_deinit) struct finalizing finalizing;
    finalizing_init(&finalizing);
    size_t jobs = default_jobs(mpi_local_processes());
    bool is_answered = false;
    struct error *error = team_leads(&team) ? parse(&finalizing, arguments, &is_answered) : NULL;
    if (team_leads(&team) && !error && !is_answered)
        error = result_open(&finalizing.result, finalizing.result_name);
    if (!agree(&team, !error && !is_answered))
        return error;
    if (!team_leads(&team)) {
        abort_on(parse(&finalizing, arguments, &is_answered), &team);
        message_set_quiet(true);
    }
    finalizing.options.jobs = finalizing.options.jobs ?: jobs;
    finalizing.options.transport = transport;
    abort_on(
        finalize(&finalizing.result, &finalizing.options, FINALIZE_FOR_ITSELF, &finalizing.profile),
        &team);
    /* Nobody enters MPI_Finalize while the leader may yet abort. */
    agree(&team, true);
    return team_leads(&team) ? finalize_conclude(&finalizing, status) : NULL;
}

int main(int count, char **arguments)
{
    struct transport transport;
    mpi_start(&transport, &count, &arguments);
    setlocale(LC_CTYPE, "");
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    int status = EXIT_DONE;
    struct error *error = run(&transport, arguments + (count > 0), &status);
    status = exit_status_after(error, status);
    message_error(error);
    fflush(stdout);
    mpi_finish();
    return status;
}
