/*
 * DFTracer's macros, on top of <defprof/annotate.h>. Put the directory above this one in the
 * include path, and link with -ldefprof-runtime.
 */
#ifndef DEFPROF_COMPAT_DFTRACER_H
#define DEFPROF_COMPAT_DFTRACER_H

#include "../../annotate.h"

/* Each is a whole statement, as programs write them with and without a semicolon. */
#define DFTRACER_C_INIT(log_file, data_dirs, process_id)                                           \
    (void)(process_id), defprof_start_as_dftracer(log_file, data_dirs);
#define DFTRACER_C_INIT_NO_BIND DFTRACER_C_INIT
/* The collector ends with the program. */
#define DFTRACER_C_FINI() (void)0;

#define DFTRACER_C_FUNCTION_START() defprof_region_begin(__func__);
#define DFTRACER_C_FUNCTION_END() defprof_region_end(__func__);
#define DFTRACER_C_FUNCTION_UPDATE_INT(key, value) defprof_region_set_integer(__func__, key, value);
#define DFTRACER_C_FUNCTION_UPDATE_STR(key, value) defprof_region_set_text(__func__, key, value);
#define DFTRACER_C_REGION_START(name) defprof_region_begin(#name);
#define DFTRACER_C_REGION_END(name) defprof_region_end(#name);
#define DFTRACER_C_REGION_UPDATE_INT(name, key, value)                                             \
    defprof_region_set_integer(#name, key, value);
#define DFTRACER_C_REGION_UPDATE_STR(name, key, value) defprof_region_set_text(#name, key, value);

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
#define DFTRACER_CPP_REGION_START DFTRACER_C_REGION_START
#define DFTRACER_CPP_REGION_END DFTRACER_C_REGION_END
#define DFTRACER_CPP_REGION_UPDATE(name, key, value) defprof_compat_set(#name, key, value);
#define DFTRACER_CPP_REGION_DYN_UPDATE DFTRACER_CPP_REGION_UPDATE

#endif
#endif
