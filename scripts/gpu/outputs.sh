# shellcheck shell=bash
# Reads what jagbench and compute-sanitizer write, with bash alone.

# Prints what $1, the table of `list devices`, says of cuda. Fails if that is why it cannot be used.
card_summary() {
  local row=$'(^|\n)cuda +([^\n]*)'
  [[ $1 =~ $row ]] || {
    echo "this jagbench has no cuda device"
    return 1
  }
  printf '%s\n' "${BASH_REMATCH[2]}"
  [[ ${BASH_REMATCH[2]} != "cuda cannot be used"* ]]
}

# Prints the totals at the start of the file $1, the JSON of `check`, if it has them.
check_counts() {
  local totals='"passed":([0-9]+),"failed":([0-9]+),"unsupported":([0-9]+)'
  [[ $(head -c 200 "$1") =~ $totals ]] &&
    printf '%s passed, %s failed, %s unsupported\n' "${BASH_REMATCH[@]:1}"
}

# Prints how many cells of the results file $1 have each status.
cell_counts() {
  local line status counts=
  local -A cells=()
  [[ -s $1 ]] || return 0
  while IFS= read -r line; do
    [[ $line =~ \"status\":\"([a-z]+)\" ]] || continue
    status=${BASH_REMATCH[1]}
    cells[$status]=$((${cells[$status]:-0} + 1))
  done <"$1"
  for status in ok wrong crashed timeout skipped unsupported; do
    if [[ -n ${cells[$status]-} ]]; then counts+="${counts:+, }${cells[$status]} $status"; fi
  done
  printf 'cells: %s\n' "$counts"
}

# Whether the results file $1 has wrong cells of PyTorch's, and no other kind of failure.
only_peers_are_wrong() {
  local line found=1
  [[ -s $1 ]] || return 1
  while IFS= read -r line; do
    case $line in
      *'"status":"crashed"'* | *'"status":"timeout"'*) return 1 ;;
      *'"status":"wrong"'*)
        [[ $line == *'"backend":"torch-'* ]] || return 1
        found=0
        ;;
    esac
  done <"$1"
  return "$found"
}

# Prints the first message of the sanitizer's log $1 that matches $2 and not $3. Fails with none.
sanitizer_line() {
  local line
  [[ -e $1 ]] || return 1
  while IFS= read -r line || [[ -n $line ]]; do
    line=${line#========= }
    if [[ $line =~ $2 && ! $line =~ ${3:-^$} ]]; then
      printf '%s\n' "$line"
      return
    fi
  done <"$1"
  return 1
}

# Prints the first bug that the log $1 reports. A run that was cut short has them but no summary.
sanitizer_finding() {
  sanitizer_line "$1" '^Invalid |Race reported|hazard detected|^(ERROR|RACECHECK) SUMMARY: [1-9]'
}

# Prints why the log $1 does not show a full check. Fails if it does show one.
sanitizer_trouble() {
  # Every worker is killed once it has answered, which is no trouble.
  sanitizer_line "$1" '^(Error|Fatal|Internal Sanitizer)' "process didn't terminate successfully" &&
    return
  sanitizer_line "$1" '^(ERROR|RACECHECK) SUMMARY: 0 ' >/dev/null && return 1
  echo "the sanitizer wrote no summary"
}
