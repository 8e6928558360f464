#include "libreyolo/tasks/track/camera_motion.h"

#include <complex>
#include <random>
#include <span>
#include <utility>
#include <vector>

namespace libreyolo {
namespace {

// As complex numbers, a turn with a zoom is one product.
using Place = std::complex<double>;

struct Move {
  Place from, to;
};

struct Similarity {
  Place turn = 1, shift = 0;
};

// By least squares.
Similarity FitTo(std::span<const Move> moves) {
  Move mean;
  for (const Move& move : moves) {
    mean.from += move.from / static_cast<double>(moves.size());
    mean.to += move.to / static_cast<double>(moves.size());
  }
  Place product;
  double spread = 0;
  for (const Move& move : moves) {
    product += (move.to - mean.to) * std::conj(move.from - mean.from);
    spread += std::norm(move.from - mean.from);
  }
  const Place turn = spread > 0 ? product / spread : 1;
  return {turn, mean.to - turn * mean.from};
}

// RANSAC: fits those moves that agree with the best of many random pairs. Objects that move by
// themselves are so left out.
Similarity FitToMost(std::span<const Move> moves) {
  constexpr int kTrials = 100;
  constexpr double kTolerancePixels = 3;
  std::minstd_rand random;  // Always the same, so that a run can be repeated.
  std::vector<Move> best, agreeing;
  for (int trial = 0; trial < kTrials && best.size() < moves.size(); ++trial) {
    const Move pair[] = {moves[random() % moves.size()], moves[random() % moves.size()]};
    const Similarity guess = FitTo(pair);
    agreeing.clear();
    for (const Move& move : moves) {
      if (std::norm(guess.turn * move.from + guess.shift - move.to) <=
          kTolerancePixels * kTolerancePixels)
        agreeing.push_back(move);
    }
    if (agreeing.size() > best.size()) best.swap(agreeing);
  }
  return FitTo(best);
}

}  // namespace

Affine CameraMotion::To(const ImageView& frame) {
  constexpr int kMostCorners = 1000, kLeastMoves = 5;
  Pyramid next(frame, shrink_);
  std::vector<Move> moves;
  if (last_ && last_->size() == next.size()) {
    for (const Point corner : last_->Corners(kMostCorners)) {
      if (const std::optional<Point> found = last_->Follow(corner, next))
        moves.push_back({{corner.x, corner.y}, {found->x, found->y}});
    }
  }
  last_ = std::move(next);
  if (moves.size() < kLeastMoves) return {};
  const auto [turn, shift] = FitToMost(moves);
  return {{turn.real(), -turn.imag(), turn.imag(), turn.real()},
          {shift.real() * shrink_, shift.imag() * shrink_}};
}

}  // namespace libreyolo
