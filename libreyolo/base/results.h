// What a prediction returns.
#ifndef LIBREYOLO_BASE_RESULTS_H_
#define LIBREYOLO_BASE_RESULTS_H_

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace libreyolo {

struct ImageSize {
  int height = 0;
  int width = 0;

  friend bool operator==(const ImageSize&, const ImageSize&) = default;
};

// Corners, in pixels of the source image after its EXIF rotation.
struct Box {
  float x1 = 0, y1 = 0, x2 = 0, y2 = 0;

  float width() const { return x2 - x1; }
  float height() const { return y2 - y1; }
  friend bool operator==(const Box&, const Box&) = default;
};

struct Detection {
  Box box;
  float confidence = 0;
  int class_id = 0;

  friend bool operator==(const Detection&, const Detection&) = default;
};

struct Point {
  double x = 0, y = 0;
};

// The pixels of an object, as COCO stores them: the lengths of alternating runs outside and inside
// it, column by column from the left.
struct Mask {
  ImageSize size;
  std::vector<uint32_t> runs;
};

struct Keypoint {
  float x = 0, y = 0, confidence = 0;
};

// Around its centre, with `width` turned from the x axis towards the y axis by `angle` radians.
struct RotatedBox {
  float x = 0, y = 0, width = 0, height = 0, angle = 0;
};

struct Gaze {
  float pitch = 0, yaw = 0;  // In radians.
};

// The result of point detection: an object that is located without a box.
struct Spot {
  float x = 0, y = 0, confidence = 0;
  int class_id = 0;
};

struct TextLine {
  std::array<Point, 4> corners;  // Clockwise from the top left.
  std::string text;
  float confidence = 0;         // The recognizer's confidence in the text.
  float region_confidence = 0;  // The detector's confidence in the region.
};

// A thing, or all the stuff of one class.
struct Segment {
  int id = 0;  // Its value in the map.
  int class_id = 0;
  float confidence = 0;
  bool is_thing = true;
};

// One body, in metres in the camera's frame. Its model decides the counts and what the angles mean.
struct Mesh {
  std::string body_model;
  std::vector<float> global_orient, body_pose, betas;
  std::array<float, 3> translation = {};
  std::vector<std::array<float, 3>> vertices, joints;
  std::shared_ptr<const std::vector<std::array<int, 3>>> faces;  // Vertex indices, from 0.
};

// [height][width][channels]
template <class Value>
struct PixelMap {
  ImageSize size;
  int channels = 1;
  std::vector<Value> values;

  bool empty() const { return values.empty(); }
};

// Milliseconds spent on one image. The images of a batch share its time equally.
struct Speed {
  double preprocess_ms = 0;
  double forward_ms = 0;
  double postprocess_ms = 0;
};

// The results for one image. They may outlive the model.
struct Results {
  ImageSize original_size;
  std::vector<Detection> detections;                      // Most confident first.
  std::shared_ptr<const std::vector<std::string>> names;  // By class id.
  Speed speed;
  std::string_view task = "detect";  // Decides which of the rest are filled.

  // One for each detection.
  std::vector<Mask> masks;                       // segment
  std::vector<std::vector<Keypoint>> keypoints;  // pose
  std::vector<RotatedBox> rotated_boxes;         // obb
  std::vector<Gaze> gazes;                       // gaze

  std::vector<float> probabilities;  // classify: by class id.
  std::vector<Spot> points;          // point: most confident first.
  std::vector<TextLine> text_lines;  // ocr: in reading order.
  PixelMap<int32_t> class_map;       // semantic
  // depth: relative, and larger where nearer. normal: unit vectors. matte and edge: 0 to 1.
  PixelMap<float> map;
  PixelMap<uint8_t> restored;     // restore: RGB, and larger than the image if the model enlarges.
  PixelMap<int32_t> segment_map;  // panoptic: ids, and 0 where there is no segment.
  std::vector<Segment> segments;  // panoptic
  std::vector<float> embedding;   // embed: of unit length.
  std::vector<Mesh> meshes;       // mesh: one for each detection.

  const std::string& name(const Detection& detection) const { return (*names)[detection.class_id]; }
};

}  // namespace libreyolo

#endif  // LIBREYOLO_BASE_RESULTS_H_
