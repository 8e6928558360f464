#include "libreyolo/weights/verify.h"

#include <openssl/evp.h>

#include <algorithm>
#include <memory>
#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "libreyolo/base/io/byte_source.h"
#include "libreyolo/base/io/zip_reader.h"
#include "libreyolo/base/status.h"
#include "libreyolo/checkpoint/limits.h"

namespace libreyolo {
namespace {

absl::StatusOr<std::string> Digest(const ByteSource& source, const EVP_MD* algorithm,
                                   std::string_view header) {
  constexpr int64_t kBlockBytes = 1 << 20;
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> state(EVP_MD_CTX_new(),
                                                                      EVP_MD_CTX_free);
  if (!EVP_DigestInit(state.get(), algorithm)) return absl::InternalError("OpenSSL cannot hash");
  EVP_DigestUpdate(state.get(), header.data(), header.size());
  for (int64_t offset = 0; offset < source.size(); offset += kBlockBytes) {
    LY_ASSIGN_OR_RETURN(const std::string block,
                        source.Read(offset, std::min(kBlockBytes, source.size() - offset)));
    EVP_DigestUpdate(state.get(), block.data(), block.size());
  }
  std::string digest(EVP_MD_size(algorithm), '\0');
  EVP_DigestFinal(state.get(), reinterpret_cast<unsigned char*>(digest.data()), nullptr);
  return absl::BytesToHexString(digest);
}

absl::Status VerifyZip(const ByteSource& source) {
  LY_ASSIGN_OR_RETURN(const ZipReader zip, ZipReader::Open(source));
  int64_t budget = TensorByteBudget(source.size());
  for (const auto& [name, entry] : zip.entries()) {
    if (entry.size > budget) break;  // Whoever opens it has limits of their own.
    budget -= entry.size;
    LY_RETURN_IF_ERROR(zip.Stream(entry, [](std::string_view) { return absl::OkStatus(); }));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status VerifyFile(const std::filesystem::path& path, std::string_view hash) {
  LY_ASSIGN_OR_RETURN(const ByteSource source, ByteSource::Open(path));
  if (hash.empty()) {
    return source.Read(0, 4).value_or("") == "PK\3\4" ? VerifyZip(source) : absl::OkStatus();
  }
  const bool is_git = hash.size() == 40;
  const std::string header = is_git ? absl::StrCat("blob ", source.size()) + '\0' : "";
  LY_ASSIGN_OR_RETURN(const std::string digest,
                      Digest(source, is_git ? EVP_sha1() : EVP_sha256(), header));
  if (absl::EqualsIgnoreCase(digest, hash)) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat("its ", is_git ? "git hash" : "SHA-256", " is ", digest,
                                          ", not ", hash, ", so it was damaged or replaced."));
}

}  // namespace libreyolo
