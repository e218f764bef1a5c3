//! Which processes to restart and through what, and asking for approval.

use std::collections::HashMap;

use super::act::{Obstacle, broken_neighbour, unconfirmed};
use super::consumer::{Consumer, Witness};
use super::consumers::Consumers;
use super::send::user_command;
use crate::error::Result;
use crate::host::command::Failure;
use crate::host::{Job, JobName, JobState, Waiting, job_around};
use crate::process::Process;
use crate::project::Restart;
use crate::report::{Live, age};
use crate::verdict::{Likeness, OldCode, Standing};

/// One restart, and the consumers that it is to replace.
pub struct Restarting {
    pub job: Box<dyn Job>,
    pub members: Vec<usize>,
}

/// What stands between a consumer and its restart.
pub enum Hold {
    Obstacle(Obstacle),
    Pending(Obstacle),
}

#[derive(Default)]
pub struct Restarts {
    pub list: Vec<Restarting>,
    /// By consumer.
    pub held: HashMap<usize, Hold>,
}

/// The user's answers, which stand for as long as the command runs. Keyed by `Job::describe`.
#[derive(Default)]
pub struct Answers(HashMap<String, bool>);

/// Whether a fresh process would mend this.
pub fn would_help(consumers: &Consumers, consumer: &Consumer, standing: &Standing) -> bool {
    match standing {
        Standing::Frozen(_) => true,
        Standing::Behind { is_reported, .. } => {
            consumer.failure.is_none() && (consumer.sent.is_none() || *is_reported)
        }
        Standing::Unprovable { files, .. } => !files.is_empty(),
        Standing::Threw { old_code, .. } => *old_code == OldCode::None && consumer.sent.is_none(),
        // A symlink or a package has moved. A copy in another folder would only come up again.
        Standing::Elsewhere { .. } => {
            matches!(consumer.witness, Witness::Probe { copy: Some(Likeness::NamesEntry), .. })
                || consumers.is_left_behind(consumer)
        }
        _ => false,
    }
}

impl Restarts {
    pub fn is_allowed(consumers: &Consumers, consumer: &Consumer) -> bool {
        consumers.selection.is_chosen[consumer.unit]
            && consumers.unit(consumer).reload.restart() != Restart::Never
    }

    pub fn of(&self, index: usize) -> Option<&Restarting> {
        self.list.iter().find(|restart| restart.members.contains(&index))
    }

    pub fn add(&mut self, consumers: &Consumers, index: usize) {
        if self.held.contains_key(&index) || self.of(index).is_some() {
            return;
        }
        let consumer = &consumers.list[index];
        match job_of(consumers, consumer) {
            Err(hold) => drop(self.held.insert(index, hold)),
            Ok(job) => {
                // Whatever else runs in that job goes down with it, and needs no reload.
                let is_inside = |&other: &usize| {
                    let other_one = &consumers.list[other];
                    consumers.selection.is_chosen[other_one.unit]
                        && other_one.process.lineage().any(|above| above == *job.main())
                };
                let members: Vec<_> = (0..consumers.list.len()).filter(is_inside).collect();
                self.held.retain(|other, _| !members.contains(other));
                self.list.push(Restarting { job, members });
            }
        }
    }

    /// Keeps the restarts that are approved: by `--yes`, by the unit's setting, or by the user now.
    pub fn approve(
        &mut self,
        consumers: &Consumers,
        is_yes: bool,
        answers: &mut Answers,
        live: &Live,
    ) {
        let needs_answer = |restart: &Restarting| {
            let mut units = restart.members.iter().map(|&i| consumers.unit(&consumers.list[i]));
            !is_yes && !units.any(|unit| unit.reload.restart() == Restart::Always)
        };
        let open = self.list.iter().filter(|one| needs_answer(one));
        let open: Vec<_> =
            open.filter(|one| !answers.0.contains_key(&one.job.describe())).collect();
        let lines: Vec<_> = open.iter().map(|one| one.announce(consumers)).collect();
        if let Some(answer) = (!open.is_empty()).then(|| live.confirm(&lines, "Restart?")).flatten()
        {
            answers.0.extend(open.iter().map(|one| (one.job.describe(), answer)));
        }
        let answer = |one: &Restarting| answers.0.get(&one.job.describe()).copied();
        for restart in
            self.list.extract_if(.., |one| needs_answer(one) && answer(one) != Some(true))
        {
            let (through, up) = (restart.job.describe(), age(restart.job.main().age()));
            let hold = || match answer(&restart) {
                Some(_) => Hold::Obstacle((
                    "its restart was declined".into(),
                    "restart it when it suits you".into(),
                )),
                None => Hold::Pending((
                    format!(
                        "it has been up {up}, and its restart through {through} waits for approval"
                    ),
                    "run again at a terminal, or with `--yes`".into(),
                )),
            };
            self.held.extend(restart.members.iter().map(|&index| (index, hold())));
        }
    }
}

