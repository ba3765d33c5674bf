/* Cuts a warp that feeds a sink into units, in an order that suits its source. */
#pragma once

#include "gdalplugin/ops/warp/warp.h"

/* NodeClass.cut */
bool warp_cut_units(Node *node, Job *job, Sink *sink, WindowList *units);
