// Where an export goes, and moving it there whole.
#ifndef EXPORT_PUBLISH_H_
#define EXPORT_PUBLISH_H_

#include <filesystem>
#include <string>
#include <vector>

#include "export/formats.h"
#include "libreyolo/base/files.h"
#include "libreyolo/checkpoint/checkpoint.h"

namespace libreyolo::exporting {

// Tells one model's weights and classes from another's. Every export holds it in its metadata.
std::string Fingerprint(const Checkpoint& checkpoint);

// Whether `path` is free, or holds an earlier export of the same model.
bool MayReplace(const std::filesystem::path& path, const Format& format,
                const std::string& fingerprint);

// A hidden folder beside an export's place, which goes away with all that was not published.
class Staging {
 public:
  static absl::StatusOr<Staging> Beside(const std::filesystem::path& target, const Format& format);

  const std::filesystem::path& folder() const { return folder_->path(); }
  // Where to write the model.
  std::filesystem::path model() const;
  // Where to write weights that do not fit into the model. It has its final name already.
  std::filesystem::path weights_file() const;

  // Moves the model, its sidecar and the files of these further networks into place.
  absl::Status Publish(const std::vector<std::string>& networks) const;

 private:
  std::unique_ptr<TemporaryPath> folder_;
  std::filesystem::path target_;
  std::filesystem::path place_;  // Where the target leads, if it is a link.
  const Format* format_ = nullptr;
};

}  // namespace libreyolo::exporting

#endif  // EXPORT_PUBLISH_H_
