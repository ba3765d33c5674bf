/* GDAL_CUDA_VERIFY: compares what a job has written with what stock then writes over it. */
#pragma once

#include "gdalplugin/engine/offer.h"

/* Stock's result stays. It must not depend on what the destinations held before. */
CPLErr verify_outputs(Offer *offer, const Graph *graph);
