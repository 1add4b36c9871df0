#include "report/blocking_call.h"

#include "base/text.h"

static const struct profile_frame *frame_of(const struct profile *profile, uint32_t node)
{
    return &profile->frames.items[profile->nodes.items[node].frame];
}

static bool is_in_c_library(const struct profile *profile, uint32_t node)
{
    static const char *const prefixes[] = {"libc.so",  "libc-2.",  "libpthread", "librt.so",
                                           "librt-2.", "ld-musl-", "[vdso]"};
    const char *name =
        profile_text(profile, profile->modules.items[frame_of(profile, node)->module].name);
    for (size_t index = 0; index < COUNT_OF(prefixes); index++)
        if (text_starts_with(name, prefixes[index]))
            return true;
    return false;
}

uint32_t blocking_call_split(const struct profile *profile, uint32_t *node)
{
    uint32_t caller = *node, called = NO_INDEX;
    for (; caller >= NODE_ROOTS && is_in_c_library(profile, caller);
         caller = profile->nodes.items[caller].parent)
        called = caller;
    /* The program made the system call itself, or blocked in a page fault. */
    if (called == NO_INDEX)
        return 0;
    if (caller >= NODE_ROOTS)
        *node = caller;
    else
        called = *node;
    const struct place *place = &profile->places.items[frame_of(profile, called)->place];
    while (place->caller != NO_INDEX)
        place = &profile->places.items[place->caller];
    return place->function;
}
