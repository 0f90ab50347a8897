# Shared by examples/run, tests/run and .ci/run, which source it from the top of the checkout.

# Installs those of the Debian packages that are missing.
need_packages() {
    local package missing=() as_root=()
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${Status}' "$package" 2>/dev/null) == *'ok installed' ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    echo "Installing ${missing[*]}"
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

build_packages=(build-essential gfortran cmake ninja-build pkg-config python3 libck-dev libdw-dev libfabric-dev libhwloc-dev
                libpmix-dev libucx-dev valgrind gnuplot-nox)
build_dir=${BUILD_DIR:-build}

# A folder that was configured by hand keeps its generator.
configure() {
    CMAKE_GENERATOR=Ninja cmake -S . -B "$build_dir" --log-level=WARNING "$@"
}
