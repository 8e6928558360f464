// Non-maximum suppression as ONNX nodes.
#ifndef EXPORT_ONNX_NMS_H_
#define EXPORT_ONNX_NMS_H_

#include "export/onnx/builder.h"
#include "export/onnx/writer.h"

namespace libreyolo::exporting {

// From one image's anchors, of `shape`, to [1, max_det, 6]: corners, score and class, by falling
// score and padded with zeros.
Name AddNms(OnnxBuilder& onnx, const Name& raw, const Shape& shape, ImageSize canvas,
            const EmbeddedNms& nms);

}  // namespace libreyolo::exporting

#endif  // EXPORT_ONNX_NMS_H_
