// Runs the fuzzers' code on their seeds, on every cut of those, and on seeded mutations.
#include <random>
#include <string>
#include <vector>

#include "libreyolo/checkpoint/fuzz/samples.h"
#include "libreyolo/checkpoint/fuzz/targets.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo {
namespace {

void Replay(absl::Status (*target)(std::string_view), const std::vector<std::string>& seeds) {
  constexpr int kMutations = 1000;
  std::mt19937 random(1);
  for (const std::string& seed : seeds) {
    EXPECT_OK(target(seed));
    for (size_t size = 0; size < seed.size(); ++size) target(seed.substr(0, size)).IgnoreError();
    int refused = 0;
    for (int i = 0; i < kMutations; ++i) {
      std::string mutant = seed;
      for (int edit = 0; edit <= i % 3; ++edit) {
        mutant[random() % mutant.size()] = static_cast<char>(random());
      }
      refused += !target(mutant).ok();
    }
    EXPECT_GT(refused, 0);
    EXPECT_LT(refused, kMutations) << "no mutation got through the whole reader";
  }
}

TEST(FuzzCorpus, Zip) { Replay(fuzz::Zip, samples::ZipSeeds()); }
TEST(FuzzCorpus, Pickle) { Replay(fuzz::Pickle, samples::PickleSeeds()); }
TEST(FuzzCorpus, Safetensors) { Replay(fuzz::Safetensors, samples::SafetensorsSeeds()); }

}  // namespace
}  // namespace libreyolo
