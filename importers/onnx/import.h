// Turns an ONNX graph into ours, for inputs of given shapes.
//
// Our graphs have fixed shapes. So a node that needs elements which depend on the input, as
// NonMaxSuppression does for the shape of its result, is left out, with all that follows from it.
// After each run of the graph, those nodes are folded like constants.
#ifndef IMPORTERS_ONNX_IMPORT_H_
#define IMPORTERS_ONNX_IMPORT_H_

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "importers/onnx/file.h"
#include "importers/onnx/rules.h"

namespace libreyolo::importer {

using Scope = std::map<std::string, Symbol, std::less<>>;

struct Imported {
  // Its inputs are those of the file that have elements, and its outputs have the file's names.
  graph::Graph graph;
  StateDict parameters;
  std::vector<DType> output_types;  // The graph itself has only floats.

  std::vector<const onnx::NodeProto*> later;  // They point into the file.
  Scope known;                                // The constants among their inputs and the outputs.
};

// These throw a Refusal that names the node.
Imported Import(const File& file, std::span<const Shape> inputs, std::span<const Port> outputs);
// `scope` has the outputs of the graph, and receives those of the later nodes.
void RunLaterNodes(const File& file, const Imported& imported, Scope& scope);

// Fails with Unimplemented if any node that `outputs` need has an operator without a rule.
absl::Status CheckOperators(const File& file, std::span<const Port> outputs);

}  // namespace libreyolo::importer

#endif  // IMPORTERS_ONNX_IMPORT_H_
