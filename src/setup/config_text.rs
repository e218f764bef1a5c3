//! The `bump-reload.toml` that `init` writes.

use std::collections::BTreeSet;
use std::path::Path;

use clap::ValueEnum;
use toml::Value;

use crate::graph::Loader;
use crate::project::{Restart, Unit, entries_for};

pub fn render(units: &[Unit], folder: &Path) -> String {
    let mut text = String::from(
        "# Run `bump-reload` after an edit. `bump-reload init --remove` undoes the setup.\n",
    );
    for unit in units {
        if units.len() > 1 {
            text += &format!("\n[[unit]]\nname = {}\n", Value::from(unit.name.as_str()));
        }
        for (key, value, comment) in settings(unit, folder) {
            text +=
                &value.map(|value| format!("\n# {comment}\n{key} = {value}\n")).unwrap_or_default();
        }
    }
    text
}

fn settings(unit: &Unit, folder: &Path) -> [(&'static str, Option<Value>, &'static str); 13] {
    let reload = &unit.reload;
    let path = |path: &Path| Value::from(portable(path, folder));
    let text = |text: &Option<String>| text.as_deref().map(Value::from);
    let entries: Vec<_> = unit.entries.iter().map(|entry| path(entry)).collect();
    let restart = reload.restart.or(reload.supervisor.as_ref().map(|_| Restart::Never));
    [
        ("host", unit.host.map(|host| host.name().into()), "The program that loads this code."),
        ("entries", (!are_found(unit)).then(|| entries.into()), "The files that the host loads."),
        (
            "stamps",
            unit.stamps.map(word),
            "\"source\" writes `?v=` into the imports; \"loader\" changes no file.",
        ),
        ("pid-file", reload.pid_file.as_deref().map(path), "Names the running process."),
        (
            "state-file",
            reload.state_file.as_deref().map(path),
            "Where it writes the stamp that it loaded.",
        ),
        ("signal", reload.signal.map(|one| one.to_string().into()), "It reloads on this signal."),
        ("reload-command", text(&reload.reload_command), "Makes it reload."),
        (
            "supervisor",
            reload.supervisor.as_ref().map(|job| job.to_string().into()),
            "Brings it back after a restart.",
        ),
        (
            "wrapper",
            reload.is_wrapped.then_some(true.into()),
            "That job's main process only starts it.",
        ),
        ("restart-command", text(&reload.restart_command), "Restarts it."),
        (
            "restart",
            restart.map(word),
            "Where no reload can work: \"never\" (only with --restart), \"ask\" or \"always\".",
        ),
        (
            "timeout",
            reload.timeout.map(|time| time.as_secs_f64().into()),
            "Seconds to show the new code.",
        ),
        (
            "settle",
            reload.settle.map(|time| time.as_secs_f64().into()),
            "Seconds for which it is then watched.",
        ),
    ]
}

/// Such entries are left out, so that one that is added later is found too.
fn are_found(unit: &Unit) -> bool {
    let found =
        unit.host.and_then(|host| entries_for(host, &unit.root, &mut Loader::default()).ok());
    found.is_some_and(|found| BTreeSet::from_iter(&found) == BTreeSet::from_iter(&unit.entries))
}

fn word(value: impl ValueEnum) -> Value {
    value.to_possible_value().expect("no value is hidden").get_name().into()
}

/// A path that holds in another checkout, and for another user.
fn portable(path: &Path, folder: &Path) -> String {
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    let from_home = || Some(Path::new("~").join(path.strip_prefix(home?).ok()?));
    let relative = path.strip_prefix(folder).ok().map(Path::to_owned).or_else(from_home);
    relative.as_deref().unwrap_or(path).display().to_string()
}
