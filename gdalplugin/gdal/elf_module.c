#include "gdalplugin/gdal/elf_module.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* NOLINTBEGIN(performance-no-int-to-ptr): ELF describes addresses as integers */

enum { MAX_DEPENDENTS = 256 };

static uintptr_t page_of(uintptr_t address)
{
    return address & ~((uintptr_t)sysconf(_SC_PAGESIZE) - 1);
}

static uintptr_t dynamic_value(const ElfModule *module, ElfW(Sxword) tag)
{
    for (const ElfW(Dyn) *entry = module->dynamic; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* glibc relocates these addresses in place; musl and the vDSO leave them relative. */
static const void *dynamic_address(const ElfModule *module, ElfW(Sxword) tag)
{
    const uintptr_t value = dynamic_value(module, tag);
    return (const void *)(value && value < module->base ? module->base + value : value);
}

static bool describe(const struct dl_phdr_info *info, ElfModule *module)
{
    *module = (ElfModule){.base = info->dlpi_addr};
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        const uintptr_t begin = info->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_DYNAMIC)
            module->dynamic = (const ElfW(Dyn) *)begin;
        if (segment->p_type == PT_LOAD)
            module->end = begin + segment->p_memsz;
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
            module->code_begin = module->code_begin ? module->code_begin : page_of(begin);
            module->code_end = begin + segment->p_memsz;
        }
        if (segment->p_type == PT_GNU_RELRO) {
            module->relocated_data = (void **)((begin + 7) / 8 * 8);
            module->read_only_begin = page_of(begin);
            module->read_only_end = page_of(begin + segment->p_memsz);
        }
    }
    if (!module->dynamic)
        return false;
    module->symbols = dynamic_address(module, DT_SYMTAB);
    module->strings = dynamic_address(module, DT_STRTAB);
    return module->symbols && module->strings;
}

static int find_by_dynamic_section(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    ElfModule *wanted = context;
    ElfModule module;
    if (!describe(info, &module) || module.dynamic != wanted->dynamic)
        return 0;
    *wanted = module;
    return 1;
}

bool elf_module_of(void *handle, ElfModule *module)
{
    struct link_map *map = NULL;
    if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, (void *)&map) != 0)
        return false;
    module->dynamic = map->l_ld;
    const bool found = dl_iterate_phdr(find_by_dynamic_section, module) != 0;
    module->handle = handle;
    return found;
}

static void visit_table(const ElfModule *module, ElfW(Sxword) table_tag, ElfW(Sxword) size_tag,
                        size_t first, SlotVisitor visit, void *context)
{
    const ElfW(Rela) *table = dynamic_address(module, table_tag);
    const size_t count = table ? dynamic_value(module, size_tag) / sizeof *table : 0;
    for (size_t i = first; i < count; i++) {
        const ElfW(Xword) type = ELF64_R_TYPE(table[i].r_info);
        if (type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT ||
            (type == R_X86_64_64 && table[i].r_addend == 0))
            visit(module, &module->symbols[ELF64_R_SYM(table[i].r_info)],
                  (void **)(module->base + table[i].r_offset), context);
    }
}

void elf_visit_slots(const ElfModule *module, SlotVisitor visit, void *context)
{
    const size_t without_symbol = dynamic_value(module, DT_RELACOUNT);
    visit_table(module, DT_RELA, DT_RELASZ, without_symbol, visit, context);
    visit_table(module, DT_JMPREL, DT_PLTRELSZ, 0, visit, context);
}

typedef struct {
    const char *soname;
    char *paths[MAX_DEPENDENTS];
    int count;
} Dependents;

static int note_if_dependent(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    Dependents *dependents = context;
    ElfModule module;
    if (!describe(info, &module))
        return 0;
    for (const ElfW(Dyn) *entry = module.dynamic; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_NEEDED &&
            strcmp(module.strings + entry->d_un.d_val, dependents->soname) == 0) {
            dependents->paths[dependents->count++] = strdup(info->dlpi_name);
            break;
        }
    }
    return dependents->count == MAX_DEPENDENTS;
}

void elf_visit_slots_of_dependents(const ElfModule *library, SlotVisitor visit, void *context)
{
    Dependents dependents = {.soname = library->strings + dynamic_value(library, DT_SONAME)};
    dl_iterate_phdr(note_if_dependent, &dependents);
    for (int i = 0; i < dependents.count; i++) {
        /* Opening waits for a load in progress on another thread, and holds off an unload. */
        char *path = dependents.paths[i];
        void *handle = path ? dlopen(*path ? path : NULL, RTLD_LAZY | RTLD_NOLOAD) : NULL;
        ElfModule module;
        if (elf_module_of(handle, &module))
            elf_visit_slots(&module, visit, context);
        elf_end_writing();
        if (handle)
            dlclose(handle);
        free(path);
    }
}

/* A function that many classes inherit has hundreds of slots, so the pages stay open. */
static uintptr_t open_begin, open_end;

void elf_end_writing(void)
{
    if (open_begin)
        (void)mprotect((void *)open_begin, open_end - open_begin, PROT_READ);
    open_begin = open_end = 0;
}

bool elf_write_slot(const ElfModule *module, void **slot, void *value)
{
    const uintptr_t begin = module->read_only_begin;
    const uintptr_t end = module->read_only_end;
    if ((uintptr_t)slot >= begin && (uintptr_t)slot < end && open_begin != begin) {
        elf_end_writing();
        if (mprotect((void *)begin, end - begin, PROT_READ | PROT_WRITE) != 0)
            return false;
        open_begin = begin;
        open_end = end;
    }
    __atomic_store_n(slot, value, __ATOMIC_RELEASE);
    return true;
}

/* NOLINTEND(performance-no-int-to-ptr) */
