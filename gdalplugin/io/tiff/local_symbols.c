#include "gdalplugin/io/tiff/local_symbols.h"

#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    const char *bytes;
    size_t size;
    char *loaded; /* where the library lies in memory */
} ElfFile;

/* NULL unless the file holds the whole range. */
static const void *part_of(const ElfFile *file, size_t offset, size_t size)
{
    return offset <= file->size && size <= file->size - offset ? file->bytes + offset : NULL;
}

/* Equal program headers mean that an address in the file is mapped in memory too. */
static const Elf64_Shdr *sections_if_loaded(const ElfFile *file)
{
    const Elf64_Ehdr *header = part_of(file, 0, sizeof *header);
    if (!header || memcmp(header, file->loaded, sizeof *header) != 0 ||
        header->e_phoff != sizeof *header)
        return NULL;
    const size_t segment_bytes = header->e_phnum * sizeof(Elf64_Phdr);
    const void *segments = part_of(file, header->e_phoff, segment_bytes);
    if (!segments || memcmp(segments, file->loaded + header->e_phoff, segment_bytes) != 0)
        return NULL;
    return part_of(file, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr));
}

/* The function's address, if the code there is the code in the file. */
static void *checked_address(const ElfFile *file, const Elf64_Shdr *section,
                             const Elf64_Sym *symbol)
{
    const size_t within = symbol->st_value - section->sh_addr;
    if (!(section->sh_flags & SHF_EXECINSTR) || within >= section->sh_size)
        return NULL;
    const void *code = part_of(file, section->sh_offset + within, symbol->st_size);
    char *address = file->loaded + symbol->st_value;
    return code && memcmp(code, address, symbol->st_size) == 0 ? address : NULL;
}

static void search(const ElfFile *file, const char *prefix, const char *const *names,
                   void **addresses, int count)
{
    const Elf64_Shdr *sections = sections_if_loaded(file);
    const size_t section_count = sections ? ((const Elf64_Ehdr *)file->bytes)->e_shnum : 0;
    size_t table = 0;
    while (table < section_count && sections[table].sh_type != SHT_SYMTAB)
        table++;
    if (table == section_count || sections[table].sh_link >= section_count)
        return;
    const Elf64_Shdr *text = &sections[sections[table].sh_link];
    const Elf64_Sym *symbols = part_of(file, sections[table].sh_offset, sections[table].sh_size);
    const char *strings = part_of(file, text->sh_offset, text->sh_size);
    if (!symbols || !strings || text->sh_size == 0 || strings[text->sh_size - 1] != '\0')
        return;

    const size_t skip = strlen(prefix);
    for (size_t i = 0; i < sections[table].sh_size / sizeof *symbols; i++) {
        const Elf64_Sym *symbol = &symbols[i];
        if (symbol->st_info != ELF64_ST_INFO(STB_LOCAL, STT_FUNC) ||
            symbol->st_name >= text->sh_size || symbol->st_shndx >= section_count ||
            strncmp(strings + symbol->st_name, prefix, skip) != 0)
            continue;
        for (int n = 0; n < count; n++)
            if (strcmp(strings + symbol->st_name + skip, names[n]) == 0)
                addresses[n] = checked_address(file, &sections[symbol->st_shndx], symbol);
    }
}

void local_symbols_find(const void *member, const char *prefix, const char *const *names,
                        void **addresses, int count)
{
    Dl_info library;
    const int descriptor =
        dladdr(member, &library) ? open(library.dli_fname, O_RDONLY | O_CLOEXEC) : -1;
    if (descriptor < 0)
        return;
    struct stat status;
    const size_t size = fstat(descriptor, &status) == 0 ? (size_t)status.st_size : 0;
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    close(descriptor);
    if (bytes == MAP_FAILED)
        return;
    search(&(ElfFile){bytes, size, library.dli_fbase}, prefix, names, addresses, count);
    munmap(bytes, size);
}
