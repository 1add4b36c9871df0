/*
 * Shares the sampling signal with the program, which goes on seeing its own action and its own
 * masks. Blocking all signals at once does not block ours; blocking it by name stops the timer.
 */
#include <errno.h>
#include <pthread.h>

#include "collector/runtime/runtime.h"

DECLARE_NEXT(sigaction)
DECLARE_NEXT(signal)
DECLARE_NEXT(sysv_signal)
DECLARE_NEXT(sigprocmask)
DECLARE_NEXT(pthread_sigmask)

static bool is_installed;
static struct sigaction programs_action;

static bool program_has_handler(void)
{
    return programs_action.sa_handler != SIG_DFL && programs_action.sa_handler != SIG_IGN;
}

static void pass_on(int number, siginfo_t *details, ucontext_t *context)
{
    struct sigaction action = programs_action;
    if (action.sa_flags & SA_RESETHAND)
        programs_action.sa_handler = SIG_DFL;
    for (int other = 1; other < NSIG; other++)
        if (sigismember(&context->uc_sigmask, other) == 1 ||
            (other == number && !(action.sa_flags & SA_NODEFER)))
            sigaddset(&action.sa_mask, other);
    signals_set_mask(&action.sa_mask);
    if (action.sa_flags & SA_SIGINFO)
        action.sa_sigaction(number, details, context);
    else
        action.sa_handler(number);
}

static void handle(int number, siginfo_t *details, void *context)
{
    int saved = errno;
    bool is_ours = sampling_take(details, context);
    errno = saved;
    if (!is_ours && program_has_handler())
        pass_on(number, details, context);
}

static void install(void)
{
    bool restarts = !program_has_handler() || (programs_action.sa_flags & SA_RESTART);
    struct sigaction ours = {.sa_sigaction = handle,
                             .sa_flags = SA_SIGINFO | SA_ONSTACK | (restarts ? SA_RESTART : 0)};
    sigfillset(&ours.sa_mask);
    next_sigaction()(SAMPLE_SIGNAL, &ours, NULL);
}

void signals_start(void)
{
    next_sigaction()(SAMPLE_SIGNAL, NULL, &programs_action);
    install();
    is_installed = true;
}

/* Nobody names SIGSTKFLT, which the kernel never sends. */
static bool is_wholesale(const sigset_t *set)
{
    return sigismember(set, SIGSTKFLT) == 1;
}

static bool names_our_signal(const sigset_t *set)
{
    return sigismember(set, SAMPLE_SIGNAL) == 1 && !is_wholesale(set);
}

/* A program that handles the signal itself relies on every mask. */
static sigset_t spare_our_signal(const sigset_t *set)
{
    sigset_t spared = *set;
    if (is_wholesale(set) && !program_has_handler())
        sigdelset(&spared, SAMPLE_SIGNAL);
    return spared;
}

static void show_as_blocked(sigset_t *set)
{
    if (is_wholesale(set) && !program_has_handler())
        sigaddset(set, SAMPLE_SIGNAL);
}

bool signals_open_thread(void)
{
    sigset_t mask = signals_block_all(), spared = spare_our_signal(&mask);
    signals_set_mask(&spared);
    return !names_our_signal(&mask);
}

static int change_mask(__typeof__(sigprocmask) *next, int how, const sigset_t *set,
                       sigset_t *before)
{
    if (!is_installed)
        return next(how, set, before);
    sigset_t wanted = {0};
    bool blocks = set && how != SIG_UNBLOCK && names_our_signal(set);
    bool unblocks =
        set && !blocks &&
        (how == SIG_SETMASK || (how == SIG_UNBLOCK && sigismember(set, SAMPLE_SIGNAL) == 1));
    if (set)
        wanted = how == SIG_UNBLOCK ? *set : spare_our_signal(set);
    if (blocks)
        sampling_set_running(false);
    int outcome = next(how, set ? &wanted : NULL, before);
    if (unblocks)
        sampling_set_running(true);
    if (outcome == 0 && before)
        show_as_blocked(before);
    return outcome;
}

EXPORTED int sigprocmask(int how, const sigset_t *set, sigset_t *before)
{
    return change_mask(next_sigprocmask(), how, set, before);
}

EXPORTED int pthread_sigmask(int how, const sigset_t *set, sigset_t *before)
{
    return change_mask(next_pthread_sigmask(), how, set, before);
}

static void exchange_action(const struct sigaction *action, struct sigaction *before)
{
    sigset_t mask = signals_block_all();
    struct sigaction old = programs_action;
    /* A child of vfork would change its parent's. */
    if (action && session.pid == getpid()) {
        programs_action = *action;
        install();
    }
    if (before)
        *before = old;
    signals_set_mask(&mask);
}

EXPORTED int sigaction(int number, const struct sigaction *action, struct sigaction *before)
{
    if (!is_installed)
        return next_sigaction()(number, action, before);
    if (number == SAMPLE_SIGNAL) {
        exchange_action(action, before);
        return 0;
    }
    /* Otherwise a handler's time would be charged to the code that it interrupted. */
    struct sigaction wanted = {0};
    if (action) {
        wanted = *action;
        wanted.sa_mask = spare_our_signal(&action->sa_mask);
    }
    int outcome = next_sigaction()(number, action ? &wanted : NULL, before);
    if (outcome == 0 && before)
        show_as_blocked(&before->sa_mask);
    return outcome;
}

static sighandler_t set_handler(__typeof__(signal) *next, int number, sighandler_t handler,
                                int flags)
{
    if (!is_installed || number != SAMPLE_SIGNAL)
        return next(number, handler);
    struct sigaction before;
    exchange_action(&(struct sigaction){.sa_handler = handler, .sa_flags = flags}, &before);
    return before.sa_handler;
}

EXPORTED sighandler_t signal(int number, sighandler_t handler)
{
    return set_handler(next_signal(), number, handler, SA_RESTART);
}

/* What `signal` becomes in a program that is compiled as strict ISO C. */
EXPORTED sighandler_t strict_signal(int number, sighandler_t handler) __asm__("__sysv_signal");
sighandler_t strict_signal(int number, sighandler_t handler)
{
    return set_handler(next_sysv_signal(), number, handler, SA_RESETHAND | SA_NODEFER);
}
