# shellcheck shell=bash
# Runs gpu-check's steps against one clock, and keeps their outcomes.

# Under 8 minutes, with room to kill a step that ignores its signal.
default_seconds=470
out_of_time=124

outcomes=()
troubles=0
running=

# $1 is the seconds for all steps.
start_clock() {
  total_seconds=$1
  allotted=0
  SECONDS=0
  trap 'interrupt 129' HUP
  trap 'interrupt 130' INT
  trap 'interrupt 143' TERM
}

# `timeout` puts a step in a process group of its own, which the terminal's signals do not reach.
interrupt() {
  if [[ -n $running ]]; then kill -KILL -- "-$running" "$running" 2>/dev/null; fi
  exit "$1"
}

# $1 is a step's name, and $2 its share of $default_seconds. It also gets what earlier steps left.
begin() {
  step=$1
  began=$SECONDS
  allotted=$((allotted + $2))
  deadline=$((allotted * total_seconds / default_seconds))
}

# At least 1, since to `timeout` 0 is no limit.
seconds_left() { echo $((deadline > SECONDS ? deadline - SECONDS : 1)); }

# Begins the step $1 with the share $2, and runs the rest, which must record an outcome.
run() {
  begin "$1" "$2"
  printf '%s: up to %s s\n' "$step" "$(seconds_left)" >&2
  "${@:3}"
}

# Runs a command until the step's deadline. The status is its own, or $out_of_time.
limited() {
  local status
  # In the background, because bash runs no trap while it waits for a foreground command.
  timeout --kill-after=2 "$(seconds_left)" "$@" </dev/null &
  running=$!
  wait "$running"
  status=$?
  # A worker that outlived its parent would share the GPU with the next step.
  kill -KILL -- "-$running" 2>/dev/null
  running=
  # Before the deadline, a SIGKILL is someone else's.
  if ((status == 137 && SECONDS >= deadline)); then status=$out_of_time; fi
  return "$status"
}

# $1 is the current step's outcome, and $2 a remark.
record() {
  local line
  printf -v line '%-20s %-9s %4d s%s' "$step" "$1" $((SECONDS - began)) "${2:+  $2}"
  outcomes+=("$line")
  [[ $1 == passed || $1 == skipped ]] || troubles=$((troubles + 1))
}

# Records the outcome that the status $1 means, with the remark $2. $3 may name the logs.
conclude() {
  local see="see ${3:-$step.log}"
  case $1 in
    0) record passed "$2" ;;
    "$out_of_time") record "timed out" "${2:+$2; }$see" ;;
    *) record failed "status $1; ${2:+$2; }$see" ;;
  esac
}

summary() { printf '%s\n' "${outcomes[@]}"; }

all_went_well() { ((troubles == 0)); }
