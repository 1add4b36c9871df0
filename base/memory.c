#include "base/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/numbers.h"

#define HUGE_PAGE (2 * MIB)
/* MADV_POPULATE_WRITE, from Linux 5.14. Older kernels refuse it, which only costs time. */
#define POPULATE_WRITE 23

static void advise(void *start, size_t size, int advice)
{
    size_t skew = (uintptr_t)start % (size_t)getpagesize();
    madvise((char *)start - skew, size + skew, advice);
}

void memory_prefer_huge_pages(void *start, size_t size)
{
    if (size >= 2 * HUGE_PAGE)
        advise(start, size, MADV_HUGEPAGE);
}

void memory_populate(void *start, size_t size)
{
    /* In pieces, because each call holds a lock that the other threads' mmap calls wait for. */
    for (size_t done = 0; done < size; done += HUGE_PAGE)
        advise((char *)start + done, MIN(size - done, HUGE_PAGE), POPULATE_WRITE);
}
