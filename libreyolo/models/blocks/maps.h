// Operations on feature maps that are made of several operators.
#ifndef LIBREYOLO_MODELS_BLOCKS_MAPS_H_
#define LIBREYOLO_MODELS_BLOCKS_MAPS_H_

#include <span>

#include "libreyolo/graph/layers.h"

namespace libreyolo::models {

// A convolution with a bias.
graph::Value BiasedConv(const graph::Scope& s, graph::Value x, int width, int size = 1,
                        int stride = 1);
// The modules `first` and the next of a sequence: a convolution and its BatchNorm.
graph::Value NumberedConvBn(const graph::Scope& s, int first, graph::Value x, int width,
                            const graph::ConvLayerOptions& options = {});
// ConvTranspose2d with a bias, which enlarges by `stride`. The filter is that wide, or twice.
graph::Value TransposedConv(const graph::Scope& s, graph::Value x, int width, int stride,
                            int size = 0);

graph::Value GroupNorm(const graph::Scope& s, graph::Value x, int groups = 32);
// LayerNorm over the channels of each pixel.
graph::Value NormPixels(const graph::Scope& s, graph::Value x, float eps = 1e-6f);

// As in PyTorch: channels become squares of pixels, and back.
graph::Value PixelShuffle(graph::Value x, int factor);
graph::Value PixelUnshuffle(graph::Value x, int factor);
// Repeats the first and last lines along `axis`.
graph::Value RepeatEdges(graph::Value x, int axis, int before, int after);
// The same, by one pixel all round.
graph::Value RepeatBorder(graph::Value x);
// One number for each channel.
graph::Value ByChannel(graph::Graph& graph, std::span<const float> values);
graph::Value ImageNetStandardized(graph::Value images);

graph::Value LeakyRelu(graph::Value x, float slope);
graph::Value Tanh(graph::Value x);

}  // namespace libreyolo::models

#endif  // LIBREYOLO_MODELS_BLOCKS_MAPS_H_
