#include "gdalplugin/job/options.h"

#include <ctype.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "gdalplugin/backend/avx2/forms.h"
#include "gdalplugin/gdal/api.h"
#include "gdalplugin/gdal/option_text.h"
#include "gdalplugin/job/self_test.h"
#include "gdalplugin/support/system.h"

/* With CUDA's own context, this stays under 2 GiB of device memory. */
#define DEFAULT_MEMORY (1280 * MIB)
#define LEAST_MEMORY MIB

const char OPTIONS_XML[] =
    "<OptionList>"
    "<Option name='GDAL_CUDA_MODE' type='string-select' default='auto' "
    "description='Where jobs run'>"
    "<Value>auto</Value><Value>off</Value><Value>gpu</Value><Value>host</Value></Option>"
    "<Option name='GDAL_CUDA_REPORT' type='string' "
    "description='File to which JSON lines are appended for each job taken or declined'/>"
    "<Option name='GDAL_CUDA_VERIFY' type='boolean' default='NO' "
    "description='Also run stock, report any difference and keep the result of stock'/>"
    "<Option name='GDAL_CUDA_CPU' type='boolean' default='YES' "
    "description='Whether auto may run jobs of stock on CPU threads'/>"
    "<Option name='GDAL_CUDA_AVX2' type='boolean' default='YES' "
    "description='Whether CPU threads use AVX2 where the processor has it'/>"
    "<Option name='GDAL_CUDA_ENCODE' type='string-select' default='auto' "
    "description='What compresses the blocks of a GeoTIFF. With libtiff, they have the bytes of "
    "stock'>"
    "<Value>auto</Value><Value>libtiff</Value></Option>"
    "<Option name='GDAL_CUDA_DEVICE' type='int' "
    "description='Device number. By default processes spread over the visible devices'/>"
    "<Option name='GDAL_CUDA_MEMORY' type='string' default='1280MB' "
    "description='Cap on device memory, spelt like GDAL_CACHEMAX'/>"
    "<Option name='GDAL_CUDA_FIT_COORDINATES' type='boolean' default='YES' "
    "description='In large exact warps, fit coordinates to within 1e-7 pixel'/>"
    "<Option name='GDAL_CUDA_SELF_TEST' type='boolean' default='NO' "
    "description='Compare tiny jobs with stock first, as on an unknown GDAL release'/>"
    "<Option name='GDAL_CUDA_HOOKS' type='string-select' default='auto' "
    "description='How calls are redirected. Read when the plugin loads'>"
    "<Value>auto</Value><Value>slots</Value><Value>entries</Value></Option>"
    "<Option name='GDAL_CUDA_POOL' type='boolean' default='YES' "
    "description='Whether device buffers share allocations. Read once'/>"
    "</OptionList>";

typedef struct {
    const char *name;
    const char *valid;
    bool (*parse)(const char *text, Options *options);
    _Atomic uint64_t warned_about; /* the hash of the last wrong value */
} Option;

static bool parse_mode(const char *text, Options *options)
{
    static const char *const names[] = {
        [MODE_AUTO] = "auto", [MODE_OFF] = "off", [MODE_GPU] = "gpu", [MODE_HOST] = "host"};
    for (int mode = 0; mode < COUNT_OF(names); mode++) {
        if (EQUAL(text, names[mode])) {
            options->mode = (Mode)mode;
            return true;
        }
    }
    return false;
}

/* For a flag that a lower layer reads. */
static bool check_flag(const char *text, Options *options)
{
    (void)options;
    return parse_flag(text, &(bool){false});
}

static bool parse_verify(const char *text, Options *options)
{
    return parse_flag(text, &options->verify);
}

static bool parse_fit(const char *text, Options *options)
{
    return parse_flag(text, &options->fits_coordinates);
}

static bool parse_cpu(const char *text, Options *options)
{
    return parse_flag(text, &options->allows_cpu);
}

static bool parse_avx2(const char *text, Options *options)
{
    bool allowed = true;
    const bool parsed = parse_flag(text, &allowed);
    options->uses_avx2 &= allowed;
    return parsed;
}

