#include "gdalplugin/gdal/hooks.h"

#include <stdarg.h>
#include <stdatomic.h>

#include "gdalplugin/gdal/entries.h"
#include "gdalplugin/gdal/option_text.h"
#include "gdalplugin/gdal/release.h"
#include "gdalplugin/gdal/slots.h"
#include "gdalplugin/support/system.h"

enum { MAX_SPELLINGS = 3 };

typedef struct {
    HookGroup group;
    void *gate;
    void **stock;
    struct {
        int first_release;
        const char *symbol;
    } spellings[MAX_SPELLINGS];
} Hook;

/* Every call passes a gate that its whole group shares. So other threads never meet half a group,
 * and a group that fails midway needs no undoing. The gate is assembly because it must pass on any
 * arguments. */
#define GROUP(name) __attribute__((used)) _Atomic bool gate_of_##name;
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define HOOK(group, name, result, parameters, ...)                                                 \
    result(*stock_##name) parameters;                                                              \
    __attribute__((used)) static __typeof__(on_##name) *const keep_##name = on_##name;             \
    __asm__(".pushsection .text\n"                                                                 \
            ".globl hooked_" #name "\n"                                                            \
            ".hidden hooked_" #name "\n"                                                           \
            ".type hooked_" #name ", @function\n"                                                  \
            "hooked_" #name ":\n"                                                                  \
            "    endbr64\n"                                                                        \
            "    cmpb $0, gate_of_" #group "(%rip)\n"                                              \
            "    jne on_" #name "\n"                                                               \
            "    jmp *stock_" #name "(%rip)\n"                                                     \
            ".popsection\n");
/* NOLINTEND(bugprone-macro-parentheses) */
#include "gdalplugin/gdal/hooks.def"
#undef GROUP
#undef HOOK

static const Hook HOOKS[] = {
#define GROUP(name)
#define FROM(major, minor, patch, symbol)                                                          \
    {                                                                                              \
        GDAL_COMPUTE_VERSION(major, minor, patch), symbol                                          \
    }
#define HOOK(group, name, result, parameters, ...)                                                 \
    {HOOKS_##group, (void *)hooked_##name, (void **)&stock_##name, {__VA_ARGS__}},
#include "gdalplugin/gdal/hooks.def"
#undef GROUP
#undef HOOK
};

static struct {
    const char *key;
    _Atomic bool *gate;
    char failure[256];
} groups[] = {
#define GROUP(name) {"HOOKS_" #name, &gate_of_##name, ""},
#define HOOK(...)
#include "gdalplugin/gdal/hooks.def"
#undef GROUP
#undef HOOK
};

enum { HOOK_COUNT = COUNT_OF(HOOKS) };

/* By hook. One without a function is not set. */
static Redirect redirects[HOOK_COUNT];
static bool installed, by_entries;

__attribute__((format(printf, 2, 3))) static void fail(HookGroup group, const char *format, ...)
{
    if (groups[group].failure[0])
        return;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(groups[group].failure, sizeof groups[group].failure, format, arguments);
    va_end(arguments);
}

/* Takes the hooks of failed groups off the list, after failing those with a redirect that did. */
static void drop_failed_groups(void)
{
    for (int i = 0; i < HOOK_COUNT; i++)
        if (redirects[i].function && redirects[i].problem)
            fail(HOOKS[i].group, "%s: %s", redirects[i].symbol, redirects[i].problem);
    for (int i = 0; i < HOOK_COUNT; i++)
        if (groups[HOOKS[i].group].failure[0])
            redirects[i].function = NULL;
}

static const char *symbol_in_this_release(const Hook *hook)
{
    const char *symbol = NULL;
    for (int i = 0; i < MAX_SPELLINGS && hook->spellings[i].first_release; i++)
        if (gdal_release() >= hook->spellings[i].first_release)
            symbol = hook->spellings[i].symbol;
    return symbol;
}

static void find_functions(void)
{
    for (int i = 0; i < HOOK_COUNT; i++) {
        const char *symbol = symbol_in_this_release(&HOOKS[i]);
        *HOOKS[i].stock = symbol ? gdal_symbol(symbol) : NULL;
        redirects[i] = (Redirect){.symbol = symbol,
                                  .function = *HOOKS[i].stock,
                                  .replacement = HOOKS[i].gate,
                                  .original = HOOKS[i].stock};
        if (symbol && !redirects[i].function)
            fail(HOOKS[i].group, "this libgdal does not export %s", symbol);
    }
}

/* Only GDAL's programs call the hook of HOOKS_STATUS. */
static bool lacks_slot(int hook)
{
    return redirects[hook].function && redirects[hook].slots == 0 &&
           HOOKS[hook].group != HOOKS_STATUS;
}

/* Slots leave the code as it is, so they come first. WarpRegion is called from its own source file
 * only: if even that call has a slot, the compiler and the linker have left them all. */
static bool needs_entries(void)
{
    char wanted[OPTION_TEXT_BYTES];
    option_text("GDAL_CUDA_HOOKS", wanted);
    if (EQUAL(wanted, "entries") || EQUAL(wanted, "slots"))
        return EQUAL(wanted, "entries");
    if (*wanted && !EQUAL(wanted, "auto"))
        gdal.CPLError(CE_Warning, CPLE_IllegalArg,
                      "GDAL_CUDA_HOOKS=%s is ignored: use auto, slots or entries", wanted);
    for (int i = 0; i < HOOK_COUNT; i++)
        if (lacks_slot(i))
            return true;
    return false;
}

static void set_by_entries(const ElfModule *library)
{
    entries_check(redirects, HOOK_COUNT);
    drop_failed_groups();
    entries_redirect(library, redirects, HOOK_COUNT);
    drop_failed_groups();
    virtual_tables_redirect(library, redirects, HOOK_COUNT);
}

static void set_by_slots(const ElfModule *library)
{
    for (int i = 0; i < HOOK_COUNT; i++)
        if (lacks_slot(i))
            redirects[i].problem = "this libgdal calls it without a slot";
    drop_failed_groups();
    slots_redirect(library, redirects, HOOK_COUNT);
}

void hooks_install(void)
{
    ElfModule library;
    if (!elf_module_of(gdal_library(), &library)) {
        hooks_refuse("libgdal's dynamic section cannot be read");
        return;
    }
    if (!installed) {
        installed = true;
        find_functions();
        slots_check(&library, redirects, HOOK_COUNT);
        drop_failed_groups();
        by_entries = needs_entries();
        (by_entries ? set_by_entries : set_by_slots)(&library);
        drop_failed_groups();
        for (int group = 0; group < HOOK_GROUP_COUNT; group++)
            *groups[group].gate = !groups[group].failure[0];
    }
    if (!by_entries)
        slots_redirect_in_dependents(&library, redirects, HOOK_COUNT);
}

void hooks_refuse(const char *why)
{
    for (int group = 0; group < HOOK_GROUP_COUNT; group++)
        fail((HookGroup)group, "%s", why);
}

const char *hooks_inactive(HookGroup group)
{
    if (*groups[group].gate)
        return NULL;
    return groups[group].failure[0] ? groups[group].failure : "the hooks were not set";
}

const char *hook_group_key(HookGroup group)
{
    return groups[group].key;
}

const char *hooks_mechanism(void)
{
    return by_entries ? "entries" : "slots";
}
