// The format of torch.save since PyTorch 1.6: FOLDER/data.pkl, and FOLDER/data/KEY per storage.
#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include <memory>
#include <mutex>
#include "absl/strings/str_cat.h"
#include "libreyolo/base/io/zip_reader.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/text.h"
#include "libreyolo/checkpoint/formats.h"
#include "libreyolo/checkpoint/limits.h"
#include "libreyolo/checkpoint/pickle_reader.h"

namespace libreyolo {
namespace {

// Returns the folder of data.pkl, with its slash.
absl::StatusOr<std::string> FindFolder(const ZipReader::Entries& entries) {
  std::vector<std::string> folders;
  for (const auto& [name, entry] : entries) {
    const size_t length = name.find('/') + 1;
    if (std::string_view(name).substr(length) == "data.pkl")
      folders.push_back(name.substr(0, length));
  }
  if (folders.size() != 1) {
    return absl::InvalidArgumentError(
        "this zip archive is not a PyTorch checkpoint, which has exactly one data.pkl. If it "
        "contains a checkpoint, unpack it first.");
  }
  if (entries.contains(folders[0] + "constants.pkl")) {
    return absl::InvalidArgumentError(
        "this is a TorchScript archive, which holds a program. Give the checkpoint that it was "
        "exported from, or save model.state_dict() with torch.save.");
  }
  return folders[0];
}

absl::StatusOr<std::string> ReadWhole(const ZipReader& zip, const ZipEntry& entry) {
  if (entry.size > kMaxPlainDataBytes) return OverLimit("bytes of pickle", kMaxPlainDataBytes);
  std::string bytes(entry.size, '\0');
  LY_RETURN_IF_ERROR(zip.ReadInto(entry, std::as_writable_bytes(std::span(bytes))));
  return bytes;
}

absl::Status CheckByteOrder(const ZipReader& zip, const std::string& folder) {
  const auto entry = zip.entries().find(folder + "byteorder");
  if (entry == zip.entries().end()) return absl::OkStatus();
  LY_ASSIGN_OR_RETURN(const std::string order, ReadWhole(zip, entry->second));
  if (order == "little") return absl::OkStatus();
  return absl::UnimplementedError(
      "it was saved on a big-endian machine. Load and save it with PyTorch on this one.");
}

absl::Status Defer(const std::shared_ptr<const ByteSource>& file,
                   const std::vector<ZipEntry>& records, std::span<Storage> storages) {
  if (!file || std::ranges::any_of(records, &ZipEntry::compressed)) return absl::OkStatus();
  struct Archive {
    ZipReader zip;
    std::vector<ZipEntry> records;
    std::mutex mutex;
  };
  const auto archive = std::make_shared<Archive>();
  LY_ASSIGN_OR_RETURN(archive->zip, ZipReader::Open(*file));
  archive->records = records;
  return DeferStorages(
      storages, file,
      [=](size_t index, int64_t offset, std::span<std::byte> destination) {
        const std::lock_guard lock(archive->mutex);
        return archive->zip.ReadPart(archive->records[index], offset, destination);
      },
      [&](size_t index) {
        return archive->zip.Stream(records[index],
                                   [](std::string_view) { return absl::OkStatus(); });
      });
}

}  // namespace

absl::StatusOr<TorchFile> ReadZipFormat(const ByteSource& source, const ReadOptions& options) {
  LY_ASSIGN_OR_RETURN(const ZipReader zip, ZipReader::Open(source));
  LY_ASSIGN_OR_RETURN(const std::string folder, FindFolder(zip.entries()));
  LY_RETURN_IF_ERROR(CheckByteOrder(zip, folder));
  LY_ASSIGN_OR_RETURN(const std::string pickle,
                      ReadWhole(zip, zip.entries().at(folder + "data.pkl")));
  LY_ASSIGN_OR_RETURN(Unpickled content,
                      ReadPickle(ByteSource(pickle), 0, options.allow_stand_ins));

  std::vector<ZipEntry> records;
  for (const Storage& storage : content.storages) {
    const auto entry = zip.entries().find(absl::StrCat(folder, "data/", storage.key));
    if (entry == zip.entries().end() || entry->second.size != storage.bytes) {
      return Malformed(absl::StrCat("storage ", Printable(storage.key),
                                    " is missing, or does not have its ", storage.bytes, " bytes"));
    }
    records.push_back(entry->second);
  }
  if (options.defer && options.defer(content.value))
    LY_RETURN_IF_ERROR(Defer(source.Duplicate(), records, content.storages));
  if (options.read_elements) {
    LY_RETURN_IF_ERROR(LoadStorages(content.storages, TensorByteBudget(source.size()),
                                    [&](size_t index, std::span<std::byte> destination) {
                                      return zip.ReadInto(records[index], destination);
                                    }));
  }
  return TorchFile{std::move(content.value), std::move(content.foreign_names)};
}

}  // namespace libreyolo
