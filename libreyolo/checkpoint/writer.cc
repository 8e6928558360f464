#include "libreyolo/checkpoint/writer.h"

#include <sys/stat.h>
#include <zip.h>

#include <span>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/status.h"
#include "libreyolo/checkpoint/pickle_writer.h"

namespace libreyolo {
namespace {

// `bytes` must last until the archive is closed.
bool AddEntry(zip_t* archive, std::string_view name, std::span<const std::byte> bytes) {
  constexpr uint16_t kFirstOfJanuary1980 = 1 << 5 | 1;  // Equal values then give equal files.
  zip_source_t* source = zip_source_buffer(archive, bytes.data(), bytes.size(), 0);
  const int64_t index =
      source ? zip_file_add(archive, absl::StrCat("archive/", name).c_str(), source, 0) : -1;
  if (index < 0) zip_source_free(source);
  return index >= 0 && zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) == 0 &&
         zip_file_set_dostime(archive, index, 0, kFirstOfJanuary1980, 0) == 0;
}

bool AddText(zip_t* archive, std::string_view name, std::string_view text) {
  return AddEntry(archive, name, std::as_bytes(std::span(text)));
}

absl::Status WriteArchive(const std::filesystem::path& path, const Pickled& pickled) {
  zip_t* archive = zip_open(path.c_str(), ZIP_TRUNCATE, nullptr);
  if (archive == nullptr) return absl::UnavailableError("cannot open it for writing");
  bool ok = AddText(archive, "data.pkl", pickled.bytes) && AddText(archive, "byteorder", "little");
  for (size_t key = 0; ok && key < pickled.storages.size(); ++key) {
    ok = AddEntry(archive, absl::StrCat("data/", key), pickled.storages[key].bytes());
  }
  if (ok && AddText(archive, "version", "3\n") && zip_close(archive) == 0) return absl::OkStatus();
  const std::string cause = absl::StrCat("cannot write it: ", zip_strerror(archive));
  zip_discard(archive);
  return absl::UnavailableError(cause);
}

}  // namespace

absl::Status WriteTorchFile(const std::filesystem::path& path, const PyValue& value,
                            const WriteOptions& options) {
  LY_ASSIGN_OR_RETURN(const Pickled pickled, About(path.string(), WritePickle(value)));
  LY_ASSIGN_OR_RETURN(AtomicFile file, AtomicFile::Create(path));
  // Before the content, which libzip writes with the permissions of the file that it replaces.
  if (options.permissions &&
      fchmod(file.descriptor(), static_cast<mode_t>(*options.permissions)) != 0) {
    return FileError(path, "set its permissions");
  }
  LY_RETURN_IF_ERROR(About(path.string(), WriteArchive(file.temporary_path(), pickled)));
  return file.Commit();
}

}  // namespace libreyolo
