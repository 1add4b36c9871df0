/* Does what each line of its input says, and answers with its pid when that is done. */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

#define WORKER(name)                                                                               \
    static FRAME void *name(void *unused)                                                          \
    {                                                                                              \
        BURN(0.2);                                                                                 \
        return unused;                                                                             \
    }

WORKER(first)
WORKER(second)
WORKER(third)
WORKER(in_new_thread)
WORKER(in_new_child)
WORKER(in_old_thread)
WORKER(in_old_child)

static sem_t wanted, done;

static FRAME void *stand_by(void *unused)
{
    while (sem_wait(&wanted) == 0) {
        in_old_thread(NULL);
        sem_post(&done);
    }
    return unused;
}

static void *churn(void *unused)
{
    pthread_t next;
    pthread_detach(pthread_self());
    BURN(0.002);
    pthread_create(&next, NULL, churn, NULL);
    return unused;
}

static void run_thread(void *(*function)(void *), int waits)
{
    pthread_t thread;
    pthread_create(&thread, NULL, function, NULL);
    if (waits)
        pthread_join(thread, NULL);
}

/* The child works once the descriptor that this returns is closed. */
static int fork_child(void *(*function)(void *))
{
    int ends[2];
    char byte;
    if (pipe(ends) != 0 || fork() != 0)
        return ends[1];
    close(ends[1]);
    _exit(read(ends[0], &byte, 1) != 0 || function(NULL));
}

int main(void)
{
    int old_child = -1;
    sem_init(&wanted, 0, 0);
    sem_init(&done, 0, 0);
    for (char line[32]; scanf("%31s", line) == 1;) {
        if (strcmp(line, "first") == 0) {
            first(NULL);
        } else if (strcmp(line, "second") == 0) {
            second(NULL);
        } else if (strcmp(line, "third") == 0) {
            third(NULL);
        } else if (strcmp(line, "prepare") == 0) {
            old_child = fork_child(in_old_child);
            run_thread(stand_by, 0);
        } else if (strcmp(line, "churn") == 0) {
            run_thread(churn, 0);
        } else if (strcmp(line, "everywhere") == 0) {
            run_thread(in_new_thread, 1);
            sem_post(&wanted);
            sem_wait(&done);
            close(old_child);
            close(fork_child(in_new_child));
            while (wait(NULL) > 0)
                continue;
        }
        printf("%d\n", getpid());
        fflush(stdout);
    }
    return 42;
}
