/* Reading and writing files whole, with errors that name them. Descriptors are close-on-exec. */
#pragma once

#include <dirent.h>
#include <sys/stat.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "base/vector.h"

/* Refuses anything but a regular file, without blocking on a pipe or waking a device. */
MUST_CHECK struct error *file_open_regular(const char *path, int *descriptor, struct stat *status);
/* Replaces the buffer's contents. Fails for a file larger than `limit`. Works on /proc too. */
MUST_CHECK struct error *file_read(const char *path, size_t limit, struct buffer *contents);
/* Reads until `size` bytes, the end of the file or an error; returns how many it got. */
size_t file_read_at(int descriptor, void *into, size_t size, uint64_t offset);
/* `name` is for the error message, here and below. */
MUST_CHECK struct error *file_write(int descriptor, struct bytes bytes, const char *name);
/* Network file systems may report a failed write only here. */
MUST_CHECK struct error *file_sync(int descriptor, const char *name);
/* Appends all of one file to another. */
MUST_CHECK struct error *file_copy(int from, int to, const char *name);
/* The same file, with no sign that its contents changed. */
bool file_unchanged(const struct stat *before, const struct stat *after);

/* Like readdir, without "." and "..". A directory that could not be opened may be NULL. */
const struct dirent *directory_next(DIR *listing);
/* Appends the sorted names in a directory, except hidden ones. */
MUST_CHECK struct error *directory_list(const char *path, struct arena *arena, text_vector *names);
/* The same, with the hidden ones but for "." and "..". */
MUST_CHECK struct error *directory_list_all(const char *path, struct arena *arena,
                                            text_vector *names);
/* Like mkdir -p. */
MUST_CHECK struct error *directory_create(const char *path, mode_t mode);
/* TMPDIR if it can be written, else /tmp. */
const char *directory_for_scratch(void);
