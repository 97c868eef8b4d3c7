//! Reading /sys and /proc, or a copy of them. What cannot be read is `None`.

use std::path::{Path, PathBuf};
use std::str::FromStr;

/// A folder to read under.
#[derive(Clone)]
pub struct Root(PathBuf);

impl Root {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    pub fn live() -> Self {
        Self::new("/")
    }

    pub fn join(&self, path: impl AsRef<Path>) -> Self {
        Self(self.0.join(path))
    }

    pub fn rdma_device(&self, name: &str) -> Self {
        self.join("sys/class/infiniband").join(name)
    }

    pub fn exists(&self, path: &str) -> bool {
        self.0.join(path).exists()
    }

    pub fn text(&self, path: &str) -> Option<String> {
        std::fs::read_to_string(self.0.join(path)).ok().map(|text| text.trim().to_string())
    }

    /// The first word of a file, as in `16.0 GT/s PCIe`.
    pub fn number<T: FromStr>(&self, path: &str) -> Option<T> {
        self.text(path)?.split_whitespace().next()?.parse().ok()
    }

    /// The value on the first `name: value` line, as in /proc/meminfo.
    pub fn field(&self, path: &str, name: &str) -> Option<String> {
        let text = self.text(path)?;
        let mut fields = text.lines().filter_map(|line| line.split_once(':'));
        fields.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim().to_string())
    }

    /// The names in a folder, sorted.
    pub fn list(&self, path: &str) -> Vec<String> {
        let entries = std::fs::read_dir(self.0.join(path)).into_iter().flatten().flatten();
        let mut names: Vec<_> = entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
        names.sort();
        names
    }

    /// The last part of a symbolic link's target.
    pub fn link_name(&self, path: &str) -> Option<String> {
        Some(std::fs::read_link(self.0.join(path)).ok()?.file_name()?.to_string_lossy().into_owned())
    }
}

#[cfg(test)]
pub fn tree(files: &[(&str, &str)]) -> (tempfile::TempDir, Root) {
    let folder = tempfile::tempdir().unwrap();
    for (path, content) in files {
        let path = folder.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
    let root = Root::new(folder.path());
    (folder, root)
}
