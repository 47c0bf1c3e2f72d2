#pragma once

#include <chrono>
#include <optional>
#include <string>

namespace jagbench {

/// Lines over a socket, which it owns.
class Channel {
 public:
  using Deadline = std::chrono::steady_clock::time_point;

  explicit Channel(int socket) : socket_(socket) {}
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  /// False if the other end has gone.
  bool send(std::string line) const;
  /// Empty if the other end has gone, or the deadline has passed.
  std::optional<std::string> receive(Deadline deadline = Deadline::max());

 private:
  int socket_;
  std::string pending_;
};

}  // namespace jagbench
