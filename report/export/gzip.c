#include "report/export/gzip.h"

#include "base/numbers.h"
#include "base/scope.h"

enum {
    PIECE = 64 * KIB,
    /* The largest window, with a gzip header in place of zlib's. */
    GZIP_WINDOW_BITS = MAX_WBITS + 16,
    MEMORY_LEVEL = 8,
};

struct error *gzip_init(struct gzip *gzip, struct sink *sink)
{
    *gzip = (struct gzip){.sink = sink};
    return deflateInit2(&gzip->stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL,
                        Z_DEFAULT_STRATEGY) == Z_OK
               ? NULL
               : &error_no_memory;
}

static struct error *compress_pending(struct gzip *gzip, int flush)
{
    z_stream *stream = &gzip->stream;
    TRY(buffer_status(&gzip->pending));
    stream->next_in = gzip->pending.data;
    stream->avail_in = (uInt)TAKE(gzip->pending.size);
    do {
        stream->next_out = buffer_room(&gzip->sink->pending, PIECE);
        stream->avail_out = PIECE;
        if (!stream->next_out)
            return &error_no_memory;
        if (deflate(stream, flush) == Z_STREAM_ERROR)
            return error_new("cannot compress %s", gzip->sink->name);
        gzip->sink->pending.size += PIECE - stream->avail_out;
        TRY(sink_drain(gzip->sink));
    } while (stream->avail_out == 0);
    return NULL;
}

struct error *gzip_drain(struct gzip *gzip)
{
    return gzip->pending.size >= PIECE ? compress_pending(gzip, Z_NO_FLUSH) : NULL;
}

struct error *gzip_finish(struct gzip *gzip)
{
    return compress_pending(gzip, Z_FINISH);
}

void gzip_deinit(struct gzip *gzip)
{
    deflateEnd(&gzip->stream);
    buffer_deinit(&gzip->pending);
}
