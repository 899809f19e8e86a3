// What every program does to its own process.
#pragma once

#include "value/value.h"

namespace brine {

void start_logging(const Dict& options);

// Switches to the option `user`. If that is root and this process is not, it stays as it is, and the option is changed.
void become_user(Dict& options);

// Before that, so that the user can go on writing it.
void give_log_to_user(const Dict& options, const std::string& log);

// The kernel gives each session an equal share of the processors, whatever the priority of its processes.
enum class Apart { Session, Group };

// Runs the function in a child that is set apart, with none of the parent's sockets. The child then exits.
pid_t run_in_child(const std::function<void()>& work, Apart apart = Apart::Session);

// Collects the children that have ended.
std::vector<pid_t> reap_children();

}  // namespace brine
