/* The symbolic relocations of the ELF modules loaded in this process. */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    void *handle;
    uintptr_t base, end;
    uintptr_t code_begin, code_end;           /* the pages of the executable segment */
    uintptr_t read_only_begin, read_only_end; /* those of the RELRO segment */
    void **relocated_data;                    /* that segment's first word, or NULL */
    const ElfW(Dyn) * dynamic;
    const ElfW(Sym) * symbols;
    const char *strings;
} ElfModule;

/* Called for each word that the loader fills with a symbol's address. */
typedef void (*SlotVisitor)(const ElfModule *module, const ElfW(Sym) * symbol, void **slot,
                            void *context);

bool elf_module_of(void *handle, ElfModule *module);

void elf_visit_slots(const ElfModule *module, SlotVisitor visit, void *context);

/* The same for every loaded module that names `library` as a dependency. */
void elf_visit_slots_of_dependents(const ElfModule *library, SlotVisitor visit, void *context);

/* Leaves the module's read-only pages writable until elf_end_writing(). For one thread at a time.
 */
bool elf_write_slot(const ElfModule *module, void **slot, void *value);
void elf_end_writing(void);
