#include "finalizer/symbolizer/demangle.h"

#include "base/numbers.h"
#include "base/scope.h"
#include "base/text.h"
#include "finalizer/symbolizer/libiberty.h"

#define PLT_SUFFIX "@plt"
/* The demangler recurses, and keeps arrays as long as the name on the stack. */
#define LONGEST_MANGLED_NAME (16 * KIB)
#define OPTIONS (DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT)

static bool starts_piece_suffix(const char *dot)
{
    static const char *const suffixes[] = {
        "cold",       "part", "isra",   "constprop",    "lto_priv", "_omp_fn",     "_omp_cpyfn",
        "localalias", "llvm", "__uniq", "omp_outlined", "clone",    "specialized", "_loopfn"};
    size_t length = strcspn(dot + 1, ".@");
    for (size_t index = 0; index < COUNT_OF(suffixes); index++)
        if (bytes_equal(bytes_at(dot + 1, length), bytes_of_text(suffixes[index])))
            return true;
    /* Nested functions and contained procedures are numbered. */
    return length && strspn(dot + 1, "0123456789") == length;
}

static size_t length_without_suffixes(const char *symbol)
{
    size_t length = strcspn(symbol, "@");
    for (const char *dot = symbol; length && (dot = strchr(dot + 1, '.')) && dot < symbol + length;)
        if (starts_piece_suffix(dot))
            return (size_t)(dot - symbol);
    return length;
}

/* gfortran's "__module_MOD_procedure". */
static const char *fortran_separator(const char *symbol)
{
    return text_starts_with(symbol, "__") ? strstr(symbol + 2, "_MOD_") : NULL;
}

static bool has_language_prefix(const char *symbol)
{
    return symbol[0] == '_' && symbol[1] && strchr("ZRD", symbol[1]);
}

bool is_mangled(const char *symbol)
{
    return has_language_prefix(symbol) || fortran_separator(symbol);
}

static void append_piece(const char *piece, size_t size, void *out)
{
    buffer_append(out, bytes_at(piece, size));
}

static bool demangle_language(const char *name, struct buffer *out)
{
    size_t start = out->size;
    if (!has_language_prefix(name) || strlen(name) > LONGEST_MANGLED_NAME)
        return false;
    if (name[1] == 'D') {
        SCOPED(free_pointer) char *text = dlang_demangle(name, DMGL_PARAMS | DMGL_DLANG);
        buffer_put(out, text ?: "");
        return text;
    }
    /* Rust's older scheme is valid as C++ too, so it goes first. */
    if ((name[1] == 'R' || strstr(name, "17h")) &&
        rust_demangle_callback(name, 0, append_piece, out))
        return true;
    out->size = start;
    if (cplus_demangle_v3_callback(name, OPTIONS, append_piece, out))
        return true;
    out->size = start;
    return false;
}

void demangle(const char *symbol, struct buffer *out)
{
    SCOPED(free_pointer) char *name = strndup(symbol, length_without_suffixes(symbol));
    if (!name) {
        out->failed = true;
        return;
    }
    const char *separator = fortran_separator(name);
    if (separator)
        buffer_printf(out, "%.*s::%s", (int)(separator - name) - 2, name + 2,
                      separator + strlen("_MOD_"));
    else if (!demangle_language(name, out))
        buffer_put(out, *name ? name : symbol);
    if (text_ends_with(symbol, PLT_SUFFIX) && *name)
        buffer_put(out, PLT_SUFFIX);
}
