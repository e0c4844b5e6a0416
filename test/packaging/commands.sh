#!/usr/bin/env bash
# usage: commands.sh BIN {attaches|refuses}
# Runs each command of the Python package that is installed in BIN, in a temporary folder outside the checkout. The last
# word says what the race checker should do with the Compute Sanitizer API that is installed there.
set -euxo pipefail

PATH=$1:$PATH
checkout=$(cd "$(dirname "$0")/../.." && pwd)
export PYTHONPATH=$checkout/python/tests
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp "$checkout/races/examples/missing_wait.jsonl" "$work"
cd "$work"

# expect STATUS PATTERN COMMAND...
expect() {
  local status=0
  "${@:3}" >output 2>&1 || status=$?
  cat output
  test "$status" = "$1"
  grep -q -- "$2" output
}

cat >spin.py <<'END'
import sys, cuda_events, driver
driver.start()
stream = driver.new_stream()
cuda_events.measure(lambda: driver.spin(int(sys.argv[1]), stream), stream=stream, name="spin")
END

expect 0 '^cuda-events [0-9]' cuda-events --version
expect 0 '1 case' cuda-events bench --runs 2 -o old.jsonl -- python spin.py 20
expect 0 '1 case' cuda-events bench --runs 2 -o new.jsonl -- python spin.py 40
expect 0 'spin' cuda-events report old.jsonl
expect 1 'slower' cuda-events compare old.jsonl new.jsonl
expect 66 'read after write' cuda-events races --replay missing_wait.jsonl
case $2 in
  attaches) expect 0 'libcuda_events_races.so' cuda-events races --allow-unchecked -- printenv CUDA_INJECTION64_PATH ;;
  refuses) expect 70 'pip install nvidia-cuda-sanitizer-api==' cuda-events races -- true ;;
  *) exit 2 ;;
esac