static bool parse_encode(const char *text, Options *options)
{
    options->encodes_by_kernels = !EQUAL(text, "libtiff");
    return EQUAL(text, "auto") || EQUAL(text, "libtiff");
}

static bool parse_device(const char *text, Options *options)
{
    char *end = NULL;
    const long device = strtol(text, &end, 10);
    if (*end || device < 0 || device > INT16_MAX)
        return false;
    options->device = (int)device;
    return true;
}

/* Bytes in one of `unit`, or 0. As in GDAL_CACHEMAX, a bare number below 100000 means megabytes. */
static double unit_size(const char *unit, double number)
{
    static const char prefixes[] = "KMGT";
    if (!*unit)
        return number < 100000 ? (double)MIB : 1;
    if (EQUAL(unit, "%"))
        return number <= 100 ? (double)gdal.CPLGetUsablePhysicalRAM() / 100 : 0;
    const char *prefix = strchr(prefixes, toupper((unsigned char)*unit));
    if (prefix && (!unit[1] || EQUAL(unit + 1, "B") || EQUAL(unit + 1, "iB")))
        return (double)(1ULL << (10 * (prefix - prefixes + 1)));
    return EQUAL(unit, "B") ? 1 : 0;
}

static bool parse_memory(const char *text, Options *options)
{
    char *unit = NULL;
    const double number = gdal.CPLStrtod(text, &unit);
    const double bytes = number * unit_size(unit + strspn(unit, " "), number);
    if (!(bytes > 0 && bytes < 0x1p62))
        return false;
    options->memory = bytes < (double)LEAST_MEMORY ? LEAST_MEMORY : (size_t)bytes;
    return true;
}

static uint64_t hash_of(const char *text)
{
    uint64_t hash = 1;
    for (; *text; text++)
        hash = hash * 131 + (unsigned char)*text;
    return hash;
}

static void read_option(Option *option, Options *options)
{
    char text[OPTION_TEXT_BYTES];
    if (option_text(option->name, text) && (!*text || option->parse(text, options)))
        return;
    const char *value = gdal.CPLGetConfigOption(option->name, "");
    if (atomic_exchange(&option->warned_about, hash_of(value)) != hash_of(value))
        gdal.CPLError(CE_Warning, CPLE_IllegalArg, "%s=%s is ignored: use %s", option->name, value,
                      option->valid);
}

Options options_read(void)
{
    static Option known[] = {
        {"GDAL_CUDA_MODE", "auto, off, gpu or host", parse_mode, 0},
        {"GDAL_CUDA_VERIFY", "YES or NO", parse_verify, 0},
        {"GDAL_CUDA_FIT_COORDINATES", "YES or NO", parse_fit, 0},
        {"GDAL_CUDA_CPU", "YES or NO", parse_cpu, 0},
        {"GDAL_CUDA_AVX2", "YES or NO", parse_avx2, 0},
        {"GDAL_CUDA_ENCODE", "auto or libtiff", parse_encode, 0},
        {"GDAL_CUDA_DEVICE", "a device number, counted from 0", parse_device, 0},
        {"GDAL_CUDA_MEMORY", "a size such as 512, 512MB, 2GB or 10%", parse_memory, 0},
        {"GDAL_CUDA_SELF_TEST", "YES or NO", check_flag, 0},
        {"GDAL_CUDA_POOL", "YES or NO", check_flag, 0},
    };
    Options options = {MODE_AUTO,
                       .fits_coordinates = true,
                       .allows_cpu = true,
                       .uses_avx2 = cpu_has_avx2(),
                       .encodes_by_kernels = !self_test_running(), /* which compares files */
                       .device = ANY_DEVICE,
                       .memory = DEFAULT_MEMORY};
    if (self_test_running()) {
        options.mode = self_test_side() == SELF_TEST_STOCK ? MODE_OFF : MODE_HOST;
        return options;
    }
    for (int i = 0; i < COUNT_OF(known); i++)
        read_option(&known[i], &options);
    return options;
}
