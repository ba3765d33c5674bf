#include "gdalplugin/job/report.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "gdalplugin/gdal/api.h"
#include "gdalplugin/gdal/hooks.h"
#include "gdalplugin/job/paths.h"
#include "gdalplugin/support/system.h"

/* NOLINTBEGIN(cert-err33-c): a failed write to the memory stream shows when it is closed */

const char *operation_name(Operation operation)
{
    static const char *const names[] = {"warp", "resample", "overview", "pixelfunc"};
    return names[operation];
}

/* The length of the well-formed multi-byte sequence at `text`, or 0. */
static int utf8_length(const unsigned char *text)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const int length = *text >= 0xf8 ? 0 : *text >= 0xf0 ? 4 : *text >= 0xe0 ? 3 : 2;
    if (*text < 0xc0 || length == 0)
        return 0;
    uint32_t code = *text & (0xffU >> (length + 1));
    for (int i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3fU);
    }
    const bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= least[length] && code <= 0x10ffff && !surrogate ? length : 0;
}

void write_json_string(FILE *out, const char *text)
{
    fputc('"', out);
    for (const unsigned char *at = (const unsigned char *)text; *at;) {
        const int length = *at < 0x80 ? 1 : utf8_length(at);
        if (length == 0)
            fputs("\\ufffd", out);
        else if (*at < 0x20 || *at == '"' || *at == '\\')
            fprintf(out, "\\u%04x", *at);
        else
            fwrite(at, 1, (size_t)length, out);
        at += max_int(length, 1);
    }
    fputc('"', out);
}

static void write_text(FILE *out, const char *key, const char *text)
{
    fprintf(out, ", \"%s\": ", key);
    write_json_string(out, text ? text : "");
}

static void write_count(FILE *out, const char *key, uint64_t count)
{
    fprintf(out, ", \"%s\": %" PRIu64, key, count);
}

/* From integers, since %f follows the user's locale. */
static void write_seconds(FILE *out, const char *before, const char *key, uint64_t nanoseconds)
{
    fprintf(out, "%s\"%s\": %" PRIu64 ".%06" PRIu64, before, key, nanoseconds / 1000000000,
            nanoseconds / 1000 % 1000000);
}

static const char *where_it_ran(const Job *job)
{
    const bool mostly_ours = job->pixels > 0 && job->pixels >= job->stock_pixels;
    return job->backend && mostly_ours ? job->backend->name : "stock";
}

/* What is known so far to be off with this GDAL, under the keys of the driver's metadata. */
static void write_inactive(FILE *out)
{
    int count = 0;
    for (int i = 0; i < HOOK_GROUP_COUNT + PATH_COUNT; i++) {
        char reason[PATH_REASON_BYTES];
        const bool is_group = i < HOOK_GROUP_COUNT;
        const Path path = (Path)(i - HOOK_GROUP_COUNT);
        if (is_group ? !hooks_inactive((HookGroup)i) : !path_is_off(path, reason))
            continue;
        fprintf(out, "%s\"%s\": ", count++ ? ", " : ", \"inactive\": {",
                is_group ? hook_group_key((HookGroup)i) : path_key(path));
        write_json_string(out, is_group ? hooks_inactive((HookGroup)i) : reason);
    }
    if (count)
        fputc('}', out);
}

static void write_line(FILE *out, const Job *job)
{
    static const char *const stages[] = {"start", "read", "coordinates", "kernel", "write"};
    fprintf(out, "{\"op\": \"%s\"", operation_name(job->operation));
    write_text(out, "ran", where_it_ran(job));
    write_text(out, "reason", job->reason);
    write_text(out, "method", job->method);
    write_text(out, "source", job->source);
    write_count(out, "pixels", job->pixels);
    write_count(out, "stock_pixels", job->stock_pixels);
    write_count(out, "bytes_up", job->bytes_up);
    write_count(out, "bytes_down", job->bytes_down);
    write_count(out, "threads", (uint64_t)job->lanes);
    for (int i = 0; i < MAX_JOB_COUNTERS && job->counters[i].key; i++)
        write_count(out, job->counters[i].key, job->counters[i].value);
    write_inactive(out);
    write_seconds(out, ", \"seconds\": {", "total", (uint64_t)((seconds_now() - job->began) * 1e9));
    for (int stage = 0; stage < STAGE_COUNT; stage++)
        write_seconds(out, ", ", stages[stage], job->nanoseconds[stage]);
    fputs("}}\n", out);
}

/* NOLINTEND(cert-err33-c) */

/* One write in append mode keeps the lines of several threads and processes apart.
 * O_NONBLOCK keeps a FIFO without a reader from hanging the job. */
static bool append(const char *path, const char *line, size_t length)
{
    const int file = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666);
    if (file < 0)
        return false;
    const bool written = write(file, line, length) == (ssize_t)length;
    return close(file) == 0 && written;
}

static void append_report(const char *path, const Job *job)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    char *line = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&line, &length);
    if (out)
        write_line(out, job);
    if (out && fclose(out) == 0 && append(path, line, length))
        atomic_flag_clear(&warned);
    else if (!atomic_flag_test_and_set(&warned))
        gdal.CPLError(CE_Warning, CPLE_FileIO, "Cannot append to GDAL_CUDA_REPORT=%s: %s", path,
                      strerror(errno));
    free(line);
}

void report_job(const Job *job)
{
    const char *path = gdal.CPLGetConfigOption("GDAL_CUDA_REPORT", "");
    if (*path)
        append_report(path, job);
    gdal.CPLDebug("CUDA",
                  "%s ran on %s in %.3f s: %" PRIu64 " pixels by the plugin, %" PRIu64
                  " by stock%s%s",
                  operation_name(job->operation), where_it_ran(job), seconds_now() - job->began,
                  job->pixels, job->stock_pixels, job->reason[0] ? ": " : "", job->reason);
}
