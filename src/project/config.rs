//! Reading `bump-reload.toml`.

use std::fs;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use globset::{GlobBuilder, GlobSet};
use serde::{Deserialize, Deserializer, de};

use super::{Delivery, Project, Reload, Restart, Unit, closest, discover};
use crate::error::{Context, Error, Result};
use crate::graph::Loader;
use crate::host::{HostName, JobName};
use crate::process::ReloadSignal;
use crate::tree::disk;

pub const FILE_NAME: &str = "bump-reload.toml";

/// The top of the file and each `[[unit]]` take the same keys.
#[derive(Default, Deserialize, PartialEq)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(title = "bump-reload.toml"))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Table {
    /// The name in reports.
    name: Option<String>,
    /// The folder whose modules are stamped.
    root: Option<String>,
    /// The files that the host loads.
    entries: Vec<String>,
    /// The program that loads it: pi, omo, senpi or openclaw.
    #[serde(deserialize_with = "parsed")]
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    host: Option<HostName>,
    /// "source" writes stamps into the imports; "loader" changes no file.
    #[serde(deserialize_with = "parsed")]
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    stamps: Option<Delivery>,
    /// The folder that `/` stands for in HTML pages. By default the unit's own.
    web_root: Option<String>,
    /// Files, folders or `*` patterns to keep as one instance.
    pin: Vec<String>,
    /// Commands that must pass before a reload.
    checks: Vec<String>,
    /// A command that must pass for each process that has the current code.
    verify: Option<String>,
    /// A file that names the process.
    pid_file: Option<String>,
    /// The file to which the process writes the stamp that it loaded.
    state_file: Option<String>,
    /// A field of the state file that only new code writes: `a.b` or `a.b=VALUE`.
    state_field: Option<String>,
    /// The log in which to look for `log-line`.
    log_file: Option<String>,
    /// Text that only new code logs.
    log_line: Option<String>,
    /// The signal on which it reloads: HUP, USR2, ALRM or WINCH.
    #[serde(deserialize_with = "parsed")]
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    signal: Option<ReloadSignal>,
    /// A command that makes it reload.
    reload_command: Option<String>,
    /// Where no reload can work: "never", "ask" or "always".
    #[serde(deserialize_with = "parsed")]
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    restart: Option<Restart>,
    /// A command that restarts it.
    restart_command: Option<String>,
    /// The job that runs it, as KIND:NAME.
    #[serde(deserialize_with = "parsed")]
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    supervisor: Option<JobName>,
    /// That job's main process only wraps it.
    wrapper: bool,
    /// Seconds after which a respawned process that ignores SIGTERM is killed.
    #[serde(deserialize_with = "seconds")]
    #[cfg_attr(test, schemars(with = "Option<f64>"))]
    kill_after: Option<Duration>,
    /// Seconds that it has to show the new code.
    #[serde(deserialize_with = "seconds")]
    #[cfg_attr(test, schemars(with = "Option<f64>"))]
    timeout: Option<Duration>,
    /// Seconds for which it is then watched for a crash.
    #[serde(deserialize_with = "seconds")]
    #[cfg_attr(test, schemars(with = "Option<f64>"))]
    settle: Option<Duration>,
    /// Count the verdict `inferred` as success.
    accept_inferred: bool,
    /// Several units, in place of the keys of one.
    unit: Vec<Table>,
}

pub fn load(file: &Path, loader: &mut Loader) -> Result<Project> {
    let text = disk::read_text(file).cannot("read", file)?;
    let mut top: Table = toml::from_str(&text).map_err(|error| explain(&error, file, &text))?;
    let in_file =
        |error: Error| Error { message: format!("{}: {}", file.display(), error.message), ..error };
    let mut tables = std::mem::take(&mut top.unit);
    if tables.is_empty() {
        tables.push(top);
    } else if top != Table::default() || tables.iter().any(|table| !table.unit.is_empty()) {
        let error = Error::new("with `[[unit]]` tables, every setting belongs directly in one");
        return Err(in_file(error));
    }
    let folder = disk::folder_of(file);
    let units = tables.into_iter().map(|table| unit(table, folder, loader).map_err(in_file));
    let mut units: Vec<_> = units.collect::<Result<_>>()?;
    let all: Vec<_> = units.iter().flat_map(|unit| unit.entries.clone()).collect();
    for unit in &mut units {
        unit.other_entries = all.iter().filter(|entry| !unit.is_entry(entry)).cloned().collect();
    }
    Ok(Project { folder: folder.to_owned(), units })
}

