//! `--inspect`: asking for approval, and folding what the inspector lists into a verdict.

use std::path::{Path, PathBuf};

use super::consumer::{Consumer, Witness};
use super::consumers::Consumers;
use crate::graph::{Graph, Loader, marked};
use crate::inspector::Target;
use crate::report::{Applied, Live, unified};
use crate::tree::disk;
use crate::verdict::inspected::{self, Listing};
use crate::verdict::{Expected, Judgement, Verdict, list_files};

#[derive(Clone, Copy)]
pub struct Inspect {
    pub is_yes: bool,
    pub with_diff: bool,
}

impl Inspect {
    pub fn refine(
        self,
        applied: &mut Applied,
        consumers: &Consumers,
        consumer: &Consumer,
        expected: &Expected,
        live: &Live,
    ) {
        let is_unprepared = matches!(consumer.witness, Witness::Files { .. });
        let has_diff = self.with_diff && applied.verdict == Verdict::Stale;
        if !is_unprepared && !has_diff {
            return;
        }
        let listing = match self.listing(consumers, consumer, expected, live) {
            Ok(listing) => listing,
            Err(_) if !consumer.process.is_alive() => {
                let died = Judgement::new(
                    Verdict::Failed,
                    "has ended, probably on the inspector's signal",
                );
                return applied.overrule(
                    died.next("start it again, and do not inspect it"),
                    consumers.unit(consumer),
                );
            }
            Err(why) => {
                return applied.compared.push(format!("inspector: not used, because {why}"));
            }
        };
        let unit = consumers.unit(consumer);
        let Listing { old, mixed, unseen, current } = &listing;
        applied.compared.push(format!(
            "inspector: {current} as on disk, {} older, {} in several versions, {} not comparable",
            old.len(),
            mixed.len(),
            unseen.len()
        ));
        let diff = |(file, text): &(PathBuf, String)| {
            let now = expected.plan.text(expected.graph, expected.graph.id_of(file)?);
            let name = unit.show(file);
            Some(unified(
                [&format!("running/{name}"), &format!("disk/{name}")],
                text,
                disk::without_bom(now),
            ))
        };
        applied.diff = self.with_diff.then(|| old.iter().filter_map(diff).collect());
        if let Some(judgement) =
            judge(&listing, applied, consumers, consumer).filter(|_| is_unprepared)
        {
            applied.overrule(judgement, unit);
            applied.evidence = Some("inspector");
        }
    }

    fn listing(
        self,
        consumers: &Consumers,
        consumer: &Consumer,
        expected: &Expected,
        live: &Live,
    ) -> Result<Listing, String> {
        let (graph, unit, process) = (expected.graph, consumers.unit(consumer), &consumer.process);
        if super::act::unconfirmed(consumers, consumer).is_some() {
            return Err(format!(
                "it takes a signal; name the process with `--pid {}`",
                process.pid
            ));
        }
        let reach = graph.reach_of(&unit.entries);
        let ours = marked(&reach).map(|id| graph.path(id).to_owned());
        let names_signal =
            |file: &PathBuf| disk::read_text(file).is_ok_and(|text| text.contains("SIGUSR1"));
        let host = Graph::from_files(&mut Loader::default(), &process.details().files(), &[])
            .unwrap_or_default();
        let mention =
            host.modules.iter().map(|one| one.source.path.clone()).chain(ours).find(names_signal);
        let target = Target::new(process, mention.as_deref())?;
        let warning = format!(
            "This sends SIGUSR1 to {process}, which opens a debug port on the loopback for a moment. A program with its own use for that signal would act on it."
        );
        if !self.is_yes && live.confirm(&[warning], "Inspect it?") != Some(true) {
            return Err("that was not approved; pass `--yes`".into());
        }
        live.show(&format!("inspecting {process}"));
        let is_ours = |file: &Path| graph.id_of(file).is_some_and(|id| reach[id]);
        let scripts = target.scripts(&is_ours, unit.reload.timeout(), consumers.state)?;
        Ok(inspected::compare(&scripts, graph, unit, |id| expected.plan.text(graph, id)))
    }
}

/// `None` where the listing adds nothing to what is known.
fn judge(
    listing: &Listing,
    known: &Applied,
    consumers: &Consumers,
    consumer: &Consumer,
) -> Option<Judgement> {
    let unit = consumers.unit(consumer);
    let Listing { old, mixed, unseen, current } = listing;
    let next = |otherwise: &str| known.next.clone().unwrap_or(otherwise.into());
    let is_in_doubt = |name: &String| unseen.iter().any(|file| unit.show(file) == *name);
    let is_explained = |name: &String| {
        consumers.graph.id_of(&unit.root.join(name)).is_some() && !is_in_doubt(name)
    };
    Some(if !old.is_empty() {
        let files: Vec<_> = old.iter().map(|(file, _)| file.clone()).collect();
        let detail = format!("has never compiled the current {}", list_files(&files, unit));
        let next = if known.verdict == Verdict::Stale {
            next("")
        } else {
            "run `bump-reload --restart`".into()
        };
        Judgement::new(Verdict::Stale, detail).about(&files).next(next)
    } else if *current + mixed.len() + unseen.len() == 0 {
        Judgement::new(Verdict::Unknown, "has compiled none of this unit's files")
            .next("see whether it runs a copy from another folder, or has yet to load it")
    } else if !matches!(known.verdict, Verdict::Stale | Verdict::Unknown)
        || !known.files.iter().all(is_explained)
    {
        return None;
    } else if mixed.is_empty() {
        Judgement::new(
            Verdict::Inferred,
            "has compiled only the current code, which does not show that it ran",
        )
        .next("for proof, load the probe (`bump-reload init`)")
    } else if known.evidence == Some("state-file") && known.verdict == Verdict::Stale {
        return None;
    } else {
        let detail =
            format!("has compiled both the current and an older {}", list_files(mixed, unit));
        Judgement::new(Verdict::Unknown, detail)
            .about(mixed)
            .next("to see which one serves, load the probe (`bump-reload init`)")
    })
}
