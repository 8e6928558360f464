#include "libreyolo/backends/cpu/storage.h"

#include <optional>
#include <utility>

#include "libreyolo/backends/cpu/layout_constraints.h"

namespace libreyolo::cpu {
namespace {

using kernels::Storage;

// What one step allows of one buffer.
struct Allowed {
  bool bf16 = false;
  // Set if it may be bytes: where the step finds its pixels, and for a reader, their coding.
  std::optional<Layout> byte_map;
  kernels::ByteCoding coding;
};

// Collects the one coding that suits all the steps which touch a buffer.
class CommonCoding {
 public:
  // False if there is none.
  bool Add(const Layout& layout, kernels::ByteCoding coding) {
    const kernels::FeatureMap map =
        kernels::FeatureMap::Of({nullptr, {layout.shape, layout.strides}});
    if (period_ == 0) period_ = map.pixel_stride;
    if (period_ <= 0 || map.pixel_stride != period_ || map.image_stride % period_ != 0)
      return false;
    const int64_t first = layout.offset % period_;
    if (first + map.channels > period_) return false;
    if (!coding.factors) return true;
    table_.factors.resize(period_);
    table_.zeros.resize(period_, kUnread);
    for (int c = 0; c < map.channels; ++c) {
      const float earlier_factor = std::exchange(table_.factors[first + c], coding.factors[c]);
      const int32_t earlier_zero = std::exchange(table_.zeros[first + c], coding.zeros[c]);
      if (earlier_zero != kUnread &&
          (earlier_zero != coding.zeros[c] || earlier_factor != coding.factors[c]))
        return false;
    }
    return true;
  }

  // Empty if no step reads the buffer.
  kernels::CodingTable& table() { return table_; }

 private:
  static constexpr int32_t kUnread = -1;

  int64_t period_ = 0;  // The distance between pixels.
  kernels::CodingTable table_;
};

class StorageChooser {
 public:
  StorageChooser(const graph::Graph& graph, const Fusion& fusion, const Schedule& schedule,
                 std::span<const kernels::Conv* const> convs, StorageOptions options)
      : graph_(graph),
        fusion_(fusion),
        schedule_(schedule),
        convs_(convs),
        options_(options),
        uses_(schedule.buffers.size()),
        begun_(schedule.buffers.size()),
        chosen_(schedule.buffers.size()) {
    for (int step = 0; step < std::ssize(schedule.steps); ++step) {
      uses_[schedule.steps[step].write.buffer].push_back({step, kWritten});
      for (int operand = 0; const Place& place : schedule.steps[step].reads)
        uses_[place.buffer].push_back({step, operand++});
    }
    for (size_t i = 0; i < begun_.size(); ++i) begun_[i] = schedule.buffers[i].constant.has_value();
    for (const Place& place : schedule.inputs) begun_[place.buffer] = true;
    for (const Place& place : schedule.outputs) begun_[place.buffer] = true;
  }

  std::vector<BufferStorage> Run() && {
    for (int buffer = 0; buffer < std::ssize(chosen_); ++buffer) Choose(buffer);
    return std::move(chosen_);
  }

 private:
  static constexpr int kWritten = -1;
  struct Use {
    int step, operand;
  };

  // A buffer that depends on itself counts as floats meanwhile, which is always safe.
  const BufferStorage& Choose(int buffer) {
    if (begun_[buffer]) return chosen_[buffer];
    begun_[buffer] = true;
    bool bf16 = options_.bf16, bytes = true;
    CommonCoding coding;
    for (const Use use : uses_[buffer]) {
      const Allowed allowed = AllowedBy(use);
      bf16 = bf16 && allowed.bf16;
      bytes = bytes && allowed.byte_map && coding.Add(*allowed.byte_map, allowed.coding);
    }
    if (bytes && !coding.table().factors.empty()) {
      chosen_[buffer] = {Storage::kByte, std::move(coding.table())};
    } else if (bf16) {
      chosen_[buffer].type = Storage::kBf16;
    }
    return chosen_[buffer];
  }

