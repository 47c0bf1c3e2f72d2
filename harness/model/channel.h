#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <span>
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
  /// Ends it for the other side, whoever else holds the socket.
  void hang_up() const;

  /// From now on, `sender` is the process that wrote what was last received.
  void watch_senders() const;
  pid_t sender() const { return sender_; }

 private:
  ssize_t read_some(std::span<char> buffer);

  int socket_;
  pid_t sender_ = 0;
  std::string pending_;
};

}  // namespace jagbench
