/* Jumps at the entries of small functions, written here in machine code. */
#include "unit.h"

#include <stdatomic.h>
#include <sys/mman.h>

#include "gdalplugin/gdal/entries.h"
#include "gdalplugin/gdal/prologue.h"
#include "gdalplugin/support/system.h"

enum { PAGE = 4096, HOOK_ADDS = 1000, THREADS = 3, ROUNDS = 150 };

typedef long (*Function)(long);

typedef struct {
    const char *bytes;
    size_t size;
} Code;

#define CODE(text)                                                                                 \
    {                                                                                              \
        text, sizeof(text) - 1                                                                     \
    }
#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define ADD_ONE "\x48\x8d\x47\x01" /* lea 1(%rdi),%rax */

/* Each returns its argument plus one. */
static const Code FUNCTIONS[] = {
    /* mulsd %xmm0,%xmm0, which is slow, so that interrupts tend to come just after it */
    CODE("\xf2\x0f\x59\xc0" ADD_ONE "\xc3"),
    /* push %r15; push %r14; push %r13 */
    CODE("\x41\x57\x41\x56\x41\x55" ADD_ONE "\x41\x5d\x41\x5e\x41\x5f\xc3"),
    /* push %rbp; mov %rsp,%rbp; push %r15 */
    CODE(ENDBR64 "\x55\x48\x89\xe5\x41\x57" ADD_ONE "\x41\x5f\x5d\xc3"),
    /* push %rbp; push %rbx; sub $8,%rsp */
    CODE("\x55\x53\x48\x83\xec\x08" ADD_ONE "\x59\x5b\x5d\xc3"),
    /* test %rdi,%rdi; je to a mov $1,%eax, short and long */
    CODE("\x48\x85\xff\x74\x05" ADD_ONE "\xc3\xb8\x01\0\0\0\xc3"),
    CODE("\x48\x85\xff\x0f\x84\x05\0\0\0" ADD_ONE "\xc3\xb8\x01\0\0\0\xc3"),
    /* mov one(%rip),%rax; add %rdi,%rax */
    CODE(ENDBR64 "\x48\x8b\x05\x04\0\0\0\x48\x01\xf8\xc3\x01\0\0\0\0\0\0\0"),
    /* movapd %xmm1,%xmm3; pxor %xmm1,%xmm1 */
    CODE("\x66\x0f\x28\xd9\x66\x0f\xef\xc9" ADD_ONE "\xc3"),
    /* mov %fs:0x28,%rax */
    CODE("\x64\x48\x8b\x04\x25\x28\0\0\0" ADD_ONE "\xc3"),
};

static Function original;

static long hook(long argument)
{
    return original(argument) + HOOK_ADDS;
}

static Function load(Code code)
{
    void *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(page != MAP_FAILED);
    memcpy(page, code.bytes, code.size);
    assert_int_equal(mprotect(page, PAGE, PROT_READ | PROT_EXEC), 0);
    return (Function)page;
}

static const char *set_hook(Function function)
{
    const uintptr_t page = (uintptr_t)function;
    const ElfModule library = {.base = page, .code_begin = page, .code_end = page + PAGE};
    Redirect redirect = {.function = function, .replacement = hook, .original = (void **)&original};
    entries_check(&redirect, 1);
    if (!redirect.problem)
        entries_redirect(&library, &redirect, 1);
    return redirect.problem;
}

static void calls_reach_the_hook_and_then_the_function(void **state)
{
    (void)state;
    for (int i = 0; i < COUNT_OF(FUNCTIONS); i++) {
        const Function function = load(FUNCTIONS[i]);
        assert_int_equal(function(4), 5);
        assert_null(set_hook(function));
        for (long argument = 0; argument < 2; argument++) {
            assert_int_equal(function(argument), argument + 1 + HOOK_ADDS);
            assert_int_equal(original(argument), argument + 1);
        }
        assert_string_equal(set_hook(function), FOREIGN_HOOK);
    }
}

static void doubtful_entries_are_left_as_they_are(void **state)
{
    (void)state;
    const Code cases[] = {
        CODE("\x50\xe8\0\0\0\0"),                 /* a call */
        CODE("\x31\xc0\xc3\x90\x90"),             /* a function of three bytes */
        CODE("\xff\xe7\x55\x55\x55"),             /* one of two, before another function */
        CODE("\x85\xff\x74\xfc\x55"),             /* a branch back into the jump */
        CODE("\xcc\x57\x41\x56\x41\x55"),         /* a breakpoint */
        CODE("\xff\x25\0\0\0\0"),                 /* another library's jump */
        CODE("\x48\xb8\0\0\0\0\0\0\0\0\xff\xe0"), /* the same through %rax */
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const Function function = load(cases[i]);
        assert_non_null(set_hook(function));
        assert_memory_equal(function, cases[i].bytes, cases[i].size);
    }
}

static _Atomic Function target;
static _Atomic long calls, wrong_results;

static void *keep_calling(void *unused)
{
    (void)unused;
    for (Function function = NULL; (function = target); calls++) {
        for (int i = 0; i < 1000; i++) {
            const long result = function(1);
            if (result != 2 && result != 2 + HOOK_ADDS)
                wrong_results++;
        }
    }
    return NULL;
}

/* The threads spend much of their time between the first instructions, so a jump written without
 * care crashes within a few rounds. */
static void other_threads_may_be_inside_the_function(void **state)
{
    (void)state;
#ifdef __SANITIZE_THREAD__
    skip(); /* it does not see that writing code orders anything */
#endif
    pthread_t threads[THREADS];
    target = load(FUNCTIONS[0]);
    for (int i = 0; i < THREADS; i++)
        assert_true(start_thread(&threads[i], keep_calling, NULL));
    for (int round = 0; round < ROUNDS; round++) {
        target = load(FUNCTIONS[round % 3]);
        for (const long before = calls; calls < before + 2 * THREADS;)
            continue;
        assert_null(set_hook(target));
        assert_int_equal(target(1), 2 + HOOK_ADDS);
    }
    target = NULL;
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(wrong_results, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_reach_the_hook_and_then_the_function),
        cmocka_unit_test(doubtful_entries_are_left_as_they_are),
        cmocka_unit_test(other_threads_may_be_inside_the_function),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
