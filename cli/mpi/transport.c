#include "cli/mpi/transport.h"

#include <mpi.h>
#include <signal.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/message.h"
#include "base/numbers.h"
#include "base/scope.h"

/* A message goes in pieces of this size, and ends with a shorter one. */
#define PIECE_SIZE MIB
#define SHORTEST_NAP (20 * MICROSECOND)
#define LONGEST_NAP (2 * MILLISECOND)

/*
 * The only memory that MPI sees. A network card may pin it, and pinned pages do not survive the
 * copy-on-write of a fork, so it is kept out of the symbolizer's processes.
 */
static uint8_t *piece;

/* MPI_Wait would spin, and take a CPU from the processes that are being waited for. */
static void nap_until_complete(MPI_Request request)
{
    uint64_t start = clock_now();
    for (int is_complete = 0;;) {
        MPI_Request_get_status(request, &is_complete, MPI_STATUS_IGNORE);
        if (is_complete)
            return;
        uint64_t nap = MIN((clock_now() - start) / 16, LONGEST_NAP);
        if (nap >= SHORTEST_NAP)
            clock_sleep(nap);
    }
}

static struct error *send_message(const struct transport *transport __attribute__((unused)),
                                  size_t to, struct bytes message)
{
    for (size_t offset = 0; offset <= message.size; offset += PIECE_SIZE) {
        struct bytes part = bytes_slice(message, offset, PIECE_SIZE);
        MPI_Request request;
        if (part.size)
            memcpy(piece, part.data, part.size);
        MPI_Isend(piece, (int)part.size, MPI_BYTE, (int)to, 0, MPI_COMM_WORLD, &request);
        nap_until_complete(request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    return NULL;
}

static struct error *receive_message(const struct transport *transport __attribute__((unused)),
                                     size_t from, struct buffer *message)
{
    message->size = 0;
    for (int size = PIECE_SIZE; size == PIECE_SIZE;) {
        MPI_Request request;
        MPI_Status status;
        MPI_Irecv(piece, PIECE_SIZE, MPI_BYTE, (int)from, 0, MPI_COMM_WORLD, &request);
        nap_until_complete(request);
        MPI_Wait(&request, &status);
        MPI_Get_count(&status, MPI_BYTE, &size);
        buffer_append(message, bytes_at(piece, (size_t)size));
    }
    return buffer_status(message);
}

/* MPI's handlers would print a backtrace for a symbolizer's crash, which the finalizer survives. */
static void start_keeping_signals(int *count, char ***arguments)
{
    static const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    struct sigaction actions[COUNT_OF(signals)];
    for (size_t index = 0; index < COUNT_OF(signals); index++)
        sigaction(signals[index], NULL, &actions[index]);
    int provided;
    MPI_Init_thread(count, arguments, MPI_THREAD_FUNNELED, &provided);
    for (size_t index = 0; index < COUNT_OF(signals); index++)
        sigaction(signals[index], &actions[index], NULL);
}

void mpi_start(struct transport *transport, int *count, char ***arguments)
{
    setenv("OMPI_MCA_mpi_warn_on_fork", "0", false);
    start_keeping_signals(count, arguments);
    int process, processes;
    MPI_Comm_rank(MPI_COMM_WORLD, &process);
    MPI_Comm_size(MPI_COMM_WORLD, &processes);
    *transport =
        (struct transport){(size_t)process, (size_t)processes, send_message, receive_message};
    piece = mmap(NULL, PIECE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (piece == MAP_FAILED) {
        message_error(&error_no_memory);
        mpi_abort(EXIT_FAILURE);
    }
    madvise(piece, PIECE_SIZE, MADV_DONTFORK);
}

size_t mpi_local_processes(void)
{
    MPI_Comm host;
    int processes;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_size(host, &processes);
    MPI_Comm_free(&host);
    return (size_t)processes;
}

void mpi_finish(void)
{
    MPI_Finalize();
}

void mpi_abort(int status)
{
    /* A launcher may drop what it has not yet forwarded, which would be the reason. */
    clock_sleep(200 * MILLISECOND);
    MPI_Abort(MPI_COMM_WORLD, status);
    _exit(status);
}
