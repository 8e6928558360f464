#include <deque>
#include <utility>
#include <vector>

#include "kernels/common/test_data.h"
#include "kernels/conv/parity.h"
#include "kernels/gate/trial.h"

namespace libreyolo::kernels {
namespace {

struct Storages {
  std::vector<Storage> inputs;
  Storage output, sums;  // The last is the addend's and the residual's.
  const CodingTable* input_coding;
  CodingTable output_coding;
};

// Takes maps of floats, and gives a kernel narrow copies of them. A kernel that takes no such map
// gets floats with the same rounded values.
class OnNarrowMaps final : public Conv {
 public:
  OnNarrowMaps(const Storages& storages, const Conv& conv, std::unique_ptr<Conv> owner = nullptr)
      : storages_(storages), conv_(conv), owner_(std::move(owner)) {}

  std::string_view name() const override { return conv_.name(); }

  void Run(const ConvArgs& given, ThreadPool& pool) const override {
    const NarrowMaps takes = conv_.narrow_maps();
    std::deque<NarrowCopy> copies;
    const auto narrowed = [&](const FeatureMap& map, Storage storage, ByteCoding coding,
                              bool taken) {
      const NarrowCopy& narrow = copies.emplace_back(map, storage, coding);
      if (taken || !map.data) return narrow.map();
      narrow.WidenTo(copies.emplace_back(map, Storage::kFloat).map());
      return copies.back().map();
    };
    ConvArgs args;
    int channel = 0;
    for (const FeatureMap& map : given.inputs) {
      const Storage storage = storages_.inputs[args.inputs.size()];
      const bool bytes = storage == Storage::kByte;
      args.inputs.push_back(narrowed(map, storage,
                                     bytes ? storages_.input_coding->From(channel) : ByteCoding(),
                                     bytes ? takes.reads_bytes != nullptr : takes.reads_bf16));
      channel += map.channels;
    }
    args.addend = narrowed(given.addend, storages_.sums, {}, takes.writes);
    args.residual = narrowed(given.residual, storages_.sums, {}, takes.writes);
    const ByteCoding coding = storages_.output_coding.From(0);
    args.output = narrowed(given.output, storages_.output, coding, takes.writes);
    conv_.Run(args, pool);
    if (!takes.writes) copies.emplace_back(args.output, storages_.output, coding);
    copies.back().WidenTo(given.output);
  }

 private:
  const Storages& storages_;
  const Conv& conv_;
  const std::unique_ptr<Conv> owner_;
};

}  // namespace

void CompareNarrowConvs(Trial& trial, const ConvShape& first, int out_channels, int sources,
                        double tolerance, const Conv& reference,
                        absl::FunctionRef<std::unique_ptr<Conv>()> make,
                        const CodingTable* input_coding) {
  using enum Storage;
  constexpr float kLeastFactor = 100;
  if (!make()->narrow_maps().writes) return;
  Storages storages = {.output = trial.Pick({kFloat, kBf16, kByte}),
                       .sums = trial.Pick({kFloat, kBf16}),
                       .input_coding = input_coding};
  for (int i = 0; i < sources; ++i)
    storages.inputs.push_back(trial.Pick({kFloat, kBf16, input_coding ? kByte : kBf16}));
  for (int c = 0; c < out_channels; ++c) {
    storages.output_coding.factors.push_back(kLeastFactor * trial.Pick({1.0f, 1.3f, 3.0f}));
    storages.output_coding.zeros.push_back(trial.Pick({0, 37, 128, 255}));
  }
  const double step = storages.output == kByte   ? 1.001 / kLeastFactor
                      : storages.output == kBf16 ? 0x1p-7
                                                 : 0;
  CompareConvs(
      trial, first, out_channels, sources, tolerance > 0 ? tolerance + step : 0,
      OnNarrowMaps(storages, reference),
      [&]() -> std::unique_ptr<Conv> {
        std::unique_ptr<Conv> conv = make();
        const Conv& kernel = *conv;
        return std::make_unique<OnNarrowMaps>(storages, kernel, std::move(conv));
      },
      /*with_sums=*/tolerance > 0);
}

}  // namespace libreyolo::kernels
