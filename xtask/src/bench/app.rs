//! A generated extension of 200 modules, five levels deep.

use std::fs;
use std::path::Path;

use anyhow::Result;

const LEVELS: [usize; 5] = [1, 3, 12, 40, 144];
pub const LEAF: &str = "lib/m4-0.mjs";
/// The modules that an edit to the leaf gives new stamps.
pub const CHAIN: [&str; 4] = ["lib/m1-0.mjs", "lib/m2-0.mjs", "lib/m3-0.mjs", LEAF];

fn body(name: &str) -> String {
    let function = |n| {
        format!(
            "export function f{n}(items) {{\n  return items.filter(Boolean).map((item) => `{name}: ${{item}}`);\n}}\n"
        )
    };
    (0..8).map(function).collect()
}

pub fn leaf(value: &str) -> String {
    format!("export const value = {value:?};\n{}", body("leaf"))
}

/// `extension.mjs` exports the leaf's `value`.
pub fn write(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder.join("lib"))?;
    for (level, &count) in LEVELS.iter().enumerate() {
        for index in 0..count {
            let (name, prefix) = if level == 0 {
                ("extension.mjs".into(), "./lib")
            } else {
                (format!("lib/m{level}-{index}.mjs"), ".")
            };
            let children = (index..LEVELS.get(level + 1).copied().unwrap_or(0)).step_by(count);
            let import = |child| {
                let what = if child == 0 { "export { value } from" } else { "import" };
                format!("{what} \"{prefix}/m{}-{child}.mjs\";\n", level + 1)
            };
            fs::write(folder.join(&name), children.map(import).collect::<String>() + &body(&name))?;
        }
    }
    Ok(fs::write(folder.join(LEAF), leaf("start"))?)
}
