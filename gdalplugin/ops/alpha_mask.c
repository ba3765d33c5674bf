#include "gdalplugin/ops/alpha_mask.h"

#include "gdalplugin/ops/paste.h"
#include "gdalplugin/support/memory.h"

enum { VALUES = 1 << 16, VALUES_PER_STEP = 257 };

static Node *table_of_masks(Graph *graph)
{
    uint8_t *table = malloc(2 * (size_t)VALUES);
    if (!table)
        return graph_refuse(graph, OUT_OF_HOST_MEMORY);
    for (int value = 0; value < VALUES; value++) {
        table[value] = (uint8_t)max_int(value / VALUES_PER_STEP, value > 0);
        table[VALUES + value] = SAMPLE_TAKEN;
    }
    Node *node = table_node(graph, table, 2 * (size_t)VALUES);
    free(table);
    return node;
}

Node *alpha_mask_node(Graph *graph, Node *alpha)
{
    Node *table = alpha ? table_of_masks(graph) : NULL;
    if (!table)
        return NULL;
    const Layer layer = {alpha->area, .input = alpha, .bands = 1, .map = {MAP_TABLE, PIXEL_U16},
                         .table = table};
    return paste_node(graph, (Node){.area = alpha->area, .bands = 1, .type = PIXEL_U8}, NULL,
                      &layer, 1);
}
