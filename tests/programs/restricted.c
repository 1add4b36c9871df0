/*
 * restricted cluster|no-perf=ERRNO COMMAND...: runs a command as if its file system had no locks,
 * hard links or writable maps, or as if a container forbade perf events.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define SKIP_UNLESS(test, value, count) BPF_JUMP(BPF_JMP | (test) | BPF_K, value, 0, count)
#define FAIL(number) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (number))
#define FAIL_IF(value, number) SKIP_UNLESS(BPF_JEQ, value, 1), FAIL(number)
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

static struct sock_filter cluster[] = {
    LOAD(nr),
    FAIL_IF(SYS_flock, ENOSYS),
    FAIL_IF(SYS_linkat, EPERM),
    SKIP_UNLESS(BPF_JEQ, SYS_fcntl, 10),
    LOAD(args[1]),
    FAIL_IF(F_SETLK, ENOLCK),
    FAIL_IF(F_SETLKW, ENOLCK),
    FAIL_IF(F_OFD_SETLK, ENOLCK),
    FAIL_IF(F_OFD_SETLKW, ENOLCK),
    ALLOW,
    SKIP_UNLESS(BPF_JEQ, SYS_mmap, 5),
    LOAD(args[2]),
    SKIP_UNLESS(BPF_JSET, PROT_WRITE, 3),
    LOAD(args[3]),
    SKIP_UNLESS(BPF_JSET, MAP_SHARED, 1),
    FAIL(ENODEV),
    ALLOW,
};

int main(int count, char **arguments)
{
    const char *cause = count > 1 ? strchr(arguments[1], '=') : NULL;
    struct sock_filter no_perf[] = {
        LOAD(nr), FAIL_IF(SYS_perf_event_open, cause ? strtoul(cause + 1, NULL, 10) : 0), ALLOW};
    struct sock_fprog program = {sizeof(cluster) / sizeof(*cluster), cluster};
    if (cause)
        program = (struct sock_fprog){sizeof(no_perf) / sizeof(*no_perf), no_perf};
    if (count > 2 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0)
        execvp(arguments[2], arguments + 2);
    return 99;
}
