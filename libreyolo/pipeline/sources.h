// From what the user typed to the images, videos and streams that it stands for.
#ifndef LIBREYOLO_PIPELINE_SOURCES_H_
#define LIBREYOLO_PIPELINE_SOURCES_H_

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "libreyolo/pipeline/pipe.h"

namespace libreyolo {

struct Source {
  // Images and videos are files or HTTP URLs. Of a kUnknown one, the contents decide.
  enum class Kind { kImage, kVideo, kUnknown, kStream, kCamera, kPipe, kSample };

  Kind kind = Kind::kImage;
  std::string location;
  // The relative path, without an extension, that its outputs get. No two sources share one.
  std::string stem;

  bool live() const { return kind == Kind::kStream || kind == Kind::kCamera; }
  // Also true of a URL that only its server can tell from an image or a file.
  bool may_be_live() const;
  // Whether `location` is the path of an image or a video.
  bool is_file() const;
};

// `location` as it may be shown: without a password, and for a stream without its query.
std::string DisplayName(std::string_view location);

struct Sources {
  std::vector<Source> items;
  std::filesystem::path root;  // The deepest folder that holds all the files; absolute.
  std::unique_ptr<Pipe> pipe;  // If the one item is a pipe.
  std::vector<std::filesystem::path> other_inputs;  // Lists of items, and other shards' items.
};

// The order of the files in a folder or pattern. The natural order puts frame2 before frame10.
enum class Order { kByName, kNatural };

// An item is a file, a folder of images, a pattern, a .txt list of items, a URL, a camera's number
// or "-". Fails with NotFound if they stand for nothing; but a file that is missing from among
// several fails only when it is read.
//
// A folder or pattern leaves out what earlier runs saved, with a warning, unless it lies among
// that. That is what is below runs/detect, runs/track, runs/train, runs/val or `run_folder`, with
// or without a number after the name.
absl::StatusOr<Sources> FindSources(std::span<const std::string> items,
                                    Order order = Order::kByName,
                                    const std::filesystem::path& run_folder = {});

// The photo that is built in.
Sources SampleSource();

// Keeps every `count`th source. Shards 0 and `count` are the same, so either way of counting works.
void KeepShard(int shard, int count, Sources& sources);

}  // namespace libreyolo

#endif  // LIBREYOLO_PIPELINE_SOURCES_H_
