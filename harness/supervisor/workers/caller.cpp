#include "harness/supervisor/workers/caller.h"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <string>
#include <system_error>

namespace jagbench {
namespace {

const char* caller_socket_number() { return std::getenv("JAGBENCH_CALLER_SOCKET"); }

}  // namespace

bool has_caller() { return caller_socket_number() != nullptr; }

void hand_to_caller(int socket) {
  // A descriptor can travel only with some data.
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof socket)> control{};
  msghdr message{};
  message.msg_iov = &data;
  message.msg_iovlen = 1;
  message.msg_control = control.data();
  message.msg_controllen = control.size();
  cmsghdr* header = CMSG_FIRSTHDR(&message);
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  header->cmsg_len = CMSG_LEN(sizeof socket);
  std::memcpy(CMSG_DATA(header), &socket, sizeof socket);
  const bool sent = sendmsg(std::stoi(caller_socket_number()), &message, MSG_NOSIGNAL) == 1;
  const int error = errno;
  close(socket);
  if (!sent) throw std::system_error(error, std::generic_category(), "cannot reach the caller");
}

}  // namespace jagbench
