// Draws that depend on where in a run they are made, and on nothing that came before.
// That is why a resumed run needs no saved generator.
#ifndef LIBREYOLO_TRAIN_RANDOM_H_
#define LIBREYOLO_TRAIN_RANDOM_H_

#include <array>
#include <cstdint>
#include <random>
#include <utility>

namespace libreyolo::train {

class Random {
 public:
  enum class Use { kOrder, kImage, kScale, kStep };

  Random(int seed, Use use, int epoch, int64_t position = 0) {
    std::seed_seq sequence = {seed, static_cast<int>(use), epoch, static_cast<int>(position)};
    engine_.seed(sequence);
  }

  // Not the standard distributions, whose values differ between libraries.
  float Unit() { return static_cast<float>(engine_() >> 8) * 0x1p-24f; }
  float Between(float low, float high) { return low + (high - low) * Unit(); }
  float Between(std::array<double, 2> range) {
    return Between(static_cast<float>(range[0]), static_cast<float>(range[1]));
  }
  float Within(double bound) { return Between(-1, 1) * static_cast<float>(bound); }
  bool Chance(double probability) { return Unit() < probability; }
  int Below(int64_t count) { return static_cast<int>(engine_() * count >> 32); }

  template <class Items>
  void Shuffle(Items& items) {
    for (auto i = std::ssize(items); i > 1; --i) std::swap(items[i - 1], items[Below(i)]);
  }

 private:
  std::mt19937 engine_;
};

}  // namespace libreyolo::train

#endif  // LIBREYOLO_TRAIN_RANDOM_H_
