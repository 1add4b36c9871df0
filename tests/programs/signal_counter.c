/* Prints a line for each SIGUSR1 or SIGINT that it gets, until its input ends. */
#include <errno.h>
#include <signal.h>
#include <unistd.h>

static void say(int signal)
{
    if (write(STDOUT_FILENO, signal == SIGINT ? "INT\n" : "USR\n", 4) != 4)
        _exit(1);
}

int main(void)
{
    struct sigaction action = {.sa_handler = say, .sa_flags = SA_RESTART};
    sigaction(SIGUSR1, &action, NULL);
    sigaction(SIGINT, &action, NULL);
    if (write(STDOUT_FILENO, "ready\n", 6) != 6)
        return 1;
    for (char letter; read(STDIN_FILENO, &letter, 1) > 0;)
        continue;
    return 42;
}
