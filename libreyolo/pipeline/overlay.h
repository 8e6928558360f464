// A frame's picture: its results, and any lines, zones, totals and trails.
#ifndef LIBREYOLO_PIPELINE_OVERLAY_H_
#define LIBREYOLO_PIPELINE_OVERLAY_H_

#include <string>
#include "libreyolo/pipeline/frame.h"
#include "libreyolo/tasks/detect/draw.h"

namespace libreyolo {

// Such as "2 forward, 1 backward".
std::string TotalsOf(const Region& region, const Tally& tally);

void DrawFrame(Frame& frame, DrawStyle style);

}  // namespace libreyolo

#endif  // LIBREYOLO_PIPELINE_OVERLAY_H_
