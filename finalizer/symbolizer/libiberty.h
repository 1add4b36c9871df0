/* libiberty's demanglers. conda-forge has the library without its header. */
#pragma once

#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <stddef.h>

#define DMGL_PARAMS (1 << 0)
#define DMGL_ANSI (1 << 1)
#define DMGL_DLANG (1 << 16)
#define DMGL_NO_RECURSE_LIMIT (1 << 18)

typedef void demangled_piece(const char *piece, size_t size, void *context);

int cplus_demangle_v3_callback(const char *name, int options, demangled_piece *take, void *context);
int rust_demangle_callback(const char *name, int options, demangled_piece *take, void *context);
char *dlang_demangle(const char *name, int options);
#endif