impl Restarting {
    pub fn describe(&self) -> String {
        format!("a restart through {}", self.job.describe())
    }

    fn announce(&self, consumers: &Consumers) -> String {
        let mut processes: Vec<_> =
            self.members.iter().map(|&i| &consumers.list[i].process).collect();
        processes.sort_by_key(|process| process.pid);
        processes.dedup();
        let names: Vec<_> =
            processes.iter().map(|one| format!("{one}, up {}", age(one.age()))).collect();
        format!("This ends {}. It comes back through {}.", names.join(" and "), self.job.describe())
    }
}

fn job_of(consumers: &Consumers, consumer: &Consumer) -> std::result::Result<Box<dyn Job>, Hold> {
    if let Some(obstacle) =
        unconfirmed(consumers, consumer).or_else(|| broken_neighbour(consumers, consumer))
    {
        return Err(Hold::Obstacle(obstacle));
    }
    let job = match &consumers.unit(consumer).reload.restart_command {
        Some(script) => Box::new(ByCommand::new(script, consumers, consumer)),
        None => supervised(consumers, consumer).map_err(Hold::Obstacle)?,
    };
    if job.holds_us() {
        return Err(Hold::Pending((
            "a restart would end this very command".into(),
            "run `bump-reload --restart` from outside that process".into(),
        )));
    }
    Ok(job)
}

fn supervised(
    consumers: &Consumers,
    consumer: &Consumer,
) -> std::result::Result<Box<dyn Job>, Obstacle> {
    let reload = &consumers.unit(consumer).reload;
    let next = "restart it yourself, or say how with `--restart-command`";
    match (job_around(&consumer.process, reload.supervisor.as_ref()), &consumer.witness) {
        (Some(job), _) if *job.main() == consumer.process || reload.is_wrapped => Ok(job),
        (_, Witness::Host { control, .. }) => Ok(control.job()),
        (Some(job), _) => Err((
            format!("it is not the main process of {}, so it was left running", job.describe()),
            format!(
                "if {} only wraps it, confirm that with `bump-reload init`; else {next}",
                job.main()
            ),
        )),
        (None, _) => {
            let who = reload
                .supervisor
                .as_ref()
                .map_or("nothing is known to".into(), |job| format!("{job} would not"));
            Err((format!("{who} bring it back, so it was left running"), next.into()))
        }
    }
}

/// The user's own restart command.
struct ByCommand {
    script: String,
    command: std::cell::RefCell<std::process::Command>,
    main: Process,
}

impl ByCommand {
    fn new(script: &str, consumers: &Consumers, consumer: &Consumer) -> Self {
        let main = consumer.named.clone().unwrap_or(consumer.process.clone());
        let command = user_command(script, consumers, consumers.unit(consumer), &main).into();
        Self { script: script.to_owned(), command, main }
    }
}

impl Job for ByCommand {
    fn name(&self) -> Option<JobName> {
        None
    }

    fn describe(&self) -> String {
        format!("`{}`", self.script)
    }

    fn main(&self) -> &Process {
        &self.main
    }

    fn restart(&self, waiting: &Waiting) -> Result<Option<Failure>> {
        let doing = format!("running `{}`", self.script);
        let (printed, failure) = waiting.run(&mut self.command.borrow_mut(), &doing)?;
        Ok(failure.map(|failure| Failure { output: printed + &failure.output, ..failure }))
    }

    fn state(&self) -> JobState {
        JobState::Waiting
    }
}
