#include "tests/fuzz/fuzz.h"

#include <libdeflate.h>

#include "base/cursor.h"

void fuzz_write(int descriptor, struct bytes contents)
{
    if (pwrite(descriptor, contents.data ?: (const uint8_t *)"", contents.size, 0) !=
            (ssize_t)contents.size ||
        ftruncate(descriptor, (off_t)contents.size) != 0)
        abort();
}

static void append_resealed(struct cursor *input, struct buffer *file)
{
    struct cursor header = cursor_over(cursor_bytes(input, CHUNK_HEADER_SIZE));
    struct bytes fields = cursor_bytes(&header, CHUNK_HEADER_SIZE - 8);
    struct cursor sizes = cursor_at(fields, 8);
    uint64_t packed_size = cursor_fixed(&sizes, 4);
    struct bytes packed = cursor_bytes(input, MIN(packed_size, input->left));
    size_t start = file->size;
    buffer_append(file, fields);
    buffer_fixed(file, libdeflate_crc32(0, packed.data, packed.size), 4);
    buffer_fixed(file, libdeflate_crc32(0, file->data + start, file->size - start), 4);
    buffer_append(file, packed);
}

void fuzz_chunks(struct chunk_writer *writer, struct bytes input, struct buffer *file)
{
    struct cursor cursor = cursor_over(input);
    unsigned way = cursor_byte(&cursor) % CHUNK_WAYS;
    while (cursor.left) {
        if (way == CHUNKS_AS_THEY_ARE) {
            buffer_append(file, cursor_bytes(&cursor, cursor.left));
        } else if (way == CHUNKS_RESEALED) {
            append_resealed(&cursor, file);
        } else {
            uint8_t tags = cursor_byte(&cursor);
            uint64_t size = cursor_varint(&cursor);
            must(chunk_append(writer, tags, cursor_bytes(&cursor, MIN(size, cursor.left)), file));
        }
    }
    must(buffer_status(file));
}
