/* Touches 12,000 new pages in `many` and 4,000 in `few`, and sleeps 100 times. With an argument, in
 * a child. */
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

#define TOUCHER(name, count)                                                                       \
    static FRAME void name(void)                                                                   \
    {                                                                                              \
        size_t page = (size_t)getpagesize(), size = (count)*page;                                  \
        volatile char *memory = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);  \
        madvise((void *)memory, size, MADV_NOHUGEPAGE);                                            \
        for (size_t offset = 0; offset < size; offset += page)                                     \
            memory[offset] = 1;                                                                    \
    }

TOUCHER(many, 12000)
TOUCHER(few, 4000)

int main(int count, char **arguments __attribute__((unused)))
{
    if (count > 1 && fork() != 0)
        return wait(NULL) < 0;
    printf("%d\n", getpid());
    if (count > 1)
        usleep(700000);
    many();
    few();
    for (int nap = 0; nap < 100; nap++)
        usleep(1000);
    BURN(count > 1 ? 0.05 : 0);
    if (count > 1)
        usleep(700000);
    return 0;
}
