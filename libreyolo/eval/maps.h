// The metrics of dense maps. A map and its label have one size, and NaN marks an unlabelled pixel.
#ifndef LIBREYOLO_EVAL_MAPS_H_
#define LIBREYOLO_EVAL_MAPS_H_

#include "libreyolo/eval/tally.h"

namespace libreyolo::eval {

using Map = PixelMap<float>;

void TallySemantic(const Map& classes, const Map& label, Sums& sums);
NamedMetrics SemanticMetrics(const Sums& sums);

// The model gives inverse depth up to a scale and a shift, which are fitted for each image.
void TallyDepth(const Map& inverse, const Map& label, Sums& sums);
NamedMetrics DepthMetrics(const Sums& sums);

void TallyNormals(const Map& normals, const Map& label, Sums& sums);
NamedMetrics NormalMetrics(const Sums& sums);

// The rest take values from 0 to 1.
void TallyRestored(const Map& restored, const Map& label, Sums& sums);
NamedMetrics RestoreMetrics(const Sums& sums);

void TallyMatte(const Map& matte, const Map& label, Sums& sums);
NamedMetrics MatteMetrics(const Sums& sums);

void TallyEdges(const Map& edges, const Map& label, Sums& sums);
NamedMetrics EdgeMetrics(const Sums& sums);

}  // namespace libreyolo::eval

#endif  // LIBREYOLO_EVAL_MAPS_H_
