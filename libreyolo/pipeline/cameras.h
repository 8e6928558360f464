// The YAML file that names cameras, and their lines and zones.
#ifndef LIBREYOLO_PIPELINE_CAMERAS_H_
#define LIBREYOLO_PIPELINE_CAMERAS_H_

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "libreyolo/counter.h"

namespace libreyolo {

struct Camera {
  std::string name;
  std::string source;  // Empty if the file leaves that to the command.
  std::vector<Region> regions;
};

struct Cameras {
  std::vector<Region> regions;  // For every camera.
  std::vector<Camera> cameras;
};

// Errors name the file.
absl::StatusOr<Cameras> ReadCameras(const std::filesystem::path& yaml);

// Reads x1,y1,x2,y2 and so on, with or without brackets.
absl::StatusOr<Region> ParseRegion(const std::string& name, std::string_view numbers, bool is_line);

}  // namespace libreyolo

#endif  // LIBREYOLO_PIPELINE_CAMERAS_H_
