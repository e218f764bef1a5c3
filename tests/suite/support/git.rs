//! Real git repositories.

use super::{Run, Scratch};

impl Scratch {
    /// The unit is a subfolder of the repository, which has nothing staged yet.
    pub fn repository(fixture: &str) -> Self {
        let mut unit = Self::new(fixture);
        unit.put_first_on_path(super::scratch::tool_path().parent().unwrap());
        unit.write(
            "../home/.gitconfig",
            "[user]\nname = test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n",
        );
        unit.sh("git init .. && printf '/home\\n/hosts\\n' > ../.git/info/exclude").exits(0);
        unit
    }

    /// With the hooks, and a first commit that went through them.
    pub fn committed(fixture: &str) -> Self {
        let unit = Self::repository(fixture);
        unit.sh("bump-reload init --git --yes && git add . && git commit -m first").exits(0);
        unit.is_committed_right().is_clean();
        unit
    }

    pub fn sh(&self, script: &str) -> Run {
        println!("$ {script}");
        self.command("sh").args(["-c", script]).output().unwrap().into()
    }

    /// A fresh clone of `HEAD` passes `check`.
    #[track_caller]
    pub fn is_committed_right(&self) -> &Self {
        let script = "clone=$(mktemp -d -p ~) && git clone -q \"$(git rev-parse --show-toplevel)\" $clone && bump-reload check $clone/$(git rev-parse --show-prefix)";
        self.sh(script).exits(0);
        self
    }

    #[track_caller]
    pub fn is_clean(&self) {
        assert_eq!(self.sh("git status --porcelain").exits(0).stdout, "");
    }

    pub fn in_head(&self, name: &str) -> String {
        self.sh(&format!("git show HEAD:./{name}")).exits(0).stdout
    }
}
