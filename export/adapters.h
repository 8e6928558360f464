// Changes to what an exported network takes and gives, for programs that do less around it.
#ifndef EXPORT_ADAPTERS_H_
#define EXPORT_ADAPTERS_H_

#include "export/metadata.h"
#include "libreyolo/models/family.h"

namespace libreyolo::exporting {

// All that a program must do to an image for this model. Null unless that is one resize.
Json PreprocessingOf(const models::Definition& definition, bool in_graph);

// The graph takes RGB from 0 to `white`, and does the rest of the preprocessing itself.
graph::Graph TakingPlainRgb(const graph::Graph& graph, const Preprocessing& preprocessing,
                            float white);

// The graph of a detector gives [batch, 4 + classes, anchors]: the centre and size in pixels, then
// a score for each class. Requires the definition's `anchors` or `queries`.
graph::Graph GivingColumns(const graph::Graph& graph, const models::Definition& definition);
// The metadata of such a file, which LibreYOLO opens as it does another trainer's.
Json ColumnsMetadata(const Json& usual, const Preprocessing& preprocessing);

}  // namespace libreyolo::exporting

#endif  // EXPORT_ADAPTERS_H_
