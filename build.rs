//! Rebuilds the binary when a file that it embeds is added or removed.

fn main() {
    println!("cargo::rerun-if-changed=experiments");
}
