#!/usr/bin/env bash
# usage: steps.sh WAY [TOOLKIT_FLAG...]
# Gets the library in that way, then builds and runs the consumer, all in a temporary folder outside the checkout.
set -euxo pipefail

way=$1
shift
checkout=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -r "$checkout/test/packaging/consumer" "$work"
cd "$work"

# Installs into ./prefix by way of another folder, which shows that the tree can be moved.
install_library() {
  cmake -S "$checkout" -B library
  cmake --install library --prefix "$work/first"
  mv first prefix
  test ! -e prefix/include/cuda
  cmp "$checkout/LICENSE" prefix/share/doc/cuda_events/LICENSE
}

run() { "$1" | grep 'the event is done'; }

consume() {
  cmake -S consumer -B build "$@"
  cmake --build build
  run build/consumer
  # Nothing of ours was compiled, and none of our options leaked.
  test -z "$(find build -name '*.o' -not -path 'build/CMakeFiles/*')"
  test "$(grep -c '^CUDA_EVENTS_BUILD' build/CMakeCache.txt)" = 0
}

case $way in
  find_package)
    install_library
    consume -DCMAKE_PREFIX_PATH="$work/prefix" -DWITH_NVCC=ON
    run build/my_program
    ;;
  cpack)
    cmake -S "$checkout" -B library
    (cd library && cpack)
    mkdir unpacked
    tar -xzf library/cuda-events-*.tar.gz -C unpacked --strip-components=1
    cmp "$checkout/LICENSE" unpacked/share/doc/cuda_events/LICENSE
    consume -DCMAKE_PREFIX_PATH="$work/unpacked"
    ;;
  fetch_content)
    # A repository of its own, so that uncommitted work is what gets tested.
    mkdir origin
    cp -r "$checkout"/{CMakeLists.txt,LICENSE,README.md,cmake,libcudacxx,test} origin
    git -C origin init --quiet --initial-branch=main
    git -C origin add .
    git -C origin -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false commit --quiet -m Test
    consume -DGIT_URL="file://$work/origin"
    ;;
  add_subdirectory)
    consume -DCHECKOUT="$checkout"
    ;;
  nvcc)
    "$CUDACXX" -std=c++17 -I "$checkout/libcudacxx/include" -x cu consumer/main.cpp -o program
    run ./program
    ;;
  pkg_config)
    install_library
    export PKG_CONFIG_PATH=$work/prefix/share/pkgconfig
    read -ra flags < <(pkg-config --cflags --libs cuda_events)
    "$CXX" -std=c++17 consumer/main.cpp -o program "${flags[@]}" "$@"
    ./program | grep -F "cuda-events $(pkg-config --modversion cuda_events): the event is done"
    ;;
  *) exit 2 ;;
esac
