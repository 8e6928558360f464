// The metrics of dense maps. A map and its label have one size, and NaN marks an unlabelled pixel.
#ifndef LIBREYOLO_EVAL_MAPS_H_
#define LIBREYOLO_EVAL_MAPS_H_

#include "libreyolo/eval/metric_state.h"

namespace libreyolo::eval {

using Map = PixelMap<float>;

void AccumulateSemantic(const Map& classes, const Map& label, MetricState& sums);
NamedMetrics SemanticMetrics(const MetricState& sums);

// The model gives inverse depth up to a scale and a shift, which are fitted for each image.
void AccumulateDepth(const Map& inverse, const Map& label, MetricState& sums);
NamedMetrics DepthMetrics(const MetricState& sums);

void AccumulateNormals(const Map& normals, const Map& label, MetricState& sums);
NamedMetrics NormalMetrics(const MetricState& sums);

// The rest take values from 0 to 1.
void AccumulateRestored(const Map& restored, const Map& label, MetricState& sums);
NamedMetrics RestoreMetrics(const MetricState& sums);

void AccumulateMatte(const Map& matte, const Map& label, MetricState& sums);
NamedMetrics MatteMetrics(const MetricState& sums);

void AccumulateEdges(const Map& edges, const Map& label, MetricState& sums);
NamedMetrics EdgeMetrics(const MetricState& sums);

}  // namespace libreyolo::eval

#endif  // LIBREYOLO_EVAL_MAPS_H_
