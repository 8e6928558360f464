// Times scoring 5,000 images of 100 detections. Given a folder, writes them for peer_score.py.
#include <iostream>

#include "libreyolo/base/stopwatch.h"
#include "libreyolo/eval/random_set.h"

int main(int argc, char** argv) {
  const libreyolo::RandomSet set(1, 5000, 80, 100);
  if (argc > 1) set.Write(argv[1]);
  libreyolo::ThreadPool pool(1);
  libreyolo::Stopwatch watch;
  const libreyolo::DetectionMetrics metrics = Score(set.images, set.names, 100, pool);
  const double seconds = watch.LapMs() / 1e3;
  for (const auto& [name, value] : CocoStatistics(metrics)) std::cout << value << " ";
  std::cout << seconds << "\n";
}
