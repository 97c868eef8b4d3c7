# shellcheck shell=bash
# What every script needs: the project's folders, and a way to speak.

checkout=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")

say() {
    echo "${0##*/}: $*" >&2
}

# Exits with 1 when something went wrong.
fail() {
    say "$@"
    exit 1
}

# Exits with 2 when the command line is wrong.
refuse() {
    say "$@"
    exit 2
}

cache_folder() {
    realpath -ms "${XDG_CACHE_HOME:-$HOME/.cache}/qpcliff"
}

target_folder() {
    realpath -ms "${CARGO_TARGET_DIR:-$checkout/target}"
}

# A short name for the contents of some files.
fingerprint() {
    cat "$@" | sha256sum | cut -c 1-16
}

# Finds cargo, and makes a relative CARGO_TARGET_DIR mean the same in every folder.
prepare_cargo() {
    command -v cargo >/dev/null || PATH=${CARGO_HOME:-$HOME/.cargo}/bin:$PATH
    command -v cargo >/dev/null || fail "cargo is missing; install Rust with rustup"
    if [[ -n ${CARGO_TARGET_DIR:-} ]]; then
        CARGO_TARGET_DIR=$(target_folder)
    fi
}

# Sets the array `qemu` to the command that starts QEMU: the system's, or else the copy that lib/unpack-qemu made.
# shellcheck disable=SC2034
find_qemu() {
    local root
    root=$(cache_folder)/qemu/usr
    qemu=(qemu-system-x86_64)
    command -v qemu-system-x86_64 >/dev/null && return
    qemu=(env "QEMU_MODULE_DIR=$root/lib/x86_64-linux-gnu/qemu" "$root/bin/qemu-system-x86_64"
        -L "$root/share/qemu" -L "$root/share/seabios")
    [[ -x $root/bin/qemu-system-x86_64 ]]
}

# Makes QPCLIFF the full path of the program that it names, or else of a fresh release build.
find_qpcliff() {
    if [[ -z ${QPCLIFF:-} ]]; then
        prepare_cargo
        (cd "$checkout" && cargo build --release --locked --target-dir "$(target_folder)")
        QPCLIFF=$(target_folder)/release/qpcliff
    fi
    QPCLIFF=$(realpath "$(command -v "$QPCLIFF")") || fail "QPCLIFF names no program"
}
