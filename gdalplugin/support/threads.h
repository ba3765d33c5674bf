/* The other threads of the process, for changing code that they may be running. None is signalled.
 */
#pragma once

#include <stdbool.h>

/* False also if the system does not tell. */
bool is_only_thread(void);

/* Makes each core that runs one of them fetch its instructions afresh. */
void interrupt_other_threads(void);

/* Waits until each has slept in a system call, ended, or run for a while. False if the system does
 * not tell, or one has done none of that within two seconds. */
bool await_other_threads_moving(void);
