//! What the doctor has found in a job, and the reports that follow from it.

use anyhow::Result;
use onward_doctor::capture::{self, gpu::Dumps};
use onward_doctor::diagnosis::Diagnosis;
use onward_doctor::snapshot::Snapshot;
use onward_doctor::watch::{Case, Event, LastMeeting, Reason};
use onward_gpu::live::Arming;

use crate::archive::Archive;
use crate::job::Handle;
use crate::outputs::Outputs;
use crate::status::{HUNG, SUSPECTED, say};

#[derive(Default)]
pub struct Record {
    archive: Archive,
    outputs: Outputs,
    /// Kept here to be removed when the job ends, which the watcher's thread does not see.
    arming: Option<Arming>,
    /// All that has been found while the job ran on.
    diagnosis: Diagnosis,
    /// Why the job is being ended, if that is still to be reported.
    ended: Option<(Case, Reason, Dumps)>,
}

impl Record {
    pub fn new(archive: Archive, outputs: Outputs, arming: Option<Arming>) -> Self {
        Self {
            archive,
            outputs,
            arming,
            ..Self::default()
        }
    }

    pub fn act_on(&mut self, event: Event, job: &Handle) {
        match event {
            // That was said when the job started.
            Event::Refused if capture::obstacle().is_some() => {}
            Event::Refused => say(
                "hangs cannot be explained: ptrace is refused for this command, \
                 as it is for any that is set-user-ID or not dumpable",
            ),
            Event::Found(case) => self.mention(case),
            Event::End(case, reason) => {
                self.archive.save(&case.snapshot);
                let dumps = self.dump(job, &case.snapshot, reason);
                self.ended = Some((case, reason, dumps));
                job.end(status(reason));
            }
            Event::EndTogether(mut snapshot, meeting) => {
                let reason = meeting.reason;
                self.dump(job, &snapshot, reason).add_to(&mut snapshot);
                self.attend(meeting, &snapshot);
                job.end(status(reason));
            }
        }
    }

    /// Gives the last report, when the job is gone.
    pub fn close(mut self) {
        let Some((mut case, reason, dumps)) = self.ended.take() else {
            return mention_failure(self.outputs.write(&self.diagnosis));
        };
        if dumps.add_to(&mut case.snapshot) {
            self.archive.save(&case.snapshot);
            case = case.snapshot.into();
        }
        self.report(&mut case.diagnosis, reason);
    }

    /// Reports findings that do not end the job.
    fn mention(&mut self, mut case: Case) {
        if case.snapshot.meeting.is_none() {
            self.archive.save(&case.snapshot);
        }
        let (so_far, news) = (&mut self.diagnosis, &mut case.diagnosis);
        so_far.findings.extend(news.findings.clone());
        so_far.sources.extend(news.sources.clone());
        news.notes.push(format!(
            "the job runs on; `onward attach {} --stacks` shows more, \
             and `--stall` ends a job in this state",
            case.snapshot.root
        ));
        self.outputs.print(news);
    }

    /// Keeps the job until it is ended, and dumps its GPUs. That makes the command fail.
    fn dump(&self, job: &Handle, snapshot: &Snapshot, reason: Reason) -> Dumps {
        job.hold();
        // A proof needs none.
        let arming = self.arming.as_ref().filter(|_| reason != Reason::Hung);
        arming.map_or_else(Dumps::default, |it| Dumps::take(it, snapshot))
    }

    /// Reports while the job is still there, since its launcher may then kill this process too.
    fn attend(&mut self, meeting: LastMeeting, snapshot: &Snapshot) {
        self.archive.mention_failure(meeting.save(snapshot));
        let reason = meeting.reason;
        let minutes = meeting.conclude(snapshot, |diagnosis| self.report(diagnosis, reason));
        if let Some(minutes) = minutes {
            mention_failure(self.outputs.copy(&minutes));
        }
    }

    fn report(&mut self, diagnosis: &mut Diagnosis, reason: Reason) {
        diagnosis.notes.extend(why_ended(reason).map(String::from));
        mention_failure(self.outputs.write(diagnosis));
        self.outputs.print(diagnosis);
    }
}

/// The job's status matters more than a file.
fn mention_failure(written: Result<()>) {
    if let Err(error) = written {
        say(format_args!("{error:#}"));
    }
}

fn status(reason: Reason) -> u8 {
    match reason {
        Reason::Hung => HUNG,
        Reason::Stalled | Reason::TimedOut => SUSPECTED,
    }
}

fn why_ended(reason: Reason) -> Option<&'static str> {
    match reason {
        Reason::Hung => None,
        Reason::Stalled => Some("the job was ended because this has stood for the time of --stall"),
        Reason::TimedOut => Some("the job was ended because the time of --timeout has passed"),
    }
}
