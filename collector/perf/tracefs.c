#include "collector/perf/tracefs.h"

#include <errno.h>
#include <glob.h>

#include "base/file.h"
#include "base/numbers.h"
#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"

#define USUAL_PLACE "/sys/kernel/tracing"
#define LARGEST_DESCRIPTION (64 * KIB)

struct error *tracefs_find(const char **directory)
{
    static const char *const places[] = {USUAL_PLACE "/events", "/sys/kernel/debug/tracing/events"};
    for (size_t index = 0; index < COUNT_OF(places); index++)
        if (access(*directory = places[index], R_OK | X_OK) == 0)
            return NULL;
    if (access(places[0], R_OK | X_OK) != 0 && errno == ENOENT)
        return error_new(
            "tracefs is not mounted; that takes root, and 'mount -t tracefs nodev " USUAL_PLACE
            "'");
    return error_new("this user may not read " USUAL_PLACE "; that takes root, or "
                     "'mount -o remount,mode=755 " USUAL_PLACE
                     "' and kernel.perf_event_paranoid -1");
}

static struct error *suggest(const char *directory, const char *typed, const char *name)
{
    SCOPED(buffer_deinit) struct buffer pattern = {0};
    SCOPED(globfree) glob_t all = {0};
    struct suggestion suggestion = {name};
    glob(buffer_format(&pattern, "%s/*/*", directory), GLOB_ONLYDIR | GLOB_NOSORT, NULL, &all);
    for (size_t index = 0; index < all.gl_pathc; index++)
        suggestion_offer(&suggestion, path_base(all.gl_pathv[index]));
    if (suggestion.nearest)
        return error_usage("this kernel has no tracepoint '%s'; did you mean '%s'?", typed,
                           suggestion.nearest);
    return error_usage("this kernel has no tracepoint '%s'; they are listed under %s", typed,
                       directory);
}

struct error *tracefs_describe(const char *directory, const char *typed,
                               struct tracepoint *tracepoint)
{
    SCOPED(buffer_deinit) struct buffer text = {0};
    SCOPED(globfree) glob_t found = {0};
    int system = (int)strcspn(typed, ":/");
    const char *name = typed[system] ? typed + system + 1 : typed;
    buffer_format(&text, "%s/%.*s/%s/format", directory, typed[system] ? system : 1,
                  typed[system] ? typed : "*", name);
    if (strpbrk(typed, "*?[") || glob(buffer_text(&text), 0, NULL, &found) != 0)
        return suggest(directory, typed, name);
    if (found.gl_pathc > 1)
        return error_usage("several systems have a tracepoint '%s'; give it as SYSTEM:%s", name,
                           name);
    TRY(file_read(found.gl_pathv[0], LARGEST_DESCRIPTION, &text));
    const char *id = strstr(buffer_text(&text), "\nID: ");
    if (!id)
        return error_new("%s does not give the tracepoint's id", found.gl_pathv[0]);
    tracepoint->id = strtoull(id + strlen("\nID: "), NULL, 10);
    buffer_terminated(&tracepoint->definition, name);
    buffer_append(&tracepoint->definition, buffer_bytes(&text));
    return buffer_status(&tracepoint->definition);
}
