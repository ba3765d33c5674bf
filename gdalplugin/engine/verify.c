#include "gdalplugin/engine/verify.h"

#include <inttypes.h>

#include "gdalplugin/support/memory.h"

/* What the destination holds now. The data, for free(), is NULL if that could not be had. */
static HostBuffer read_back(const Output *output)
{
    const Destination *from = &output->destination;
    HostBuffer copy =
        host_buffer_packed(NULL, from->area, output->node->bands,
                           from->buffer ? from->buffer->type : band_type(from->bands[0]));
    copy.data = bytes_unset(host_buffer_bytes(&copy));
    if (copy.data && from->buffer) {
        host_buffer_copy(&copy, from->buffer);
    } else if (copy.data && !band_io(GF_Read, from->bands, &copy)) {
        free(copy.data);
        copy.data = NULL;
    }
    return copy;
}

CPLErr verify_outputs(Offer *offer, const Graph *graph)
{
    HostBuffer *ours = array_zeroed((size_t)graph->output_count, sizeof *ours);
    for (int i = 0; ours && i < graph->output_count; i++)
        ours[i] = read_back(graph->outputs[i]);
    offer->was_judged = true;
    const CPLErr result = offer_hand_back(offer);
    uint64_t compared = 0;
    uint64_t different = 0;
    for (int i = 0; ours && i < graph->output_count; i++) {
        const HostBuffer stocks =
            result == CE_None ? read_back(graph->outputs[i]) : (HostBuffer){0};
        if (stocks.data && ours[i].data) {
            compared += window_pixels(stocks.area) * (uint64_t)stocks.bands;
            different += host_buffer_differences(&ours[i], &stocks);
        }
        free(stocks.data);
        free(ours[i].data);
    }
    free(ours);
    job_count(offer->job, "verified", compared);
    job_count(offer->job, "different", different);
    if (different > 0)
        gdal.CPLError(CE_Warning, CPLE_AppDefined,
                      "GDAL_CUDA_VERIFY: %" PRIu64 " of %" PRIu64
                      " values of a %s job differ from stock GDAL's, which are kept",
                      different, compared, operation_name(offer->operation));
    return result;
}
