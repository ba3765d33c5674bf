#include "gdalplugin/vrt/functions/function_bands.h"

#include "gdalplugin/ops/pixelfunc/chain/node.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/vrt/functions/builder.h"

static const char *method_of(const BandNote *note)
{
    return note->kind == BAND_OWN          ? note->function->name
           : note->kind == BAND_EXPRESSION ? "expression"
                                           : "KernelFilteredSource";
}

bool function_kind_of(const GDALRasterBandH *bands, int count, PixelType type, FunctionKind *kind)
{
    for (int i = 0; i < count; i++) {
        const BandNote *note = bands[i] ? band_note(bands[i]) : NULL;
        if (!note || note->kind == BAND_SELECTION ||
            (i > 0 && kind->is_own != (note->kind == BAND_OWN)))
            return false;
        if (i == 0)
            *kind = (FunctionKind){note->kind == BAND_OWN, method_of(note), type};
    }
    if (count > 0 && kind->is_own && pixel_is_complex(type))
        kind->type = PIXEL_F64;
    return count > 0;
}

Node *function_node(Graph *graph, const BandReads *reads, const FunctionKind *kind, Chain **chain,
                    NodeOfBands node_of_bands)
{
    const BandSet *set = &reads->set;
    if (!*chain)
        *chain = chain_of_bands(set->bands, set->count, kind->type, graph->job->options.mode);
    if (!*chain || problem_found(&(*chain)->problem))
        return graph_refuse(graph, *chain ? (*chain)->problem.text : OUT_OF_HOST_MEMORY);
    Node *node = chain_node(graph, *chain, reads->area, kind->is_own, node_of_bands);
    if (node) {
        const char *name = band_dataset_name(set->bands[0]);
        node->method = kind->method;
        node->source = *name != '<' ? name : NULL;
    }
    return node;
}
