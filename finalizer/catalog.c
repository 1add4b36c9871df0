#include "finalizer/catalog.h"

#include <inttypes.h>

#include "base/message.h"
#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "finalizer/raw_reader.h"

enum {
    MOST_PATHS = 8
};

/* With several different checksums for one build-id, a run that has none belongs to neither. */
#define AMBIGUOUS (NO_INDEX - 1)

static struct error *intern_key(struct catalog *catalog, const struct identity *identity,
                                bool with_checksum, uint32_t *variant)
{
    SCOPED(buffer_deinit) struct buffer key = {0};
    buffer_printf(&key, "%" PRIu64 " %d %" PRIx64 " %" PRIx64 " %s/", identity->kind,
                  identity->segments.size > 0, identity->code_start, identity->code_end,
                  path_base(identity->path));
    buffer_block(&key, identity->build_id);
    if (with_checksum && identity->code_sha256.size) {
        buffer_block(&key, identity->code_sha256);
        buffer_block(&key, identity->file_sha256);
    } else if (!identity->build_id.size) {
        buffer_printf(&key, "%" PRIu64 " %" PRIu64 " %s", identity->size, identity->modified,
                      identity->path);
    }
    TRY(buffer_status(&key));
    TRY(pool_intern(&catalog->variant_keys, buffer_bytes(&key), variant));
    return vector_resize(&catalog->module_of_variant, pool_count(&catalog->variant_keys), 0xff);
}

struct reading {
    struct catalog_file *file;
    /* The latest record for each of the file's modules. */
    VECTOR(struct raw_module) modules;
    struct map by_id;
    VECTOR(struct raw_code_name) code_names;
    struct arena arena;
};

static void reading_deinit(struct reading *reading)
{
    vector_deinit(&reading->modules);
    map_deinit(&reading->by_id);
    vector_deinit(&reading->code_names);
    arena_deinit(&reading->arena);
}

static struct error *visit_definition(void *context, const struct record *record)
{
    struct reading *reading = context;
    if (record->kind == RAW_RUN) {
        struct raw_run run;
        TRY(record_decode(record, &raw_run_type, &run));
        reading->file->start = run.realtime;
    }
    if (record->kind == RAW_CODE_NAME) {
        struct raw_code_name name;
        TRY(record_decode(record, &raw_code_name_type, &name));
        return arena_keep_text(&reading->arena, &name.name)
                   ?: vector_push(&reading->code_names, name);
    }
    if (record->kind != RAW_MODULE)
        return NULL;
    struct raw_module module;
    TRY(record_decode(record, &raw_module_type, &module));
    module.identity.kind = MIN(module.identity.kind, MODULE_UNKNOWN);
    TRY(identity_keep(&module.identity, &reading->arena));
    uint32_t index = map_get(&reading->by_id, module.id);
    if (index == NO_INDEX) {
        TRY(map_put(&reading->by_id, module.id, (uint32_t)reading->modules.count));
        return vector_push(&reading->modules, module);
    }
    struct identity *known = &reading->modules.items[index].identity;
    if (!module.identity.image.size)
        module.identity.image = known->image;
    if (module.identity.code_sha256.size || !known->code_sha256.size)
        *known = module.identity;
    else
        known->image = module.identity.image;
    return NULL;
}

static struct error *add_path(struct catalog *catalog, struct catalog_module *module,
                              const char *path)
{
    vector_each (known, &module->paths)
        if (text_equal(*known, path))
            return NULL;
    if (module->paths.count == MOST_PATHS)
        return NULL;
    return arena_keep_text(&catalog->arena, &path) ?: vector_push(&module->paths, path);
}

/* For now each variant gets a module of its own. */
static struct error *add_variant(struct catalog *catalog, struct identity identity,
                                 uint32_t *variant)
{
    TRY(intern_key(catalog, &identity, true, variant));
    uint32_t *module = &catalog->module_of_variant.items[*variant];
    if (*module == NO_INDEX) {
        TRY(identity_keep(&identity, &catalog->arena));
        *module = (uint32_t)catalog->modules.count;
        TRY(vector_push(&catalog->modules, (struct catalog_module){identity}));
    }
    return add_path(catalog, &catalog->modules.items[*module], identity.path);
}

static struct error *add_code_name(struct catalog *catalog, const struct catalog_file *file,
                                   const struct raw_code_name *name)
{
    uint32_t variant = map_get(&file->variants, name->module), id;
    if (variant == NO_INDEX)
        return NULL;
    struct catalog_module *module =
        vector_at(&catalog->modules, catalog->module_of_variant.items[variant]);
    if (module->identity.kind != MODULE_ANONYMOUS)
        return NULL;
    return pool_intern_text(&catalog->code_names, name->name, &id)
               ?: map_put(&module->code_names, name->address, id);
}

