/*
 * DFTracer's macros, on top of <defprof/annotate.h>. Put the directory above this one in the
 * include path, and link with -ldefprof-runtime.
 */
#ifndef DEFPROF_COMPAT_DFTRACER_H
#define DEFPROF_COMPAT_DFTRACER_H

#include "../../annotate.h"

/* Metadata becomes a mark, KEY=VALUE. */
static __inline__ __attribute__((unused)) void defprof_compat_mark_text(const char *key,
                                                                        const char *value)
{
    char text[1024];
    if (defprof_is_collecting && key && value &&
        __builtin_snprintf(text, sizeof(text), "%s=%s", key, value) > 0)
        defprof_mark(text);
}

static __inline__ __attribute__((unused)) void defprof_compat_mark_integer(const char *key,
                                                                           long value)
{
    char text[24];
    if (defprof_is_collecting && __builtin_snprintf(text, sizeof(text), "%ld", value) > 0)
        defprof_compat_mark_text(key, text);
}

/* In C, a region that is not ended before its block is left ends there. */
#define DEFPROF_COMPAT_OPEN(token, name)                                                           \
    uint64_t token __attribute__((cleanup(defprof_guarded_close), unused)) =                       \
        defprof_guarded_open(name);
#define DEFPROF_COMPAT_CLOSE(token) defprof_guarded_close(&token), token = 0;

/* Each is a whole statement, as programs write them with and without a semicolon. */
#define DFTRACER_C_INIT(log_file, data_dirs, process_id)                                           \
    (void)(process_id), defprof_start_as_dftracer(log_file, data_dirs);
#define DFTRACER_C_INIT_NO_BIND DFTRACER_C_INIT
/* The collector ends with the program. */
#define DFTRACER_C_FINI() (void)0;

#define DFTRACER_C_METADATA(name, key, value) defprof_compat_mark_text(key, value);
#define DFTRACER_C_APP_METADATA_STR(key, value) defprof_compat_mark_text(key, value);
#define DFTRACER_C_APP_METADATA_INT(key, value) defprof_compat_mark_integer(key, value);

#define DFTRACER_C_FUNCTION_START() DEFPROF_COMPAT_OPEN(defprof_function, __func__)
#define DFTRACER_C_FUNCTION_END() DEFPROF_COMPAT_CLOSE(defprof_function)
#define DFTRACER_C_FUNCTION_UPDATE_INT(key, value) defprof_region_set_integer(__func__, key, value);
#define DFTRACER_C_FUNCTION_UPDATE_STR(key, value) defprof_region_set_text(__func__, key, value);
#define DFTRACER_C_REGION_START(name) DEFPROF_COMPAT_OPEN(defprof_in_##name, #name)
#define DFTRACER_C_REGION_END(name) DEFPROF_COMPAT_CLOSE(defprof_in_##name)
#define DFTRACER_C_REGION_UPDATE_INT(name, key, value)                                             \
    defprof_region_set_integer(#name, key, value);
#define DFTRACER_C_REGION_UPDATE_STR(name, key, value) defprof_region_set_text(#name, key, value);

/* The type tells DFTracer how to aggregate, and is dropped. */
#define DFTRACER_C_FUNCTION_UPDATE_INT_TYPE(key, value, type)                                      \
    DFTRACER_C_FUNCTION_UPDATE_INT(key, value)
#define DFTRACER_C_FUNCTION_UPDATE_STR_TYPE(key, value, type)                                      \
    DFTRACER_C_FUNCTION_UPDATE_STR(key, value)
#define DFTRACER_C_REGION_UPDATE_INT_TYPE(name, key, value, type)                                  \
    DFTRACER_C_REGION_UPDATE_INT(name, key, value)
#define DFTRACER_C_REGION_UPDATE_STR_TYPE(name, key, value, type)                                  \
    DFTRACER_C_REGION_UPDATE_STR(name, key, value)

#ifdef __cplusplus

#include <string>

/* By the type of the value: an integer, a real number, which becomes text, or text. */
template <typename Integer>
inline void defprof_compat_set(const char *region, const char *key, const Integer &value)
{
    defprof_region_set_integer(region, key, static_cast<int64_t>(value));
}

inline void defprof_compat_set(const char *region, const char *key, const char *value)
{
    defprof_region_set_text(region, key, value);
}

inline void defprof_compat_set(const char *region, const char *key, char *value)
{
    defprof_region_set_text(region, key, value);
}

inline void defprof_compat_set(const char *region, const char *key, const std::string &value)
{
    defprof_region_set_text(region, key, value.c_str());
}

inline void defprof_compat_set(const char *region, const char *key, double value)
{
    if (defprof_is_collecting)
        defprof_compat_set(region, key, std::to_string(value));
}

inline void defprof_compat_set(const char *region, const char *key, float value)
{
    defprof_compat_set(region, key, static_cast<double>(value));
}

#define DFTRACER_CPP_INIT DFTRACER_C_INIT
#define DFTRACER_CPP_INIT_NO_BIND DFTRACER_C_INIT
#define DFTRACER_CPP_FINI DFTRACER_C_FINI
#define DFTRACER_CPP_FUNCTION() DEFPROF_FUNCTION();
#define DFTRACER_CPP_FUNCTION_UPDATE(key, value) defprof_compat_set(__func__, key, value);
#define DFTRACER_CPP_REGION(name) DEFPROF_REGION(#name);
#define DFTRACER_CPP_REGION_START(name) defprof_region_begin(#name);
#define DFTRACER_CPP_REGION_END(name) defprof_region_end(#name);
#define DFTRACER_CPP_REGION_UPDATE(name, key, value) defprof_compat_set(#name, key, value);
#define DFTRACER_CPP_REGION_DYN_UPDATE DFTRACER_CPP_REGION_UPDATE
#define DFTRACER_CPP_FUNCTION_UPDATE_TYPE(key, value, type) DFTRACER_CPP_FUNCTION_UPDATE(key, value)
#define DFTRACER_CPP_REGION_UPDATE_TYPE(name, key, value, type)                                    \
    DFTRACER_CPP_REGION_UPDATE(name, key, value)
#define DFTRACER_CPP_REGION_DYN_UPDATE_TYPE DFTRACER_CPP_REGION_UPDATE_TYPE
#define DFTRACER_CPP_METADATA DFTRACER_C_METADATA
#define DFTRACER_CPP_APP_METADATA_STR DFTRACER_C_APP_METADATA_STR
#define DFTRACER_CPP_APP_METADATA_INT DFTRACER_C_APP_METADATA_INT

#endif
#endif
