#include "base/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>

#include "base/file.h"
#include "base/host.h"
#include "base/scope.h"
#include "base/text.h"

/* A draft is named PREFIX<host>+<pid>+<number>. */
#define PREFIX ".defprof-draft."

enum {
    ABANDONED_AFTER_SECONDS = 24 * 60 * 60
};

struct error *draft_init(struct draft *draft, const char *directory)
{
    *draft = (struct draft){0};
    for (unsigned number = 0;; number++) {
        const char *path = buffer_format(&draft->path, "%s/" PREFIX "%s+%d+%u", directory,
                                         host_name(), getpid(), number);
        TRY(buffer_status(&draft->path));
        draft->descriptor = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        draft->is_open = draft->descriptor >= 0;
        if (draft->is_open)
            return NULL;
        if (errno != EEXIST)
            return error_system(errno, "cannot write in %s", directory);
    }
}

struct error *draft_publish(struct draft *draft, const char *path)
{
    /* Network file systems may report a failed write only here. */
    if (fsync(draft->descriptor) != 0 && errno != EINVAL && errno != ENOSYS)
        return error_system(errno, "cannot write %s", path);
    if (rename(buffer_text(&draft->path), path) != 0)
        return error_system(errno, "cannot write %s", path);
    draft->path.size = 0;
    return NULL;
}

void draft_deinit(struct draft *draft)
{
    if (draft->is_open) {
        close(draft->descriptor);
        if (draft->path.size)
            unlink(buffer_text(&draft->path));
    }
    buffer_deinit(&draft->path);
    draft->is_open = false;
}

struct error *draft_write_file(const char *directory, const char *name, struct bytes contents)
{
    SCOPED(draft_deinit) struct draft draft = {0};
    SCOPED(buffer_deinit) struct buffer scratch = {0};
    const char *path = buffer_format(&scratch, "%s/%s", directory, name);
    TRY(buffer_status(&scratch));
    TRY(draft_init(&draft, directory));
    TRY(file_write(draft.descriptor, contents, path));
    return draft_publish(&draft, path);
}

static bool is_abandoned(int directory, const char *name)
{
    const char *owner = name + strlen(PREFIX);
    size_t host_length = strlen(host_name());
    if (text_starts_with(owner, host_name()) && owner[host_length] == '+') {
        long pid = strtol(owner + host_length + 1, NULL, 10);
        if (pid > 0 && kill((pid_t)pid, 0) != 0 && errno == ESRCH)
            return true;
    }
    struct stat status;
    return fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           time(NULL) - status.st_mtime > ABANDONED_AFTER_SECONDS;
}

void draft_sweep(const char *directory)
{
    SCOPED(close_directory) DIR *listing = opendir(directory);
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (text_starts_with(entry->d_name, PREFIX) && is_abandoned(dirfd(listing), entry->d_name))
            unlinkat(dirfd(listing), entry->d_name, 0);
}
