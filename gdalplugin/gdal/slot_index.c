#include "gdalplugin/gdal/slot_index.h"

#include <pthread.h>
#include <stdlib.h>

#include "gdalplugin/gdal/api.h"

/* Slots are hashed by this many characters of their names, so a longer pattern finds its bucket. */
enum { KEY_LENGTH = 24, BUCKETS = 4096 };

typedef struct {
    uint32_t name; /* in the module's strings */
    uint32_t next; /* counted from 1 */
    void **slot;
} Entry;

static ElfModule module;
static Entry *entries;
static uint32_t entry_count, entry_capacity;
static uint32_t buckets[BUCKETS];
static bool complete;

bool symbol_matches(const char *pattern, const char *symbol)
{
    for (; *pattern && *pattern == *symbol; pattern++)
        symbol++;
    return *pattern == '*' || *pattern == *symbol;
}

static uint32_t *bucket_of(const char *name)
{
    uint64_t key[KEY_LENGTH / sizeof(uint64_t)] = {0};
    memcpy(key, name, strnlen(name, KEY_LENGTH));
    return &buckets[(((key[0] * 31 + key[1]) * 31 + key[2]) * 0x9E3779B97F4A7C15ULL >> 40) %
                    BUCKETS];
}

static void add_entry(const ElfModule *owner, const char *symbol, void **slot, void *context)
{
    (void)context;
    if (entry_count == entry_capacity) {
        entry_capacity += 1 << 16;
        Entry *moved = complete ? realloc(entries, entry_capacity * sizeof *moved) : NULL;
        complete = moved != NULL;
        entries = moved ? moved : entries;
    }
    if (!complete)
        return;
    uint32_t *bucket = bucket_of(symbol);
    entries[entry_count++] = (Entry){(uint32_t)(symbol - owner->strings), *bucket, slot};
    *bucket = entry_count;
}

static void build(void)
{
    complete = elf_module_of(gdal_library(), &module);
    if (complete)
        elf_visit_slots(&module, add_entry, NULL);
}

const ElfModule *gdal_module(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, build);
    return complete ? &module : NULL;
}

void visit_gdal_slots(const char *pattern, SlotVisitor visit, void *context)
{
    if (!gdal_module())
        return;
    const bool keyed = !memchr(pattern, '*', strnlen(pattern, KEY_LENGTH));
    for (uint32_t at = keyed ? *bucket_of(pattern) : entry_count; at;
         at = keyed ? entries[at - 1].next : at - 1) {
        const char *symbol = module.strings + entries[at - 1].name;
        if (symbol_matches(pattern, symbol))
            visit(&module, symbol, entries[at - 1].slot, context);
    }
}
