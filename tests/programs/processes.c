/* Ways to spend time in threads and processes. The argument picks one; each prints its pids. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

#define WORKER(name, seconds)                                                                      \
    static FRAME void *name(void *unused)                                                          \
    {                                                                                              \
        printf(#name " %d %d\n", getpid(), gettid());                                              \
        fflush(stdout);                                                                            \
        BURN(seconds);                                                                             \
        return unused;                                                                             \
    }

WORKER(in_parent, 0.1)
WORKER(in_child, 0.2)
WORKER(after_exec, 0.15)
WORKER(in_daemon, 0.3)
WORKER(in_thread, 0.1)

static void run_threads(void)
{
    pthread_t threads[4];
    for (int index = 0; index < 4; index++) {
        char name[16];
        snprintf(name, sizeof(name), "worker-%d", index);
        pthread_create(&threads[index], NULL, in_thread, NULL);
        pthread_setname_np(threads[index], name);
    }
    for (int index = 0; index < 4; index++)
        pthread_join(threads[index], NULL);
}

static void *exec_again(void *program)
{
    execl(program, program, "after-exec", NULL);
    return NULL;
}

static void run_daemon(void)
{
    if (fork() != 0)
        return;
    setsid();
    if (fork() == 0) {
        usleep(300000);
        in_daemon(NULL);
    }
    _exit(0);
}

static void move_between_cpus(void)
{
    for (int cpu = 0; cpu < 2; cpu++) {
        cpu_set_t only;
        CPU_ZERO(&only);
        CPU_SET(cpu, &only);
        sched_setaffinity(0, sizeof(only), &only);
        in_thread(NULL);
    }
}

static void live_in_system_calls(void)
{
    static char block[1 << 20];
    int source = open("/dev/urandom", O_RDONLY);
    while (thread_seconds() < 0.4 && read(source, block, sizeof(block)) > 0)
        continue;
}

int main(int count, char **arguments)
{
    const char *mode = count > 1 ? arguments[1] : "";
    pthread_t thread;
    if (strcmp(mode, "after-exec") == 0)
        return after_exec(NULL) != NULL;
    if (strcmp(mode, "system") == 0) {
        live_in_system_calls();
        return 0;
    }
    in_parent(NULL);
    if (strcmp(mode, "threads") == 0) {
        run_threads();
    } else if (strcmp(mode, "exec") == 0) {
        exec_again(arguments[0]);
    } else if (strcmp(mode, "thread-exec") == 0) {
        pthread_create(&thread, NULL, exec_again, arguments[0]);
        pause();
    } else if (strcmp(mode, "daemon") == 0) {
        run_daemon();
    } else if (strcmp(mode, "affinity") == 0) {
        move_between_cpus();
    } else if (fork() == 0) {
        in_child(NULL);
    }
    wait(NULL);
    return 0;
}
