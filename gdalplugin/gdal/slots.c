#include "gdalplugin/gdal/slots.h"

#include <dlfcn.h>

#include "gdalplugin/gdal/api.h"

#define READ_ONLY "the system keeps libgdal's tables read-only"

/* libgdal has tens of thousands of slots, so a filter of addresses spares most of them the search.
 */
enum { FILTER_SIZE = 4096 };

typedef struct {
    Redirect *list;
    int count;
    bool may_hold[FILTER_SIZE];
} Search;

static size_t filter_place(uintptr_t address)
{
    return address / 16 % FILTER_SIZE;
}

static void search_begin(Search *search, Redirect *list, int count)
{
    *search = (Search){.list = list, .count = count};
    for (int i = 0; i < count; i++)
        search->may_hold[filter_place((uintptr_t)list[i].function)] = true;
}

static Redirect *find_by_address(const Search *search, uintptr_t address)
{
    if (!address || !search->may_hold[filter_place(address)])
        return NULL;
    for (int i = 0; i < search->count; i++)
        if ((uintptr_t)search->list[i].function == address)
            return &search->list[i];
    return NULL;
}

static Redirect *find_by_symbol(const Search *search, const ElfModule *module,
                                const ElfW(Sym) * symbol)
{
    if (symbol->st_shndx != SHN_UNDEF)
        return find_by_address(search, module->base + symbol->st_value);
    for (int i = 0; i < search->count; i++)
        if (search->list[i].function &&
            strcmp(search->list[i].symbol, module->strings + symbol->st_name) == 0)
            return &search->list[i];
    return NULL;
}

/* A lazily bound slot holds a stub of its own module until its first call. */
static bool is_unbound(const ElfModule *module, const void *address)
{
    return (uintptr_t)address >= module->base && (uintptr_t)address < module->end;
}

static bool leads_to_function(const ElfModule *module, const void *address,
                              const Redirect *redirect)
{
    if (address != redirect->function && is_unbound(module, address)) {
        address = dlsym(RTLD_DEFAULT, redirect->symbol);
        if (!address)
            return true;
    }
    return gdal_function_is(address, redirect->function, redirect->symbol);
}

static void count_slot(const ElfModule *module, const ElfW(Sym) * symbol, void **slot, void *search)
{
    Redirect *redirect = find_by_address(search, module->base + symbol->st_value);
    if (!redirect)
        return;
    redirect->slots++;
    if (!leads_to_function(module, *slot, redirect))
        redirect->problem = FOREIGN_HOOK;
}

void slots_check(const ElfModule *library, Redirect *list, int count)
{
    Search search;
    search_begin(&search, list, count);
    elf_visit_slots(library, count_slot, &search);
}

static void redirect_own_slot(const ElfModule *module, const ElfW(Sym) * symbol, void **slot,
                              void *search)
{
    Redirect *redirect = find_by_address(search, module->base + symbol->st_value);
    if (redirect && !elf_write_slot(module, slot, redirect->replacement))
        redirect->problem = READ_ONLY;
}

void slots_redirect(const ElfModule *library, Redirect *list, int count)
{
    Search search;
    search_begin(&search, list, count);
    elf_visit_slots(library, redirect_own_slot, &search);
    elf_end_writing();
}

static void redirect_dependents_slot(const ElfModule *module, const ElfW(Sym) * symbol, void **slot,
                                     void *search)
{
    const Redirect *redirect = find_by_symbol(search, module, symbol);
    if (redirect && leads_to_function(module, *slot, redirect))
        elf_write_slot(module, slot, redirect->replacement);
}

void slots_redirect_in_dependents(const ElfModule *library, Redirect *list, int count)
{
    Search search;
    search_begin(&search, list, count);
    elf_visit_slots_of_dependents(library, redirect_dependents_slot, &search);
}

void virtual_tables_redirect(const ElfModule *library, Redirect *list, int count)
{
    Search search;
    search_begin(&search, list, count);
    /* Linkers put the tables before the dynamic section, and the GOT after it. The GOT must stay:
     * it may hold the address that the inlined call is tested against. */
    for (void **word = library->relocated_data; word && word < (void **)library->dynamic; word++) {
        Redirect *redirect = find_by_address(&search, (uintptr_t)*word);
        if (redirect && !elf_write_slot(library, word, redirect->replacement))
            redirect->problem = READ_ONLY;
    }
    elf_end_writing();
}

typedef struct {
    const char *symbol;
    void *address;
} Import;

static void find_import(const ElfModule *module, const ElfW(Sym) * symbol, void **slot,
                        void *context)
{
    Import *import = context;
    if (symbol->st_shndx == SHN_UNDEF &&
        strcmp(module->strings + symbol->st_name, import->symbol) == 0)
        import->address = is_unbound(module, *slot) ? gdal_symbol(import->symbol) : *slot;
}

void *gdal_import(const char *symbol)
{
    Import import = {symbol, NULL};
    ElfModule library;
    if (elf_module_of(gdal_library(), &library))
        elf_visit_slots(&library, find_import, &import);
    return import.address;
}
