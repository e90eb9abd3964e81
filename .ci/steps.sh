# shellcheck shell=bash
# What `run` and `release` share: steps that are timed, and of which several can run at once.
# A failed step does not stop the later ones. `finish` lists them all, and fails if any did.

shared=${ADMITC_SHARED:-../shared}
scratch=$(mktemp -d)
background=()
left_out=()

clean_up() {
  local job
  for job in $(jobs -pr); do
    kill -- "-$job"
  done
  rm -rf "$scratch"
}
trap clean_up EXIT

# step TITLE COMMAND…
step() {
  local title=$1 start=$SECONDS result=ok
  shift
  printf '\n== %s\n' "$title"
  # Bash ignores `set -e` on the left of `||`, so the status is taken with it switched off.
  set +e
  (
    set -e
    "$@"
  )
  step_status=$?
  set -e
  if [ "$step_status" -ne 0 ]; then
    result=FAILED
    touch "$scratch/failed"
  fi
  printf '%-6s %4d s  %s\n' "$result" $((SECONDS - start)) "$title" | tee -a "$scratch/times"
}

# A step without which the later ones cannot run.
needed_step() {
  step "$@"
  if [ "$step_status" -ne 0 ]; then
    finish
  fi
}

# Runs a command beside the steps that follow. `finish` prints its output in one piece.
in_background() {
  local log
  log=$(mktemp "$scratch/background.XXXXXX")
  # In a process group of its own, so that an interrupted run can end all that it started.
  set -m
  "$@" >"$log" 2>&1 </dev/null &
  set +m
  background+=("$!:$log")
}

# has_shared FOLDER DESCRIPTION: whether the shared folder has that part. CI must not do without.
has_shared() {
  if [ -d "$shared/$1" ]; then
    return 0
  fi
  if [ "${CI:-}" = true ]; then
    echo "error: $shared/$1 is missing; set ADMITC_SHARED to the folder that holds it" >&2
    exit 1
  fi
  left_out+=("$2: $shared/$1 is missing")
  return 1
}

# recorded_answers BINARY
recorded_answers() {
  "$shared/corpus/run" "$1" \
    "$shared"/corpus/{edges,wild,defaults,kyverno-mutate,kyverno-validate,kubescape} \
    "$shared"/corpus/{programs,mistakes,import,traps,additions} \
    "$shared"/corpus/planted/order-by-spelling
}

finish() {
  local job part
  for job in ${background[@]+"${background[@]}"}; do
    wait "${job%%:*}" || touch "$scratch/failed"
    cat "${job#*:}"
  done
  printf '\n== %d s in all\n' "$SECONDS"
  cat "$scratch/times"
  for part in ${left_out[@]+"${left_out[@]}"}; do
    echo "left out: $part"
  done
  if [ -e "$scratch/failed" ]; then
    exit 1
  fi
}
