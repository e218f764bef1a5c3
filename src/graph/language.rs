//! What a file's name says about it.

use std::path::Path;

use crate::tree::disk::name_of;

pub const SCRIPT_EXTENSIONS: [&str; 8] = ["mjs", "js", "cjs", "jsx", "mts", "ts", "cts", "tsx"];

pub fn extension(path: &Path) -> &str {
    name_of(path).rsplit_once('.').map_or("", |(_, extension)| extension)
}

pub fn is_typescript(path: &Path) -> bool {
    matches!(extension(path), "ts" | "mts" | "cts" | "tsx")
}

/// JavaScript or TypeScript that can run, so not a declaration file.
pub fn is_script(path: &Path) -> bool {
    SCRIPT_EXTENSIONS.contains(&extension(path))
        && !(is_typescript(path) && stem(path).ends_with(".d"))
}

pub fn is_page(path: &Path) -> bool {
    ["html", "htm"].iter().any(|end| extension(path).eq_ignore_ascii_case(end))
}

/// A file that is read, and not only referred to.
pub fn is_source(path: &Path) -> bool {
    is_script(path) || extension(path) == "json"
}

/// Whether `path` is a script that Node's test runner, Jest, Vitest or Bun would take for a test.
pub fn is_test(path: &Path, root: &Path) -> bool {
    let stem = stem(path);
    let is_named = stem == "test"
        || stem.starts_with("test-")
        || [".test", "-test", "_test", ".spec", "_spec"].iter().any(|end| stem.ends_with(end));
    let is_in_folder = || {
        let mut parts = path.strip_prefix(root).into_iter().flatten();
        parts.any(|part| ["test", "tests", "__tests__", "spec"].iter().any(|name| part == *name))
    };
    is_script(path) && (is_named || is_in_folder())
}

fn stem(path: &Path) -> &str {
    name_of(path).rsplit_once('.').map_or("", |(stem, _)| stem)
}
