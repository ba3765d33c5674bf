#include "autotest/unit/unit.h"

#include <sys/wait.h>
#include <unistd.h>

#include "gdalplugin/support/fork.h"

PROCESS_LOCK(lock)

static void a_child_finds_a_held_lock_free(void **state)
{
    (void)state;
    pthread_mutex_lock(&lock);
    const pid_t child = fork();
    if (child == 0)
        _exit(pthread_mutex_trylock(&lock));
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_int_not_equal(pthread_mutex_trylock(&lock), 0);
    pthread_mutex_unlock(&lock);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_child_finds_a_held_lock_free)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
