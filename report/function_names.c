#include "report/function_names.h"

#include "base/scope.h"
#include "base/text.h"

#define ANONYMOUS "(anonymous namespace)::"

const char *function_bare_name(const char *name, struct buffer *scratch)
{
    scratch->size = 0;
    for (size_t depth = 0; *name; name++) {
        if (text_starts_with(name, ANONYMOUS)) {
            name += strlen(ANONYMOUS) - 1;
        } else if (!depth && text_starts_with(name, "operator")) {
            /* Its own brackets are part of the name. */
            size_t length =
                text_starts_with(name, "operator()") ? strlen("operator()") : strcspn(name, "(");
            buffer_append(scratch, bytes_at(name, length));
            break;
        } else if (*name == '<' || (*name == '>' && depth)) {
            depth += *name == '<' ? 1 : -1;
        } else if (!depth && *name == '(') {
            break;
        } else if (!depth) {
            /* What comes before a space is a template's return type. */
            scratch->size = *name == ' ' ? 0 : scratch->size;
            buffer_append(scratch, bytes_at(name, *name != ' '));
        }
    }
    return buffer_text(scratch);
}

bool function_is_called(const char *name, const char *typed)
{
    SCOPED(buffer_deinit) struct buffer scratch = {0};
    if (text_equal(name, typed))
        return true;
    const char *bare = function_bare_name(name, &scratch);
    return text_ends_with(bare, typed) &&
           (text_equal(bare, typed) || bare[strlen(bare) - strlen(typed) - 1] == ':');
}
