#include "gdalplugin/gdal/algorithm.h"

#include "gdalplugin/gdal/errors.h"
#include "gdalplugin/gdal/internals.h"

bool algorithm_run(const char *name, const char *arguments)
{
    void *registry = internals.algorithm_registry();
    void *algorithm = internals.new_algorithm(registry, name);
    char **words = gdal.CSLTokenizeString(arguments);
    const bool succeeded = algorithm && internals.parse_arguments(algorithm, words) &&
                           internals.run_algorithm(algorithm, NULL, NULL);
    gdal.CSLDestroy(words);
    internals.release_algorithm(algorithm);
    internals.release_registry(registry);
    return succeeded;
}

void *algorithm_at_work(void *algorithm)
{
    AlgorithmHandleLayout *handle =
        internals.actual_algorithm(&(AlgorithmHandleLayout){NULL, algorithm});
    void *actual = handle->algorithm;
    internals.release_algorithm(handle);
    return actual;
}

/* For release_argument(), which accepts NULL. */
static void *find(void *algorithm, const char *name)
{
    ErrorTrap trap;
    error_trap_begin(&trap, NULL);
    void *argument = internals.find_argument(&(AlgorithmHandleLayout){NULL, algorithm}, name);
    error_trap_end(&trap);
    return argument;
}

#define GETTER(function, Type, unset)                                                              \
    Type function(void *algorithm, const char *name)                                               \
    {                                                                                              \
        void *argument = find(algorithm, name);                                                    \
        Type value = argument ? internals.function(argument) : (unset);                            \
        internals.release_argument(argument);                                                      \
        return value;                                                                              \
    }

GETTER(algorithm_was_given, bool, false)
GETTER(algorithm_flag, bool, false)
GETTER(algorithm_integer, int, -1)
GETTER(algorithm_text, const char *, "")
GETTER(algorithm_list, char **, NULL)

void algorithm_set_flag(void *algorithm, const char *name, bool value)
{
    void *argument = find(algorithm, name);
    if (argument)
        internals.set_argument_flag(argument, value);
    internals.release_argument(argument);
}

void algorithm_set_text(void *algorithm, const char *name, const char *value)
{
    void *argument = find(algorithm, name);
    if (argument)
        internals.set_argument_text(argument, value);
    internals.release_argument(argument);
}
