/* Pixel functions in VRTs: the hooks, and the functions' names in GDAL's table. */
#pragma once

/* After the hooks were set, or found missing. */
void pixelfunc_register(void);
