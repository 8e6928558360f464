// The results of any task as flat rows, which is how label files and tables hold them.
#ifndef LIBREYOLO_PIPELINE_RECORDS_H_
#define LIBREYOLO_PIPELINE_RECORDS_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "libreyolo/base/results.h"
#include "libreyolo/pipeline/frame.h"

namespace libreyolo {

// One object, region, class or whole-image result. It refers to its frame's results.
struct Record {
  std::optional<int> class_id;
  std::optional<float> confidence;
  std::optional<Box> box;
  std::optional<int64_t> track_id;

  std::optional<Mask> mask;
  std::vector<Point> corners;  // A rotated box's or a line of text's.
  std::span<const Keypoint> keypoints;
  std::optional<RotatedBox> rotated_box;
  std::optional<Gaze> gaze;
  std::optional<Point> point;
  std::optional<std::string> text;
  std::span<const float> embedding;
  std::string map_file;  // The .npy file of a dense result, from the output folder.
};

// A classifier gives a record for each of its five likeliest classes, and for any other whose
// probability does not round to 0.0000.
std::vector<Record> RecordsOf(const Frame& frame);

// Whether the results hold a value for each pixel.
bool HasDenseMap(const Results& results);

// The outlines of a mask, through the centres of its border pixels. Each has three or more corners.
std::vector<std::vector<Point>> PolygonsOf(const Mask& mask);

}  // namespace libreyolo

#endif  // LIBREYOLO_PIPELINE_RECORDS_H_
