#!/usr/bin/env bash
# Install the libraries we compare against into the environment given as $1.
set -euo pipefail
bin=$(cd "$1/bin" && pwd)

"$bin/pip" install --quiet datasets cython setuptools wheel matplotlib pandas requests librosa lhotse
"$bin/pip" install --quiet --no-deps easyfsl==1.5.0

# The C files that learn2learn ships predate Python 3.11, so they are generated again.
sources=$(mktemp -d)
trap 'rm -rf "$sources"' EXIT
cd "$sources"
"$bin/pip" download --quiet --no-deps --no-build-isolation --no-binary learn2learn learn2learn==0.2.0
tar xzf learn2learn-0.2.0.tar.gz
"$bin/cython" -3 -f learn2learn-0.2.0/learn2learn/data/*.pyx
"$bin/pip" install --quiet --no-deps --no-build-isolation ./learn2learn-0.2.0
