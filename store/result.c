#include "store/result.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/file.h"
#include "base/host.h"
#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"

/* A name such as "runs/r@@@hot", around its run of '@'. */
struct numbered_name {
    const char *name, *run;
    int width;
};

static struct numbered_name numbered_name_of(const char *name)
{
    const char *run = strstr(path_base(name), "@@");
    return (struct numbered_name){name, run, run ? (int)strspn(run, "@") : 0};
}

static const char *numbered_name_format(struct numbered_name pattern, uint64_t number,
                                        struct buffer *path)
{
    return buffer_format(path, "%.*s%0*" PRIu64 "%s", (int)(pattern.run - pattern.name),
                         pattern.name, pattern.width, number, pattern.run + pattern.width);
}

/* One more than the highest number in use, or 0. */
static uint64_t numbered_name_next(struct numbered_name pattern)
{
    SCOPED(buffer_deinit) struct buffer path = {0};
    SCOPED(close_directory)
    DIR *listing = opendir(path_join(&path, path_directory(pattern.name), ""));
    size_t prefix_length = (size_t)(pattern.run - path_base(pattern.name));
    uint64_t next = 0;
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        if (strlen(entry->d_name) <= prefix_length)
            continue;
        uint64_t number = strtoull(entry->d_name + prefix_length, NULL, 10);
        if (number >= next && number < UINT32_MAX &&
            text_equal(path_base(numbered_name_format(pattern, number, &path)), entry->d_name))
            next = number + 1;
    }
    return next;
}

const char *result_next_name(struct buffer *path, const char *name)
{
    struct numbered_name pattern = numbered_name_of(name);
    return pattern.run ? numbered_name_format(pattern, numbered_name_next(pattern), path) : name;
}

static bool is_empty_directory(const char *path)
{
    SCOPED(close_directory) DIR *listing = opendir(path);
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
            return false;
    return listing;
}

static struct error *refuse_existing(const char *path)
{
    return error_new("%s already exists, and a result is never overwritten; remove it or choose "
                     "another name with -r",
                     path);
}

struct error *result_check_vacant(const char *path)
{
    struct stat status;
    return lstat(path, &status) != 0 || is_empty_directory(path) ? NULL : refuse_existing(path);
}

const char *archived_directory(struct buffer *path, const char *files, struct bytes key)
{
    buffer_format(path, "%s/", files);
    buffer_hex(path, key);
    return buffer_text(path);
}

static struct error *refuse_unwritable(int cause, const char *path)
{
    return error_advise(error_system(cause, "cannot create the result directory %s", path),
                        "choose a place that you can write to with -r");
}

static struct error *claim_directory(struct new_result *result, const char *name)
{
    const char *parent = path_join(&result->path, path_directory(name), "");
    struct error *error = directory_create(parent, 0777);
    if (error) {
        int cause = error->number;
        error_discard(error);
        return refuse_unwritable(cause, name);
    }
    struct numbered_name pattern = numbered_name_of(name);
    for (uint64_t number = pattern.run ? numbered_name_next(pattern) : 0;; number++) {
        const char *path = pattern.run ? numbered_name_format(pattern, number, &result->path)
                                       : buffer_format(&result->path, "%s", name);
        result->made_directory = mkdir(path, 0777) == 0;
        if (result->made_directory)
            return NULL;
        if (errno != EEXIST)
            return refuse_unwritable(errno, path);
        if (!pattern.run)
            return is_empty_directory(path) ? NULL : refuse_existing(path);
    }
}

struct error *new_result_init(struct new_result *result, const char *name)
{
    *result = (struct new_result){.descriptor = -1};
    TRY(claim_directory(result, name));
    const char *path = buffer_text(&result->path);
    /* Of two collectors that found the same directory empty, only one can make this. */
    if (mkdir(path_join(&result->raw_path, buffer_bytes(&result->path), RESULT_RAW), 0777) != 0)
        return errno == EEXIST ? refuse_existing(path) : refuse_unwritable(errno, path);
    path_append(&result->raw_path, bytes_of_text(host_name()));
    bool made = mkdir(buffer_text(&result->raw_path), 0777) == 0;
    buffer_printf(&result->raw_path, "/%d.raw", getpid());
    if (made)
        result->descriptor =
            open(buffer_text(&result->raw_path), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (result->descriptor < 0) {
        int cause = errno;
        new_result_abandon(result);
        return refuse_unwritable(cause, path);
    }
    return NULL;
}

void new_result_abandon(struct new_result *result)
{
    close_descriptor(&result->descriptor);
    unlink(buffer_text(&result->raw_path));
    for (int level = 0; level < 2; level++) {
        result->raw_path.size = path_directory(buffer_text(&result->raw_path)).size;
        rmdir(buffer_text(&result->raw_path));
    }
    if (result->made_directory)
        rmdir(buffer_text(&result->path));
}

void new_result_deinit(struct new_result *result)
{
    close_descriptor(&result->descriptor);
    buffer_deinit(&result->path);
    buffer_deinit(&result->raw_path);
}

static struct error *add_file(struct result *result, const char *path, uint64_t size,
                              result_file_vector *files)
{
    TRY(arena_keep_text(&result->arena, &path));
    const char *inner = path + strlen(result->path);
    return vector_push(files, (struct result_file){path, inner + (*inner == '/'), size});
}

/* Lists the files with that suffix, `depth` directories below `directory`; negative for any. */
static struct error *list_files(struct result *result, const char *directory, int depth,
                                const char *suffix, result_file_vector *files)
{
    SCOPED(vector_deinit) text_vector names = {0};
    SCOPED(buffer_deinit) struct buffer scratch = {0};
    /* Elsewhere a hidden name is a draft, but sources keep their paths, such as ~/.cargo. */
    bool has_sources = path_after(
        directory, bytes_of_text(path_join(&scratch, bytes_of_text(result->path), RESULT_SOURCES)));
    TRY((has_sources ? directory_list_all : directory_list)(directory, &result->arena, &names));
    vector_each (name, &names) {
        const char *path = path_join(&scratch, bytes_of_text(directory), *name);
        struct stat status;
        if (stat(path, &status) != 0)
            return error_system(errno, "cannot read %s", path);
        if (depth != 0 && S_ISDIR(status.st_mode)) {
            TRY(list_files(result, path, depth - 1, suffix, files));
        } else if (depth <= 0 && S_ISREG(status.st_mode) && text_ends_with(path, suffix)) {
            TRY(add_file(result, path, (uint64_t)status.st_size, files));
        }
    }
    return NULL;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const struct result_file *)left)->name,
                  ((const struct result_file *)right)->name);
}

