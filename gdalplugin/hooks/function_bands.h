/* The names of our pixel functions, and the life of the bands that use them. */
#pragma once

void pixelfunc_register(void);
