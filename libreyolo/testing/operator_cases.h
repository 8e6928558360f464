// A small graph for each operator, on which back ends and exporters are compared.
#ifndef LIBREYOLO_TESTING_OPERATOR_CASES_H_
#define LIBREYOLO_TESTING_OPERATOR_CASES_H_

#include <string>
#include <vector>

#include "libreyolo/graph/graph.h"

namespace libreyolo {

struct OperatorCase {
  std::string name;
  graph::Graph graph;  // From "images", [batch, 3, 6, 8], to one output.
};

std::vector<OperatorCase> OperatorCases();

// Seeded, from -1 to 1.
Tensor OperatorInput(int batch);

// The output of the cpu back end, row-major.
Tensor RunOnCpu(const graph::Graph& graph, const Tensor& input);

}  // namespace libreyolo

#endif  // LIBREYOLO_TESTING_OPERATOR_CASES_H_
