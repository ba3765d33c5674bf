#include "gdalplugin/gdal/rebind.h"

#include <dlfcn.h>
#include <string.h>

#include "gdalplugin/gdal/api.h"
#include "gdalplugin/gdal/elf_module.h"

typedef struct {
    Hook *hooks;
    int count;
} HookList;

static bool name_matches(const char *pattern, const char *name)
{
    for (; *pattern && *pattern == *name; pattern++)
        name++;
    return *pattern == '*' || *pattern == *name;
}

static Hook *hook_for(const HookList *list, const char *symbol)
{
    for (int i = 0; i < list->count; i++)
        if (name_matches(list->hooks[i].symbol, symbol))
            return &list->hooks[i];
    return NULL;
}

/* A lazily bound slot holds a stub of its own module until its first call. Any other address
 * belongs to someone else's interposer, which we leave alone. */
static bool leads_to(const ElfModule *module, void *const *slot, const void *function)
{
    const uintptr_t address = (uintptr_t)*slot;
    return *slot == function || (address >= module->base && address < module->end);
}

static void find_original(const ElfModule *module, const char *symbol, void **slot, void *context)
{
    const Hook *hook = hook_for(context, symbol);
    if (!hook || *hook->original)
        return;
    void *original = gdal_symbol(symbol);
    if (original && leads_to(module, slot, original))
        *hook->original = (AnyFunction)original;
}

static void redirect(const ElfModule *module, const char *symbol, void **slot, void *context)
{
    Hook *hook = hook_for(context, symbol);
    if (!hook || !*hook->original)
        return;
    /* This also rules out an overload that the pattern happens to match. */
    void *original = dlsym(module->handle, symbol);
    if (original == (void *)*hook->original && leads_to(module, slot, original) &&
        elf_write_slot(module, slot, (void *)hook->hook))
        hook->slots++;
}

static const char *first_missing(const HookList *list, bool needs_slots)
{
    for (int i = 0; i < list->count; i++) {
        const Hook *hook = &list->hooks[i];
        if (!hook->optional && (!*hook->original || (needs_slots && !hook->slots)))
            return hook->symbol;
    }
    return NULL;
}

/* For hooks on entry points that libgdal exports but never calls itself. */
static void find_optional_originals(const HookList *list)
{
    for (int i = 0; i < list->count; i++)
        if (list->hooks[i].optional && !*list->hooks[i].original)
            *list->hooks[i].original = (AnyFunction)gdal_symbol(list->hooks[i].symbol);
}

const char *rebind(Hook *hooks, int count)
{
    HookList list = {hooks, count};
    ElfModule library;
    if (count == 0)
        return NULL;
    if (!elf_module_of(gdal_library(), &library))
        return hooks[0].symbol;
    if (first_missing(&list, true) || !hooks[0].slots) {
        elf_visit_slots(&library, find_original, &list);
        if (first_missing(&list, false))
            return first_missing(&list, false);
        find_optional_originals(&list);
        elf_visit_slots(&library, redirect, &list);
    }
    elf_visit_slots_of_dependents(&library, redirect, &list);
    return first_missing(&list, true);
}

typedef struct {
    const char *symbol;
    void *address;
} Import;

static void find_import(const ElfModule *module, const char *symbol, void **slot, void *context)
{
    Import *import = context;
    if (symbol[0] != import->symbol[0] || strcmp(symbol, import->symbol) != 0)
        return;
    import->address = leads_to(module, slot, NULL) ? gdal_symbol(symbol) : *slot;
}

void *gdal_import(const char *symbol)
{
    Import import = {symbol, NULL};
    ElfModule library;
    if (elf_module_of(gdal_library(), &library))
        elf_visit_slots(&library, find_import, &import);
    return import.address;
}
