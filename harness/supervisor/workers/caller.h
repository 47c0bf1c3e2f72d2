#pragma once

// `jagbench.testing` starts `check` with one end of a socket, whose number is in
// JAGBENCH_CALLER_SOCKET. That process, the caller, then does the work of every Python worker,
// because the function to check exists only there.
namespace jagbench {

bool has_caller();

/// Sends the caller a worker's end of a socket, and closes it here. Throws std::system_error if the
/// caller has gone, which ends the command.
void hand_to_caller(int socket);

}  // namespace jagbench
