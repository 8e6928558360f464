#include <iostream>
#include <libreyolo/libreyolo.hpp>

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("usage: detect_cpp MODEL IMAGE");
  const ly::Model model(argv[1]);
  ly::PredictOptions options;
  options.conf = 0.3;
  const ly::Results results = model.Predict(argv[2], options);
  for (const ly_detection& found : results)
    std::cout << results.NameOf(found) << " " << found.confidence << "\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
