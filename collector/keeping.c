#include "collector/keeping.h"

#include "base/draft.h"
#include "base/file.h"
#include "base/path.h"
#include "base/scope.h"
#include "store/result.h"

struct error *keep_binary(const char *result_path, struct bytes key, const char *name,
                          int descriptor, const struct stat *status)
{
    SCOPED(buffer_deinit) struct buffer top = {0}, directory = {0}, path = {0};
    SCOPED(draft_deinit) struct draft draft = {0};
    archived_directory(&directory, path_join(&top, bytes_of_text(result_path), RESULT_FILES), key);
    /* Hidden names are drafts. Two programs can share a name and a hand-set build-id. */
    name += strspn(name, ".");
    path_join(&path, buffer_bytes(&directory), name);
    for (unsigned copy = 1; access(buffer_text(&path), F_OK) == 0; copy++)
        buffer_format(&path, "%s/%s.%u", buffer_text(&directory), name, copy);
    TRY(directory_create(buffer_text(&directory), 0777));
    TRY(draft_init(&draft, buffer_text(&directory)));
    TRY(file_copy(descriptor, draft.descriptor, buffer_text(&path)));
    struct stat now;
    if (fstat(descriptor, &now) != 0 || !file_unchanged(status, &now))
        return error_new("it was overwritten while the program ran");
    return draft_publish(&draft, buffer_text(&path));
}
