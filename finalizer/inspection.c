#include "finalizer/inspection.h"

#include <errno.h>
#include <inttypes.h>
#include <libdeflate.h>

#include "base/file.h"
#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"

static enum detail detail_of(const struct elf_file *file)
{
    if (debug_section_find(file, "info", "").size)
        return DETAIL_LINES;
    if (elf_file_section(file, ".symtab") || elf_file_section(file, ".gnu_debugdata"))
        return DETAIL_SYMBOL_TABLE;
    return elf_file_is_debug_only(file) ? DETAIL_NONE : DETAIL_EXPORTED;
}

static struct error *describe(struct inspection *inspection, struct arena *arena)
{
    SCOPED(elf_file_deinit) struct elf_file file = {0};
    struct error *error = elf_file_open(&file, inspection->path);
    if (error) {
        inspection->unusable = error->number == ENOEXEC ? "not an ELF file"
                               : error->number          ? strerror(error->number)
                                                        : error->message;
        struct error *failure = arena_keep_text(arena, &inspection->unusable);
        error_discard(error);
        return failure;
    }
    inspection->status = file.status;
    TRY(identity_describe(&inspection->identity, &file, arena));
    inspection->identity.build_id = debug_supplement_id(&file);
    inspection->is_debug_only = elf_file_is_debug_only(&file);
    inspection->detail = detail_of(&file);
    inspection->debug_size = debug_sections_size(&file);
    inspection->supplement = debug_supplement_link(&file);
    TRY(arena_keep_bytes(arena, &inspection->identity.build_id));
    TRY(arena_keep_bytes(arena, &inspection->supplement.id));
    return arena_keep_text(arena, &inspection->supplement.path);
}

struct error *inspect(struct inspector *inspector, const char *path, struct inspection **inspection)
{
    *inspection = NULL;
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return NULL;
    uint64_t key[] = {status.st_dev, status.st_ino};
    uint32_t id;
    TRY(vector_reserve(&inspector->inspections, inspector->inspections.count + 1));
    TRY(pool_intern(&inspector->files, bytes_at(key, sizeof(key)), &id));
    if (id < inspector->inspections.count) {
        *inspection = inspector->inspections.items[id];
        return NULL;
    }
    struct inspection *added = arena_allocate(&inspector->arena, sizeof(*added));
    if (!added)
        return &error_no_memory;
    *inspection = inspector->inspections.items[inspector->inspections.count++] = added;
    added->path = path;
    TRY(arena_keep_text(&inspector->arena, &added->path));
    return describe(added, &inspector->arena);
}

void inspector_deinit(struct inspector *inspector)
{
    vector_deinit(&inspector->inspections);
    pool_deinit(&inspector->files);
    arena_deinit(&inspector->arena);
}

static struct error *reopen(const struct inspection *inspection, struct elf_file *file)
{
    TRY(elf_file_open(file, inspection->path));
    return file_unchanged(&inspection->status, &file->status)
               ? NULL
               : error_new("it changed while it was being checked");
}

struct error *inspection_code_checksum(struct inspection *inspection, bool by_segments,
                                       struct bytes *sum)
{
    SCOPED(elf_file_deinit) struct elf_file file = {0};
    *sum = sha256_bytes(&inspection->code_sums[by_segments]);
    if (inspection->has_code_sum[by_segments])
        return NULL;
    TRY(reopen(inspection, &file));
    TRY(identity_code_checksum(&file, by_segments, NULL, &inspection->code_sums[by_segments]));
    inspection->has_code_sum[by_segments] = true;
    return NULL;
}

static struct error *need_file_sum(struct inspection *inspection)
{
    SCOPED(elf_file_deinit) struct elf_file file = {0};
    if (inspection->has_file_sum)
        return NULL;
    TRY(reopen(inspection, &file));
    TRY(sha256_of_file(file.descriptor, inspection->identity.size, NULL, &inspection->file_sum));
    inspection->has_file_sum = true;
    return NULL;
}

