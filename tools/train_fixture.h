// Runs `libreyolo train` as users do, in a folder of its own.
#ifndef TOOLS_TRAIN_FIXTURE_H_
#define TOOLS_TRAIN_FIXTURE_H_

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cmath>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/files.h"
#include "libreyolo/testing/seeded_model.h"
#include "libreyolo/testing/shapes_dataset.h"
#include "libreyolo/testing/testing.h"
#include "nlohmann/json.hpp"

namespace libreyolo {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using Words = std::vector<std::string>;

inline Words operator+(Words a, const Words& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

inline std::string FreePort() {
  const int descriptor = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  EXPECT_EQ(bind(descriptor, reinterpret_cast<sockaddr*>(&address), size), 0);
  getsockname(descriptor, reinterpret_cast<sockaddr*>(&address), &size);
  close(descriptor);
  return std::to_string(ntohs(address.sin_port));
}

// The distance between two sets of weights.
inline double Distance(const StateDict& a, const StateDict& b) {
  double sum = 0;
  for (const auto& [name, tensor] : a) {
    if (!IsFloat(tensor.dtype())) continue;
    const std::span<const float> other = b.Find(name)->floats();
    for (size_t i = 0; const double value : tensor.floats()) sum += std::pow(value - other[i++], 2);
  }
  return std::sqrt(sum);
}

class Train : public ::testing::Test {
 protected:
  ProcessResult Command(const Words& words, const Words& before = {}) {
    return RunProcess(before + Words{fs::absolute("tools/libreyolo")} + words, folder_);
  }
  ProcessResult Run(const Words& words, const Words& before = {}) {
    return Command(Words{"train", "--json", "data=" + data_.string(), "batch=4", "imgsz=96",
                         "threads=1", "project=."} +
                       words,
                   before);
  }
  ProcessResult Resume(const std::string& run, const Words& words = {}, const Words& before = {}) {
    return Command(
        Words{"train", "--json", "resume=true", "threads=1", "model=" + run + "/weights/last.pt"} +
            words,
        before);
  }
  static Json Done(const ProcessResult& result) {
    EXPECT_EQ(result.exit_code, 0) << result.out << result.err;
    return Json::parse(result.out);
  }
  Checkpoint Last(const std::string& run) {
    return ReadCheckpoint(folder_ / run / "weights/last.pt").value();
  }
  // Runs the command, and sends it `signal` once `file` is there.
  static Words Until(const std::string& file, const std::string& signal) {
    return {"/bin/sh", "-c",
            absl::StrCat("\"$@\" & while [ ! -e ", file,
                         " ] && kill -0 $!; do sleep 0.01; done; kill -", signal, " $!; wait $!"),
            "sh"};
  }
  Words Rank(int rank) {
    return {"/usr/bin/env", "WORLD_SIZE=2", absl::StrCat("RANK=", rank), "MASTER_ADDR=127.0.0.1",
            "MASTER_PORT=" + port_};
  }
  static Words Scratch(const std::string& model) { return {"model=" + model, "pretrained=false"}; }

  const fs::path folder_ = NewTempDir();
  fs::path data_ = WriteShapesDataset(8);
  const std::string port_ = FreePort();
};

}  // namespace libreyolo

#endif  // TOOLS_TRAIN_FIXTURE_H_
