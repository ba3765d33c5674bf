#include "gdalplugin/engine/stand_ins.h"

#include "gdalplugin/io/read_rule.h"

/* A graph releases in the reverse order, so this is the first of its list. */
static void withdraw(void *object)
{
    StandIn *stand_in = object;
    stand_in->graph->stand_ins = stand_in->next;
    free(stand_in);
}

Node *stand_in_for(Graph *graph, const GDALRasterBandH *bands, Node *node, bool is_unwritten)
{
    bands = node ? graph_copy(graph, bands, (size_t)node->bands, sizeof *bands) : NULL;
    if (!bands)
        return NULL;
    StandIn *stand_in = malloc(sizeof *stand_in);
    if (stand_in) {
        *stand_in = (StandIn){bands, node, is_unwritten, graph->stand_ins, graph};
        graph->stand_ins = stand_in;
    }
    return graph_own(graph, stand_in, withdraw) ? node : NULL;
}

/* -1 if it has none. */
static int place_of(const StandIn *stand_in, GDALRasterBandH band)
{
    int place = stand_in->node->bands - 1;
    while (place >= 0 && stand_in->bands[place] != band)
        place--;
    return place;
}

Node *stand_in_of(const Graph *graph, const BandSet *set, Window area, int *numbers)
{
    for (const StandIn *stand_in = graph->stand_ins; stand_in; stand_in = stand_in->next) {
        int found = 0;
        while (found < set->count && (numbers[found] = place_of(stand_in, set->bands[found])) >= 0)
            found++;
        if (found == set->count && window_holds(stand_in->node->area, area))
            return stand_in->node;
    }
    return NULL;
}

bool reads_unwritten_file(const Graph *graph, const BandSet *set)
{
    for (const StandIn *stand_in = graph->stand_ins; stand_in; stand_in = stand_in->next) {
        for (int i = 0; stand_in->is_unwritten && i < set->count; i++) {
            GDALRasterBandH listed = set->masked ? set->masked : set->bands[i];
            if (band_is_virtual(listed) || place_of(stand_in, listed) >= 0 ||
                place_of(stand_in, set->bands[i]) >= 0)
                return true;
        }
    }
    return false;
}
