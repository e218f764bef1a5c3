//! Each comparison that is available for a consumer, in words, and the doubt that they leave.

use std::path::PathBuf;

use super::marker;
use crate::graph::{Role, marked};
use crate::job::{Consumer, Consumers, Witness};
use crate::process::ReloadSignal;
use crate::report::{Applied, age};
use crate::verdict::{Expected, Judgement, Standing, Verdict, list_files};

pub fn add(
    applied: &mut Applied,
    consumers: &Consumers,
    consumer: &Consumer,
    standing: &Standing,
    expected: &Expected,
) {
    let (unit, started) = (consumers.unit(consumer), consumer.process.started());
    let reach = expected.graph.reach_of(&unit.entries);
    let files = marked(&reach).map(|id| expected.graph.path(id).to_owned());
    let later =
        expected.in_order(files.filter(|file| expected.has_changed_since(file, started)).collect());
    let agrees = |what: &str| match standing {
        Standing::Current(_) => format!("{what} agrees with the disk"),
        Standing::Behind { .. } | Standing::Frozen(_) | Standing::Elsewhere { .. } => {
            format!("{what} differs from the disk")
        }
        _ => format!("{what} settles nothing"),
    };
    applied.compared.extend(match &consumer.witness {
        Witness::Probe { .. } => Some(agrees("probe: what it evaluated")),
        Witness::Host { .. } => Some(agrees("host: what it has loaded")),
        Witness::Files { state_file, .. } => unit.reload.state_file.as_ref().map(|_| {
            match state_file.as_ref().is_some_and(|file| !file.mentions(|_| false).is_empty()) {
                false if !matches!(standing, Standing::Current(_)) => {
                    "state file: no stamp in it".into()
                }
                _ => agrees("state file: its stamp"),
            }
        }),
    });
    if matches!(consumer.witness, Witness::Files { .. }) {
        if let Standing::Behind { files, is_reported: false } = standing {
            allow_for_reload(applied, consumers, consumer, files, expected);
        }
        marker::add(applied, unit, &consumer.process);
    }
    let last = later.iter().filter_map(|file| expected.disk.changed_at(file)?.elapsed().ok()).min();
    applied.compared.push(match last {
        _ if later.is_empty() => "start time: no file has changed since".into(),
        last => format!(
            "start time: {} changed later, last {} ago",
            list_files(&later, unit),
            age(last.unwrap_or_default())
        ),
    });
}

/// A start time says nothing about a host that has reloaded since, where a reload could have worked.
fn allow_for_reload(
    applied: &mut Applied,
    consumers: &Consumers,
    consumer: &Consumer,
    files: &[PathBuf],
    expected: &Expected,
) {
    let (graph, unit) = (expected.graph, consumers.unit(consumer));
    let is_under_old_url = |file: &PathBuf| {
        let id = graph.id_of(file);
        id.is_some_and(|id| {
            graph.modules[id].role == Role::Stampable && expected.plan.stamp(id).is_none()
        })
    };
    let stuck: Vec<_> = files.iter().filter(|file| is_under_old_url(file)).cloned().collect();
    let catches = |name: &str| {
        name.parse().is_ok_and(|signal: ReloadSignal| consumer.process.handles(signal))
    };
    let reload = &unit.reload;
    if !stuck.is_empty() && !graph.is_loader_stamped(unit) {
        applied.compared.push(format!(
            "stamps: no reload can have loaded {}, for want of a new one",
            list_files(&stuck, unit)
        ));
    } else if reload.signal.is_some()
        || reload.reload_command.is_some()
        || catches("HUP")
        || catches("USR2")
    {
        let judgement = Judgement::new(
            Verdict::Unknown,
            format!("{}, and may have reloaded since", applied.detail),
        );
        let next = "to see what it holds, add `--inspect`, or load the probe (`bump-reload init`)";
        applied.overrule(judgement.about(files).next(next), unit);
    } else {
        applied.detail += ", and is not known to reload";
    }
}