static struct error *need_crc(struct inspection *inspection)
{
    enum {
        BLOCK_SIZE = 1 << 18
    };
    SCOPED(elf_file_deinit) struct elf_file file = {0};
    if (inspection->has_crc)
        return NULL;
    SCOPED(free_pointer) uint8_t *block = malloc(BLOCK_SIZE);
    TRY(block ? reopen(inspection, &file) : &error_no_memory);
    for (size_t offset = 0, got; (got = file_read_at(file.descriptor, block, BLOCK_SIZE, offset));
         offset += got)
        inspection->crc = libdeflate_crc32(inspection->crc, block, got);
    inspection->has_crc = true;
    return NULL;
}

static struct error *refuse(const char *what, struct bytes found, const char *comment)
{
    SCOPED(buffer_deinit) struct buffer hex = {0};
    buffer_hex(&hex, found);
    return error_new("its %s is %s%s", what, buffer_text(&hex), comment);
}

static struct error *check_layout(const struct identity *found, const struct identity *recorded)
{
    if (recorded->machine && found->machine != recorded->machine)
        return error_new("it is for another processor");
    if (recorded->code_end && found->code_end &&
        (found->code_start != recorded->code_start || found->code_end != recorded->code_end))
        return error_new("its code is at 0x%" PRIx64 "-0x%" PRIx64 ", not 0x%" PRIx64 "-0x%" PRIx64,
                         found->code_start, found->code_end, recorded->code_start,
                         recorded->code_end);
    return NULL;
}

/* It has no code to compare, so it rests on the build-id, or on the CRC in the debuglink. */
static struct error *validate_debug_only(struct inspection *file, const char *path,
                                         const struct identity *recorded)
{
    TRY(check_layout(&file->identity, recorded));
    bool has_same_id = recorded->build_id.size && file->identity.build_id.size;
    /* A debuglink speaks for the file that it names, but a build-id tree is free to recompress. */
    bool is_linked =
        text_equal(path_base(path), recorded->debuglink) && !strstr(path, ".build-id/");
    if (has_same_id && !is_linked)
        return NULL;
    if (!*recorded->debuglink)
        return error_new(
            "it is a debug-only file, and no build-id or debuglink ties it to the module");
    TRY(need_crc(file));
    if (file->crc != recorded->debuglink_crc)
        return error_new("its CRC is %08" PRIx32 ", and the debuglink has %08" PRIx64, file->crc,
                         recorded->debuglink_crc);
    return NULL;
}

static struct error *validate_code(struct inspection *file, const struct identity *recorded,
                                   enum grade *grade)
{
    bool has_same_id = recorded->build_id.size && file->identity.build_id.size;
    struct bytes code;
    TRY(inspection_code_checksum(file, recorded->code_end == 0, &code));
    if (!bytes_equal(code, recorded->code_sha256))
        return refuse("code checksum", code,
                      has_same_id ? ", although the build-id is the same" : "");
    bool is_same_file = recorded->file_sha256.size && file->identity.size == recorded->size;
    if (is_same_file) {
        TRY(need_file_sum(file));
        is_same_file = bytes_equal(sha256_bytes(&file->file_sum), recorded->file_sha256);
    }
    *grade = has_same_id || is_same_file ? GRADE_EXACT : GRADE_CODE;
    return NULL;
}

struct error *validate(struct inspection *file, const char *path, const struct identity *recorded,
                       enum grade *grade)
{
    *grade = GRADE_BUILD_ID;
    if (bytes_conflict(file->identity.build_id, recorded->build_id))
        return refuse("build-id", file->identity.build_id, "");
    if (file->is_debug_only)
        return validate_debug_only(file, path, recorded);
    if (recorded->code_sha256.size)
        return validate_code(file, recorded, grade);
    TRY(check_layout(&file->identity, recorded));
    if (recorded->build_id.size)
        return file->identity.build_id.size ? NULL : error_new("it has no build-id");
    *grade = GRADE_UNVERIFIED;
    /* The same code cannot gain a build-id, unless the collector never saw the file. */
    if (recorded->segments.size && file->identity.build_id.size)
        return refuse("build-id", file->identity.build_id, ", and the module had none");
    return NULL;
}