fn unit(table: Table, folder: &Path, loader: &mut Loader) -> Result<Unit> {
    let existing = |what, setting: &str| {
        let path = locate(folder, setting);
        fs::canonicalize(&path).cannot(what, &path)
    };
    let root = existing("find the root", table.root.as_deref().unwrap_or("."))?;
    let entries = match table.entries.as_slice() {
        [] => match table.host {
            Some(name) => discover::entries_for(name.host(), &root, loader)?,
            None => discover::entries(&root, loader)?,
        },
        named => {
            named.iter().map(|entry| existing("find the entry", entry)).collect::<Result<_>>()?
        }
    };
    if table.signal.is_some() && table.reload_command.is_some() {
        return Err(Error::new("`signal` and `reload-command` are two ways to reload; set one"));
    }
    if table.wrapper && table.supervisor.is_none() {
        return Err(Error::new(
            "`wrapper` needs `supervisor`, to say which job's main process it is",
        ));
    }
    if table.log_file.is_some() != table.log_line.is_some() {
        return Err(Error::new("`log-file` and `log-line` go together"));
    }
    let plain = Unit::new(&root, entries);
    Ok(Unit {
        name: table.name.filter(|name| !name.trim().is_empty()).unwrap_or(plain.name),
        web_root: table.web_root.map_or(Ok(root), |one| existing("find the web root", &one))?,
        pins: pins(&table.pin, folder)?,
        host: table.host.map(HostName::host),
        stamps: table.stamps,
        checks: table.checks,
        verify: table.verify,
        accept_inferred: table.accept_inferred,
        reload: Reload {
            paths: Vec::new(),
            pids: Vec::new(),
            state_field: table.state_field,
            log_file: table.log_file.map(|file| locate(folder, &file)),
            log_line: table.log_line,
            pid_file: table.pid_file.map(|file| locate(folder, &file)),
            state_file: table.state_file.map(|file| locate(folder, &file)),
            signal: table.signal,
            reload_command: table.reload_command,
            restart: table.restart,
            restart_command: table.restart_command,
            supervisor: table.supervisor,
            is_wrapped: table.wrapper,
            kill_after: table.kill_after,
            timeout: table.timeout,
            settle: table.settle,
        },
        ..plain
    })
}

fn locate(folder: &Path, setting: &str) -> PathBuf {
    match (setting.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => folder.join(setting),
    }
}

/// What comes before the first `*` must exist: a misspelt pin would silently cost its state.
fn pins(patterns: &[String], folder: &Path) -> Result<GlobSet> {
    let mut set = GlobSet::builder();
    for pattern in patterns {
        let wild_from =
            pattern.find('*').map(|star| pattern[..star].rfind('/').map_or(0, |s| s + 1));
        let (fixed, wild) = pattern.split_at(wild_from.unwrap_or(pattern.len()));
        let fixed = locate(folder, fixed);
        let fixed = fs::canonicalize(&fixed).cannot("find the pin", &fixed)?;
        let escaped = globset::escape(&fixed.to_string_lossy());
        let glob = match wild {
            "" if fixed.is_dir() => format!("{escaped}/**"),
            "" => escaped,
            _ => format!("{escaped}/{wild}"),
        };
        let glob = GlobBuilder::new(&glob).literal_separator(true).backslash_escape(false).build();
        set.add(glob.cannot("use the pin", Path::new(pattern))?);
    }
    set.build().cannot("use the pins of", folder)
}

fn explain(error: &toml::de::Error, file: &Path, text: &str) -> Error {
    let before = &text[..text.floor_char_boundary(error.span().map_or(0, |span| span.start))];
    let at = format!("{}:{}", file.display(), before.matches('\n').count() + 1);
    // serde quotes the unknown key first, and then each key that it knows.
    let mut quoted = error.message().split('`').skip(1).step_by(2);
    match quoted.next().filter(|_| error.message().starts_with("unknown field")) {
        Some(key) => {
            let known: Vec<_> = quoted.collect();
            let help = match closest(key, known.iter().copied()) {
                Some(close) => format!("did you mean `{close}`?"),
                None => format!("the keys are {}", known.join(", ")),
            };
            Error::new(format!("{at}: unknown key `{key}`")).help(help)
        }
        None if text[before.len()..].starts_with("[unit")
            && error.message().contains("sequence") =>
        {
            Error::new(format!("{at}: a unit's table is written `[[unit]]`"))
        }
        None => Error::new(format!("{at}: {}", error.message().replace("a sequence", "a list"))),
    }
}

type Field<T, E> = std::result::Result<Option<T>, E>;

/// Anything but a string is parsed as it is written, so that the error names the right values.
fn parsed<'de, D: Deserializer<'de>, T: FromStr<Err = String>>(input: D) -> Field<T, D::Error> {
    let value = toml::Value::deserialize(input)?;
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    text.parse().map(Some).map_err(de::Error::custom)
}

fn seconds<'de, D: Deserializer<'de>>(input: D) -> Field<Duration, D::Error> {
    super::seconds(f64::deserialize(input).unwrap_or(f64::NAN)).map(Some).map_err(de::Error::custom)
}

#[cfg(test)]
mod tests {
    /// `UPDATE_SCHEMA=1 cargo test schema` writes it anew.
    #[test]
    fn the_published_schema_is_that_of_the_code() {
        let file = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/bump-reload.schema.json");
        let schema = format!("{:#}\n", schemars::schema_for!(super::Table).to_value());
        if std::env::var_os("UPDATE_SCHEMA").is_some() {
            std::fs::write(file, &schema).unwrap();
        }
        assert_eq!(std::fs::read_to_string(file).unwrap(), schema);
    }
}
