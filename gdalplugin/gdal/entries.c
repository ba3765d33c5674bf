#include "gdalplugin/gdal/entries.h"

#include <sys/mman.h>
#include <unistd.h>

#include "gdalplugin/gdal/api.h"
#include "gdalplugin/gdal/prologue.h"
#include "gdalplugin/support/system.h"
#include "gdalplugin/support/threads.h"

#define FORBIDDEN "the system forbids writable code"

enum { MAX_ENTRIES = 64, REACH = 1 << 30, CACHE_LINE = 64 };

/* `jmp .`, which holds a thread until it is replaced. */
enum { WAIT_HERE = 0xfeeb };

/* A function's share of the page beside the library. */
typedef struct {
    uint8_t arrival[16]; /* where the jump leads */
    void *replacement;
    uint8_t original[MOST_MOVED_BYTES];
} Stub;

typedef struct {
    uint8_t *site;
    uint16_t first_bytes; /* as they were */
    uint8_t jump[JUMP_BYTES];
} EntryPatch;

void entries_check(Redirect *list, int count)
{
    for (Redirect *redirect = list; redirect < list + count; redirect++) {
        Prologue prologue;
        if (redirect->function)
            redirect->problem = prologue_read(redirect->function, &prologue);
    }
}

/* NOLINTBEGIN(performance-no-int-to-ptr): addresses are chosen by arithmetic */

static Stub *map_stubs_near(const ElfModule *library)
{
    const size_t bytes = MAX_ENTRIES * sizeof(Stub);
    for (uintptr_t gap = 0; gap < REACH && gap + bytes < library->base; gap += 16 * MIB) {
        void *stubs = mmap((void *)(library->base - gap - bytes), bytes, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (stubs == MAP_FAILED)
            return NULL;
        if (labs((intptr_t)stubs - (intptr_t)library->base) < REACH)
            return stubs;
        munmap(stubs, bytes);
    }
    return NULL;
}

static bool protect_code(const ElfModule *library, int protection)
{
    return mprotect((void *)library->code_begin, library->code_end - library->code_begin,
                    protection) == 0;
}

/* NOLINTEND(performance-no-int-to-ptr) */

static EntryPatch fill_stub(Stub *stub, const Redirect *redirect)
{
    Prologue prologue;
    prologue_read(redirect->function, &prologue);
    const uint8_t arrival[] = {
        0x48, 0x8d, 0x64, 0x24, (uint8_t)(8 * prologue.pushes), /* lea: undoes the pushes */
        0xff, 0x25, 5,    0,    0,
        0, /* jmp *replacement */
    };
    _Static_assert(offsetof(Stub, replacement) == sizeof arrival + 5, "the jmp's distance");
    memcpy(stub->arrival, arrival, sizeof arrival);
    stub->replacement = redirect->replacement;
    prologue_move(redirect->function, &prologue, stub->original);

    EntryPatch patch = {.site = (uint8_t *)redirect->function + prologue.site};
    memcpy(&patch.first_bytes, patch.site, sizeof patch.first_bytes);
    jump_write(patch.jump, patch.site, stub->arrival);
    return patch;
}

/* One store, which no thread sees half of unless it crosses a cache line. */
static void set_first_bytes(const EntryPatch *patch, uint16_t bytes)
{
    __asm__ volatile("movw %1, %0" : "=m"(*(uint8_t(*)[2])patch->site) : "r"(bytes) : "memory");
}

/* A jump covers several instructions, and a thread may have been stopped between two of them. So
 * newcomers are held at the first, until those threads have gone on. */
static const char *write_jumps(const EntryPatch *patches, int count)
{
    for (int i = 0; i < count; i++)
        if ((uintptr_t)patches[i].site % CACHE_LINE == CACHE_LINE - 1 && !is_only_thread())
            return "it is not aligned, and other threads are running";
    for (int i = 0; i < count; i++)
        set_first_bytes(&patches[i], WAIT_HERE);
    interrupt_other_threads();
    const bool clear = await_other_threads_moving();
    for (int i = 0; clear && i < count; i++)
        memcpy(patches[i].site + 2, patches[i].jump + 2, JUMP_BYTES - 2);
    interrupt_other_threads();
    for (int i = 0; i < count; i++) {
        uint16_t bytes = patches[i].first_bytes;
        if (clear)
            memcpy(&bytes, patches[i].jump, sizeof bytes);
        set_first_bytes(&patches[i], bytes);
    }
    return clear ? NULL : "it is not known that no other thread is inside its first instructions";
}

static const char *redirect_all(const ElfModule *library, const Redirect *list, int count)
{
    EntryPatch patches[MAX_ENTRIES];
    Stub *stubs = count <= MAX_ENTRIES ? map_stubs_near(library) : NULL;
    if (!stubs)
        return "there is no free memory within a jump's reach";
    int patch_count = 0;
    for (int i = 0; i < count; i++)
        if (list[i].function)
            patches[patch_count++] = fill_stub(&stubs[i], &list[i]);
    if (mprotect(stubs, MAX_ENTRIES * sizeof(Stub), PROT_READ | PROT_EXEC) != 0 ||
        !protect_code(library, PROT_READ | PROT_WRITE | PROT_EXEC)) {
        munmap(stubs, MAX_ENTRIES * sizeof(Stub));
        return FORBIDDEN;
    }
    for (int i = 0; i < count; i++) {
        if (list[i].function) {
            *list[i].original = stubs[i].original;
            gdal_replace_function(list[i].function, stubs[i].original);
        }
    }
    const char *problem = write_jumps(patches, patch_count);
    protect_code(library, PROT_READ | PROT_EXEC);
    return problem;
}

void entries_redirect(const ElfModule *library, Redirect *list, int count)
{
    const char *problem = redirect_all(library, list, count);
    for (int i = 0; i < count; i++)
        list[i].problem = problem;
}
