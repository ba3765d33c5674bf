#include "gdalplugin/gdal/rebind.h"

#include <dlfcn.h>

#include "gdalplugin/gdal/api.h"
#include "gdalplugin/gdal/slot_index.h"

typedef struct {
    Hook *hooks;
    int count;
} HookList;

/* A lazily bound slot holds a stub of its own module until its first call. Any other address
 * belongs to someone else's interposer, which we leave alone. */
static bool leads_to(const ElfModule *module, void *const *slot, const void *function)
{
    const uintptr_t address = (uintptr_t)*slot;
    return *slot == function || (address >= module->base && address < module->end);
}

static void find_original(const ElfModule *module, const char *symbol, void **slot, void *context)
{
    const Hook *hook = context;
    void *original = *hook->original ? NULL : gdal_symbol(symbol);
    if (original && leads_to(module, slot, original))
        *hook->original = (AnyFunction)original;
}

static void redirect(const ElfModule *module, const char *symbol, void **slot, void *context)
{
    Hook *hook = context;
    void *original = (void *)*hook->original;
    /* A stub may stand for an overload that the pattern happens to match. */
    const bool is_ours = *slot == original || (leads_to(module, slot, original) &&
                                               dlsym(module->handle, symbol) == original);
    if (original && is_ours && elf_write_slot(module, slot, (void *)hook->hook))
        hook->slots++;
}

static void redirect_if_hooked(const ElfModule *module, const char *symbol, void **slot,
                               void *context)
{
    const HookList *list = context;
    for (int i = 0; i < list->count; i++)
        if (symbol_matches(list->hooks[i].symbol, symbol))
            redirect(module, symbol, slot, &list->hooks[i]);
}

const char *rebind(Hook *hooks, int count)
{
    for (Hook *hook = hooks; hook < hooks + count; hook++) {
        visit_gdal_slots(hook->symbol, find_original, hook);
        if (!*hook->original && !hook->optional)
            return hook->symbol;
        if (!*hook->original) /* an entry point that libgdal exports but never calls itself */
            *hook->original = (AnyFunction)gdal_symbol(hook->symbol);
    }
    const char *missing = NULL;
    for (Hook *hook = hooks; hook < hooks + count && !missing; hook++) {
        visit_gdal_slots(hook->symbol, redirect, hook);
        missing = hook->slots || hook->optional ? NULL : hook->symbol;
    }
    elf_end_writing();
    if (gdal_module() && !missing)
        elf_visit_slots_of_dependents(gdal_module(), redirect_if_hooked, &(HookList){hooks, count});
    return missing;
}

static void find_import(const ElfModule *module, const char *symbol, void **slot, void *address)
{
    *(void **)address = leads_to(module, slot, NULL) ? gdal_symbol(symbol) : *slot;
}

void *gdal_import(const char *symbol)
{
    void *address = NULL;
    visit_gdal_slots(symbol, find_import, (void *)&address);
    return address;
}
