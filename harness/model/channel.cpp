#include "harness/model/channel.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

namespace jagbench {

Channel::~Channel() { close(socket_); }

bool Channel::send(std::string line) const {
  line += '\n';
  for (size_t sent = 0; sent < line.size();) {
    const ssize_t count = ::send(socket_, line.data() + sent, line.size() - sent, MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return false;
    sent += static_cast<size_t>(std::max<ssize_t>(count, 0));
  }
  return true;
}

void Channel::hang_up() const { shutdown(socket_, SHUT_RDWR); }

void Channel::watch_senders() const {
  const int on = 1;
  setsockopt(socket_, SOL_SOCKET, SO_PASSCRED, &on, sizeof on);
}

ssize_t Channel::read_some(std::span<char> buffer) {
  iovec data{buffer.data(), buffer.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(ucred))> control{};
  msghdr message{};
  message.msg_iov = &data;
  message.msg_iovlen = 1;
  message.msg_control = control.data();
  message.msg_controllen = control.size();
  const ssize_t count = recvmsg(socket_, &message, 0);
  const cmsghdr* header = count > 0 ? CMSG_FIRSTHDR(&message) : nullptr;
  if (header != nullptr && header->cmsg_type == SCM_CREDENTIALS) {
    ucred credentials{};
    std::memcpy(&credentials, CMSG_DATA(header), sizeof credentials);
    sender_ = credentials.pid;
  }
  return count;
}

std::optional<std::string> Channel::receive(Deadline deadline) {
  size_t end = pending_.find('\n');
  while (end == std::string::npos) {
    const auto left =
        std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
    pollfd readable{socket_, POLLIN, 0};
    if (poll(&readable, 1, static_cast<int>(std::clamp<int64_t>(left.count(), 0, 60000))) <= 0) {
      if (left.count() <= 0) return std::nullopt;
      continue;
    }
    std::array<char, 65536> buffer;
    const ssize_t count = read_some(buffer);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return std::nullopt;
    const size_t searched = pending_.size();
    pending_.append(buffer.data(), static_cast<size_t>(count));
    end = pending_.find('\n', searched);
  }
  std::string line = pending_.substr(0, end);
  pending_.erase(0, end + 1);
  return line;
}

}  // namespace jagbench