  Allowed AllowedBy(Use use) {
    const Schedule::Step& step = schedule_.steps[use.step];
    const graph::Node& node = graph_[step.node];
    if (convs_[use.step]) return AllowedByConv(step, use.operand, convs_[use.step]->narrow_maps());
    if (step.copy) {
      const std::optional<MapCopy> maps = AsMapCopy(step.reads[0].layout, step.write.layout);
      return maps ? AllowedByPool(step, use.operand, *maps, /*selects=*/true) : Allowed();
    }
    switch (node.op) {
      case graph::Op::kMaxPool:
      case graph::Op::kAveragePool:
        return AllowedByPool(
            step, use.operand, {step.reads[0].layout, step.write.layout},
            node.op == graph::Op::kMaxPool && node.get<graph::PoolOptions>().trailing_zeros == 0);
      case graph::Op::kLayerNorm:
      case graph::Op::kRmsNorm:
        return {.bf16 = use.operand == kWritten};
      case graph::Op::kAttention:
        return {.bf16 = options_.bf16_attention && use.operand < 3};
      default:
        return {};
    }
  }

  Allowed AllowedByConv(const Schedule::Step& step, int operand, kernels::NarrowMaps takes) const {
    if (operand == kWritten) return takes.writes ? Allowed{true, step.write.layout} : Allowed();
    const Layout& layout = step.reads[operand].layout;
    // A transformer's residual stream gathers the errors of all its blocks, so it stays in fp32.
    if (operand >= std::ssize(fusion_.convs.at(step.node).sources))
      return {.bf16 = takes.writes && layout.rank() == 4};
    if (!takes.reads_bytes) return {.bf16 = takes.reads_bf16};
    int64_t channel = 0;
    for (int i = 0; i < operand; ++i)
      channel += step.reads[i].layout.shape[layout.rank() == 4 ? 1 : 2];
    return {takes.reads_bf16, layout, takes.reads_bytes->From(channel)};
  }

  // Rounding commutes with a step that only `selects` among its inputs. If the result is floats, so
  // is the input, since a later step may need all of its bits.
  Allowed AllowedByPool(const Schedule::Step& step, int operand, const MapCopy& maps,
                        bool selects) {
    if (operand == kWritten) return {true, maps.to};
    if (step.write.buffer == step.reads[0].buffer) return {.bf16 = true};
    const BufferStorage& result = Choose(step.write.buffer);
    if (result.type != Storage::kByte || !selects) return {.bf16 = result.type != Storage::kFloat};
    return {true, maps.from,
            result.coding.From(maps.to.offset % std::ssize(result.coding.factors))};
  }

  const graph::Graph& graph_;
  const Fusion& fusion_;
  const Schedule& schedule_;
  const std::span<const kernels::Conv* const> convs_;
  const StorageOptions options_;
  std::vector<std::vector<Use>> uses_;  // By buffer, as are the next two.
  std::vector<bool> begun_;
  std::vector<BufferStorage> chosen_;
};

}  // namespace

float* BufferStorage::At(float* base, int64_t offset) const {
  return reinterpret_cast<float*>(reinterpret_cast<std::byte*>(base) + offset * SizeOf(type));
}

kernels::FeatureMap BufferStorage::MapOf(float* base, const Layout& layout) const {
  kernels::FeatureMap map =
      kernels::FeatureMap::Of({At(base, layout.offset), {layout.shape, layout.strides}});
  map.storage = type;
  if (type == Storage::kByte) map.coding = coding.From(layout.offset % std::ssize(coding.factors));
  return map;
}

std::vector<BufferStorage> ChooseStorage(const graph::Graph& graph, const Fusion& fusion,
                                         const Schedule& schedule,
                                         std::span<const kernels::Conv* const> convs,
                                         StorageOptions options) {
  return StorageChooser(graph, fusion, schedule, convs, options).Run();
}

}  // namespace libreyolo::cpu
