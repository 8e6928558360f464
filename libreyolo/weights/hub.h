// The Hugging Face Hub: the variables of its own client, and hf:// references.
#ifndef LIBREYOLO_WEIGHTS_HUB_H_
#define LIBREYOLO_WEIGHTS_HUB_H_

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "libreyolo/weights/download.h"

namespace libreyolo {

// Offline mode, and the token, which is for https://huggingface.co even if HF_ENDPOINT is set.
DownloadOptions DownloadOptionsFromEnvironment();

struct HubFile {
  std::string repository;  // "owner/name".
  std::string revision = "main";
  std::string file;

  // At HF_ENDPOINT, if that is set.
  std::string Url() const;
};

// Reads hf://owner/repo[@revision][/file]. No part of the result leads out of a folder.
absl::StatusOr<HubFile> ParseHubReference(std::string_view text);

// The paths of the files in a repository.
absl::StatusOr<std::vector<std::string>> ListRepository(const HubFile& where,
                                                        const DownloadOptions& options);

}  // namespace libreyolo

#endif  // LIBREYOLO_WEIGHTS_HUB_H_
