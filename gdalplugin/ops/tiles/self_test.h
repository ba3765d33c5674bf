/* Whether this GDAL makes web tiles in the way that the plugin knows. */
#pragma once

#include "gdalplugin/engine/offer.h"

/* False, with the reason in the graph, if not. For a job that is taken. */
bool pyramids_pass_self_test(Graph *graph);

/* The same for GeoPackage and MBTiles files, as an offer's `begin`. */
bool tables_pass_self_test(Offer *offer, Graph *graph);

void tiles_run_self_tests(void);
