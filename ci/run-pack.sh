#!/usr/bin/env bash
# The `run` script of a pack made by ci/pack. It needs only a GPU and the usual shell tools.
set -u
shopt -s nullglob

usage() {
  cat >&2 <<'END'
usage: run [OPTION...] {tests|sanitizer|examples|benchmarks}... [-- ARGUMENT...]
  --logs FOLDER      keep each command's full output in FOLDER/COMMAND.log (default: ./logs)
  --only PATTERN     run only programs whose path matches, such as 'cuda-13.0/*pool*'
  --timeout SECONDS  stop each program after this long (default: 600)
Each ARGUMENT is passed to every program.
END
  exit 2
}

pack=$(cd "$(dirname "$0")" && pwd)
logs=$PWD/logs only='' limit=600 commands=()
while (($#)); do
  case $1 in
    --logs) logs=${2:?--logs needs a folder} && shift ;;
    --only) only=${2:?--only needs a pattern} && shift ;;
    --timeout) limit=${2:?--timeout needs a number} && shift ;;
    tests | sanitizer | examples | benchmarks) commands+=("$1") ;;
    --) shift && break ;;
    *) usage ;;
  esac
  shift
done
((${#commands[@]})) || usage
arguments=("$@")
mkdir -p "$logs" || exit
output=$(mktemp)
trap 'rm -f "$output"' EXIT
export CUDA_EVENTS_TEST_NEEDS_GPU=1
passed=0 failed=0 skipped=0

# Runs a command for the current $program, leaving what it printed in $output.
launch() {
  LD_LIBRARY_PATH=${program%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} \
    timeout --kill-after=5 "$limit" "$@" >"$output" 2>&1 </dev/null
}

# judge SHOWN COMMAND...: runs, logs and counts. Lines that match SHOWN are printed after a success.
judge() {
  local shown=$1 start=$SECONDS status verdict
  shift
  launch "$@" "${arguments[@]}"
  status=$?
  { echo "==== $name: exit status $status" && cat "$output"; } >>"$logs/$command.log"
  # Catch2 exits with 4 when it skipped every test case.
  [[ $name == */test_* && $status == 4 ]] && grep -q '^test cases:.*skipped' "$output" && status=77
  # compute-sanitizer drops the status of a program that made no CUDA call.
  ((status == 0)) && grep -q '^test cases:.* failed' "$output" && status=1
  ((status == 0)) && grep -q '^No tests ran' "$output" && status=77
  case $status in
    0) verdict=passed && ((++passed)) ;;
    77) verdict=skipped && ((++skipped)) ;;
    124) verdict="FAILED (timed out)" && ((++failed)) ;;
    *) verdict="FAILED (exit status $status)" && ((++failed)) ;;
  esac
  echo "$verdict $name, $((SECONDS - start)) s"
  if ((status == 0)); then grep -E "$shown" "$output"; else grep . "$output" | tail -n 25; fi | sed 's/^/    /'
}

catch_summary='^(All tests passed|test cases:)|ERROR SUMMARY'

# Why a test case with the tag [no-sanitizer-KEY] cannot pass under compute-sanitizer.
declare -A unsanitizable=(
  [fault]='it faults a kernel on purpose, which the sanitizer reports'
  [driver]='it needs a process without the real driver, which the sanitizer loads'
  [pace]='the sanitizer slows calls down and makes some of them wait for the GPU'
)

sanitize() {
  # Tests provoke driver errors on purpose, so only faults in kernels count.
  local tool=(compute-sanitizer --error-exitcode 99 --report-api-errors no --require-cuda-init no) key test_case others=''
  for key in "${!unsanitizable[@]}"; do
    others+="~[no-sanitizer-$key]"
    launch "$program" "[no-sanitizer-$key]" --list-tests --verbosity quiet
    while read -r test_case; do
      echo "skipped $name: $test_case: ${unsanitizable[$key]}"
      ((++skipped))
    done < <(grep . "$output")
  done
  judge "$catch_summary" "${tool[@]}" "$program" "$others" --allow-running-no-tests
}

for command in "${commands[@]}"; do
  case $command in
    examples) prefix=example ;;
    benchmarks) prefix=bench ;;
    *) prefix="test" ;;
  esac
  echo "== $command"
  for program in "$pack"/*/bin/"$prefix"_*; do
    name=${program#"$pack"/}
    name=${name/\/bin\//\/}
    # shellcheck disable=SC2053 # $only is a pattern.
    [[ $name == *$only* && $name != *.so ]] || continue
    case $command in
      tests) judge "$catch_summary" "$program" ;;
      sanitizer) sanitize ;;
      *) judge . "$program" ;;
    esac
  done
done

echo "$passed passed, $failed failed, $skipped skipped"
((failed == 0 && passed + skipped > 0))