static struct error *read_file(struct catalog *catalog, const struct result_file *raw,
                               struct catalog_file *file)
{
    SCOPED(reading_deinit) struct reading reading = {file};
    struct raw_damage damage;
    /* Whatever is wrong with the file comes up again when its samples are read. */
    error_discard(raw_read(raw, RAW_TAG_DEFINITIONS, visit_definition, &reading, &damage));
    vector_each (module, &reading.modules) {
        uint32_t variant;
        TRY(add_variant(catalog, module->identity, &variant));
        TRY(map_put(&file->variants, module->id, variant));
    }
    vector_each (name, &reading.code_names)
        TRY(add_code_name(catalog, file, name));
    return NULL;
}

/* For the variant without a checksum of each module that has one: that module. */
static struct error *find_completions(struct catalog *catalog, index_vector *completions)
{
    for (uint32_t index = 0; index < catalog->modules.count; index++) {
        const struct identity *identity = &catalog->modules.items[index].identity;
        uint32_t bare;
        if (!identity->code_sha256.size)
            continue;
        TRY(intern_key(catalog, identity, false, &bare));
        TRY(vector_resize(completions, pool_count(&catalog->variant_keys), 0xff));
        completions->items[bare] = completions->items[bare] == NO_INDEX ? index : AMBIGUOUS;
    }
    return NULL;
}

static struct error *join_variants(struct catalog *catalog)
{
    SCOPED(vector_deinit) index_vector completions = {0}, new_index = {0};
    TRY(find_completions(catalog, &completions));
    for (uint32_t variant = 0; variant < completions.count; variant++) {
        uint32_t complete = completions.items[variant],
                 *module = &catalog->module_of_variant.items[variant];
        if (complete >= AMBIGUOUS)
            continue;
        if (*module != NO_INDEX) {
            struct catalog_module *bare = &catalog->modules.items[*module];
            /* Without a build-id, path, size and time are no proof across hosts. */
            if (!bare->identity.build_id.size)
                continue;
            vector_each (path, &bare->paths)
                TRY(add_path(catalog, &catalog->modules.items[complete], *path));
            vector_deinit(&bare->paths);
            map_deinit(&bare->code_names);
        }
        *module = complete;
    }
    /* Those that were joined to another have no paths left. */
    uint32_t kept = 0;
    vector_each (module, &catalog->modules) {
        TRY(vector_push(&new_index, kept));
        if (module->paths.count)
            catalog->modules.items[kept++] = *module;
    }
    catalog->modules.count = kept;
    vector_each (module, &catalog->module_of_variant)
        if (*module < new_index.count)
            *module = new_index.items[*module];
    return NULL;
}

struct error *catalog_init(struct catalog *catalog, const struct result *result)
{
    SCOPED(progress_end)
    struct progress progress = {"reading module lists", "raw files", result->raw_files.count};
    TRY(vector_resize(&catalog->files, result->raw_files.count, 0));
    for (size_t index = 0; index < result->raw_files.count; index++) {
        TRY(read_file(catalog, &result->raw_files.items[index], &catalog->files.items[index]));
        progress_update(&progress, index);
    }
    uint32_t unknown;
    TRY(add_variant(catalog, (struct identity){MODULE_UNKNOWN, "[unknown]"}, &unknown));
    TRY(join_variants(catalog));
    catalog->unknown = catalog->module_of_variant.items[unknown];
    return NULL;
}

uint32_t catalog_module_of(const struct catalog *catalog, size_t file, uint64_t id)
{
    uint32_t variant = map_get(&catalog->files.items[file].variants, id);
    return variant == NO_INDEX ? catalog->unknown : catalog->module_of_variant.items[variant];
}

struct error *catalog_find(struct catalog *catalog, const struct identity *identity,
                           uint32_t *module)
{
    uint32_t variant;
    TRY(intern_key(catalog, identity, true, &variant));
    *module = catalog->module_of_variant.items[variant];
    return NULL;
}

void catalog_deinit(struct catalog *catalog)
{
    vector_each (module, &catalog->modules) {
        vector_deinit(&module->paths);
        map_deinit(&module->code_names);
    }
    pool_deinit(&catalog->code_names);
    vector_each (file, &catalog->files)
        map_deinit(&file->variants);
    vector_deinit(&catalog->modules);
    vector_deinit(&catalog->files);
    pool_deinit(&catalog->variant_keys);
    vector_deinit(&catalog->module_of_variant);
    arena_deinit(&catalog->arena);
}
