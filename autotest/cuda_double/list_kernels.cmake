# Writes KERNEL(name) to OUTPUT for each Kernel in OBJECTS. They are those files' only global data.
execute_process(COMMAND "${NM}" --defined-only ${OBJECTS} OUTPUT_VARIABLE symbols)
string(REGEX MATCHALL " D [a-z][A-Za-z0-9_]*" kernels "${symbols}")
list(TRANSFORM kernels REPLACE " D (.*)" "KERNEL(\\1)\n")
file(WRITE "${OUTPUT}" ${kernels})
