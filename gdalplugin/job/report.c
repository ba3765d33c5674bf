#include "gdalplugin/job/report.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "gdalplugin/gdal/api.h"
#include "gdalplugin/gdal/hooks.h"
#include "gdalplugin/job/paths.h"
#include "gdalplugin/job/self_test.h"
#include "gdalplugin/support/system.h"

/* NOLINTBEGIN(cert-err33-c): a failed write to the memory stream shows when it is closed */

const char *operation_name(Operation operation)
{
    static const char *const names[] = {"warp",      "resample", "overview",
                                        "pixelfunc", "copy",     "tiles"};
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

static const char *where_it_ran(const ReportLine *line)
{
    if (line->pixels == 0 || line->pixels < line->stock_pixels)
        return "stock";
    return 2 * line->gpu_pixels >= line->pixels ? "gpu" : "host";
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

static uint64_t in_nanoseconds(double seconds)
{
    return (uint64_t)(fmin(seconds, 1e9) * 1e9);
}

static void write_line(FILE *out, const ReportLine *line, uint64_t job)
{
    static const char *const stages[] = {"start", "read", "coordinates", "kernel", "write"};
    fprintf(out, "{\"op\": \"%s\"", operation_name(line->operation));
    write_count(out, "job", job);
    write_text(out, "ran", where_it_ran(line));
    write_text(out, "reason", line->reason);
    write_text(out, "method", line->method);
    write_text(out, "source", line->source);
    write_count(out, "pixels", line->pixels);
    write_count(out, "stock_pixels", line->stock_pixels);
    write_count(out, "bytes_up", line->bytes_up);
    write_count(out, "bytes_down", line->bytes_down);
    write_count(out, "threads", (uint64_t)line->threads);
    for (int i = 0; i < MAX_COUNTERS && line->counters[i].key; i++)
        write_count(out, line->counters[i].key, line->counters[i].value);
    if (line->serial_read)
        write_text(out, "serial_read", line->serial_read);
    write_inactive(out);
    if (line->forecast.gpu > 0) {
        write_seconds(out, ", \"estimate\": {", "stock", in_nanoseconds(line->forecast.stock));
        write_seconds(out, ", ", "cpu", in_nanoseconds(line->forecast.cpu));
        write_seconds(out, ", ", "gpu", in_nanoseconds(line->forecast.gpu));
        fputc('}', out);
    }
    write_seconds(out, ", \"seconds\": {", "total", in_nanoseconds(line->seconds));
    for (int stage = 0; stage < STAGE_COUNT; stage++)
        write_seconds(out, ", ", stages[stage], line->nanoseconds[stage]);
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

static void append_report(const char *path, const Report *report)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    /* Processes may share the file, and JSON's readers keep 53 bits. */
    const uint64_t job = (uint64_t)getpid() * 1000000000 + report->number % 1000000000;
    char *line = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&line, &length);
    for (int i = 0; out && i < report->line_count; i++)
        write_line(out, report->lines[i], job);
    if (out && fclose(out) == 0 && append(path, line, length))
        atomic_flag_clear(&warned);
    else if (!atomic_flag_test_and_set(&warned))
        gdal.CPLError(CE_Warning, CPLE_FileIO, "Cannot append to GDAL_CUDA_REPORT=%s: %s", path,
                      strerror(errno));
    free(line);
}

static const char *report_path(void)
{
    return gdal.CPLGetConfigOption("GDAL_CUDA_REPORT", "");
}

void report_begin(Report *report)
{
    static _Atomic uint64_t jobs;
    Report *outer = call_state(CALL_JOB);
    *report = (Report){.outermost = outer ? outer : report,
                       .number = outer ? 0 : ++jobs,
                       .lock = PTHREAD_MUTEX_INITIALIZER};
    call_enter(&report->frame, CALL_JOB, NULL, report->outermost);
}

void report_end(Report *report)
{
    call_leave(&report->frame);
    if (report->line_count > 0 && *report_path())
        append_report(report_path(), report);
    for (int i = 0; i < report->line_count; i++) {
        free((char *)report->lines[i]->source);
        free((char *)report->lines[i]->method);
        free(report->lines[i]);
    }
}

int report_count_running_calls(Report *report, int change)
{
    return atomic_fetch_add(&report->outermost->running_calls, change) + change;
}

void report_line_count(ReportLine *line, const char *key, uint64_t value)
{
    for (int i = 0; i < MAX_COUNTERS; i++) {
        if (!line->counters[i].key || strcmp(line->counters[i].key, key) == 0) {
            line->counters[i].key = key;
            line->counters[i].value += value;
            return;
        }
    }
}

/* The first call's names and reasons stay. */
static void add_up(ReportLine *sum, const ReportLine *part)
{
    if (!sum->source && part->source)
        sum->source = strdup(part->source);
    if (!sum->method && part->method)
        sum->method = strdup(part->method);
    if (!sum->serial_read)
        sum->serial_read = part->serial_read;
    if (!sum->reason[0])
        memcpy(sum->reason, part->reason, sizeof sum->reason);
    sum->pixels += part->pixels;
    sum->gpu_pixels += part->gpu_pixels;
    sum->stock_pixels += part->stock_pixels;
    sum->bytes_up += part->bytes_up;
    sum->bytes_down += part->bytes_down;
    sum->threads = sum->threads > part->threads ? sum->threads : part->threads;
    sum->seconds += part->seconds;
    for (int stage = 0; stage < STAGE_COUNT; stage++)
        sum->nanoseconds[stage] += part->nanoseconds[stage];
    sum->forecast.stock += part->forecast.stock;
    sum->forecast.cpu += part->forecast.cpu;
    sum->forecast.gpu += part->forecast.gpu;
    for (int i = 0; i < MAX_COUNTERS && part->counters[i].key; i++)
        report_line_count(sum, part->counters[i].key, part->counters[i].value);
}

/* NULL if out of memory. */
static ReportLine *line_for(Report *report, Operation operation)
{
    for (int i = 0; i < report->line_count; i++)
        if (report->lines[i]->operation == operation)
            return report->lines[i];
    ReportLine *line = calloc(1, sizeof *line);
    if (line) {
        line->operation = operation;
        report->lines[report->line_count++] = line;
    }
    return line;
}

void report_add(Report *report, const ReportLine *line)
{
    if (line->is_silent || self_test_running())
        return;
    gdal.CPLDebug("CUDA",
                  "%s ran on %s in %.3f s: %" PRIu64 " pixels by the plugin, %" PRIu64
                  " by stock%s%s",
                  operation_name(line->operation), where_it_ran(line), line->seconds, line->pixels,
                  line->stock_pixels, line->reason[0] ? ": " : "", line->reason);
    if (!*report_path())
        return;
    report = report->outermost;
    pthread_mutex_lock(&report->lock);
    ReportLine *sum = line_for(report, line->operation);
    if (sum)
        add_up(sum, line);
    pthread_mutex_unlock(&report->lock);
}

void report_refusal(Operation operation, const char *reason)
{
    ReportLine line = {.operation = operation};
    (void)snprintf(line.reason, sizeof line.reason, "%s", reason);
    Report report;
    report_begin(&report);
    report_add(&report, &line);
    report_end(&report);
}