struct error *result_note_symbol_file(struct result *result, const char *path, uint64_t size)
{
    vector_each (file, &result->symbol_files) {
        if (text_equal(file->path, path)) {
            file->size = size;
            return NULL;
        }
    }
    TRY(add_file(result, path, size, &result->symbol_files));
    vector_sort(&result->symbol_files, compare_names);
    return NULL;
}

static struct error *list_optional(struct result *result, const char *part, int depth,
                                   result_file_vector *files)
{
    SCOPED(buffer_deinit) struct buffer scratch = {0};
    const char *directory = path_join(&scratch, bytes_of_text(result->path), part);
    if (access(directory, F_OK) != 0 && errno == ENOENT)
        return NULL;
    return list_files(result, directory, depth, "", files);
}

struct error *result_list_archived(struct result *result, result_file_vector *files)
{
    return list_optional(result, RESULT_FILES, -1, files);
}

static struct error *refuse_file(const char *path)
{
    SCOPED(buffer_deinit) struct buffer word = {0};
    text_append_shell_word(&word, path);
    return error_new("%s is a file, not a defprof result. If it is a bundle, unpack it first:\n"
                     "defprof extract %s",
                     path, buffer_text(&word));
}

struct error *result_open(struct result *result, const char *name)
{
    SCOPED(buffer_deinit) struct buffer scratch = {0};
    struct numbered_name pattern = numbered_name_of(name ?: RESULT_DEFAULT_NAME);
    result->path = pattern.name;
    if (pattern.run) {
        uint64_t next = numbered_name_next(pattern);
        if (next == 0)
            return error_new("there is no result named like %s here; name one with -r, or make one "
                             "with 'defprof collect'",
                             pattern.name);
        result->path = numbered_name_format(pattern, next - 1, &scratch);
    }
    TRY(arena_keep_text(&result->arena, &result->path));

    struct stat status;
    if (stat(result->path, &status) != 0)
        return error_advise(error_system(errno, "cannot open the result %s", result->path),
                            "give -r a directory that 'defprof collect' made");
    if (!S_ISDIR(status.st_mode))
        return refuse_file(result->path);
    const char *raw = path_join(&scratch, bytes_of_text(result->path), RESULT_RAW);
    if (stat(raw, &status) != 0 ? errno == ENOENT || errno == ENOTDIR : !S_ISDIR(status.st_mode))
        return error_new(
            "%s is not a defprof result: it has no raw/ directory; give -r a directory "
            "that 'defprof collect' made",
            result->path);
    TRY(list_files(result, raw, 1, ".raw", &result->raw_files));
    if (result->raw_files.count == 0)
        return error_new("%s is not a defprof result, or an incomplete copy of one: there are no "
                         "raw files under %s",
                         result->path, raw);
    return list_optional(result, RESULT_SYMBOLS, 0, &result->symbol_files);
}

struct error *result_fingerprint(const struct result *result, struct sha256 *fingerprint)
{
    SCOPED(digest_deinit) struct digest digest = {0};
    const result_file_vector *lists[] = {&result->raw_files, &result->symbol_files};
    for (size_t index = 0; index < 2; index++) {
        vector_each (file, lists[index]) {
            digest_add(&digest, bytes_at(file->name, strlen(file->name) + 1));
            digest_add_number(&digest, file->size);
        }
    }
    return digest_finish(&digest, fingerprint);
}

void result_deinit(struct result *result)
{
    vector_deinit(&result->raw_files);
    vector_deinit(&result->symbol_files);
    arena_deinit(&result->arena);
}
