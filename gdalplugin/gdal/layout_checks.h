/* Whether the layouts of internals.h hold in the running library. Each check has GDAL make objects
 * from known values and looks for those, once. */
#pragma once

#include <stdbool.h>

bool transformer_layouts_hold(void);

/* Apart, because it opens PROJ's database. */
bool reprojection_layout_holds(void);

/* Of this one transformer, since making another would take files. */
bool geolocation_layout_holds(const void *transformer);

/* Also false if one of the operation's methods is missing. */
bool operation_layout_holds(void);
