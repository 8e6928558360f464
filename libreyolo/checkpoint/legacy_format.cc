// The format of torch.save before PyTorch 1.6: five pickles (a magic number, a version, facts about
// the machine, the value and its storages' keys), then each storage after its element count.
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/text.h"
#include "libreyolo/checkpoint/formats.h"
#include "libreyolo/checkpoint/limits.h"
#include "libreyolo/checkpoint/pickle_reader.h"

namespace libreyolo {
namespace {

constexpr std::string_view kMagicNumber = "119547037146038801333356";

// Returns the offset of the pickle that holds the value.
absl::StatusOr<int64_t> SkipPreamble(const ByteSource& source) {
  LY_ASSIGN_OR_RETURN(const Unpickled magic, ReadPickle(source, 0, /*allow_stand_ins=*/true));
  if (!magic.value.As<PyBigInt>() || magic.value.Repr() != kMagicNumber) {
    return absl::InvalidArgumentError(
        "this is a plain Python pickle, not a checkpoint. Save the weights with torch.save.");
  }
  LY_ASSIGN_OR_RETURN(const Unpickled version, ReadPickle(source, magic.end, false));
  if (version.value.Repr() != "1001") return Malformed("its legacy format version is not 1001");
  // Storages are little-endian whatever the machine was.
  LY_ASSIGN_OR_RETURN(const Unpickled machine, ReadPickle(source, version.end, false));
  return machine.end;
}

// Returns the offset of each storage's elements.
absl::StatusOr<std::vector<int64_t>> LocateStorages(const ByteSource& source,
                                                    const Unpickled& content) {
  LY_ASSIGN_OR_RETURN(const Unpickled order, ReadPickle(source, content.end, false));
  const auto* keys = order.value.As<PySequence>();
  if (keys == nullptr || keys->items.size() != content.storages.size()) {
    return Malformed("its list of storages does not match its tensors");
  }
  std::map<std::string, size_t> pending;
  for (const Storage& storage : content.storages) pending.emplace(storage.key, pending.size());

  std::vector<int64_t> offsets(content.storages.size());
  int64_t offset = order.end;
  for (const PyValue& key : keys->items) {
    const auto place = pending.extract(key.Str());
    if (!place) return Malformed("it lists a storage that no tensor uses");
    const Storage& storage = content.storages[place.mapped()];
    LY_ASSIGN_OR_RETURN(const std::string count, source.Read(offset, 8));
    if (static_cast<int64_t>(LittleEndian(count)) != storage.bytes / ElementSize(storage.dtype)) {
      return Malformed(absl::StrCat("storage ", Printable(storage.key), " has the wrong size"));
    }
    LY_RETURN_IF_ERROR(source.CheckRange(offset + 8, storage.bytes));
    offsets[place.mapped()] = offset + 8;
    offset += 8 + storage.bytes;
  }
  return offsets;
}

}  // namespace

absl::StatusOr<TorchFile> ReadLegacyFormat(const ByteSource& source, const ReadOptions& options) {
  LY_ASSIGN_OR_RETURN(const int64_t start, SkipPreamble(source));
  LY_ASSIGN_OR_RETURN(Unpickled content, ReadPickle(source, start, options.allow_stand_ins));
  LY_ASSIGN_OR_RETURN(const std::vector<int64_t> offsets, LocateStorages(source, content));
  if (options.read_elements) {
    LY_RETURN_IF_ERROR(LoadStorages(content.storages, TensorByteBudget(source.size()),
                                    [&](size_t index, std::span<std::byte> destination) {
                                      return source.ReadInto(offsets[index], destination);
                                    }));
  }
  return TorchFile{std::move(content.value), std::move(content.foreign_names)};
}

}  // namespace libreyolo
