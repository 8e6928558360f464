// What a prediction returns.
#ifndef LIBREYOLO_BASE_RESULTS_H_
#define LIBREYOLO_BASE_RESULTS_H_

#include <memory>
#include <string>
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

  const std::string& name(const Detection& detection) const { return (*names)[detection.class_id]; }
};

}  // namespace libreyolo

#endif  // LIBREYOLO_BASE_RESULTS_H_
