//! A site whose files are cached for good, judged by what Chromium shows.

use crate::support::{Bot, Scratch, node};

const SITE: &str = r##"
--- index.html
<!doctype html>
<script type="importmap">
{"imports": {"words": "./lib/words.js", "lib/": "/lib/", "tone": "./lib/loud.js"},
 "scopes": {"/lib/": {"tone": "./lib/soft.js"}, "/lib/words.js": {"base": "./lib/state.js"}}}
</script>
<link rel=modulepreload href=lib/state.js>
<link rel="stylesheet" href="look.css?v=1">
<SCRIPT TYPE="Module" SRC='app.js'></SCRIPT>
<body></body>
--- docs/about.html
<!doctype html><base href="/"><body></body>
<script type="importmap">{"imports": {"base": "./lib/state.js"}}</script>
<script type="module">
import { word } from "./lib/words.js";
document.body.textContent = `[${word} ${runs.sort()}]`;
</script>
--- app.js
import { word } from "words";
import "./lib/words.js";
import "lib/state.js";
import "./lib/toned.js";
import "tone";
const look = getComputedStyle(document.body).getPropertyValue("--look");
document.body.textContent = `[${word} ${look} ${runs.sort()}]`;
--- lib/words.js
import "/lib/state.js";
import "base";
runs.push("words");
export const word = "one";
--- lib/state.js
(globalThis.runs ??= []).push("state");
--- lib/toned.js
import "tone";
--- lib/soft.js
runs.push("soft");
--- lib/loud.js
runs.push("loud");
--- look.css
body { --look: plain }
"##;

/// What the page shows, and which files the browser fetched for it.
fn visit(unit: &Scratch, server: &mut Bot, page: &str) -> (String, String) {
    let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
                 --disable-background-networking --disable-component-update --dump-dom";
    let output = unit
        .command("chromium")
        .args(flags.split(' '))
        .args(nix::unistd::geteuid().is_root().then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}", unit.home().join("profile").display()))
        .arg(format!("http://127.0.0.1:{}/{page}", server.ask("port")))
        .output()
        .unwrap();
    let dom = String::from_utf8_lossy(&output.stdout);
    let shown = dom.rsplit_once("<body>[").and_then(|(_, rest)| rest.split_once(']'));
    let shown = shown.unwrap_or_else(|| panic!("{output:?}")).0.to_owned();
    (shown, server.ask("fetched.splice(0).sort()"))
}

#[test]
fn the_browser_fetches_only_the_changed_chain_and_runs_each_module_once() {
    let unit = Scratch::stamped(SITE);
    if unit.command("chromium").arg("--version").output().is_err() {
        return xtask::tools::leave_out("browser", "this needs `chromium` on the PATH").unwrap();
    }
    let mut server = Bot::start(unit.command(node().program).arg("../hosts/site.mjs"));
    let mut visit = |page| visit(&unit, &mut server, page);
    assert_eq!(visit("index.html").0, "one plain loud,soft,state,words");

    unit.edit("lib/words.js", "one", "two");
    unit.edit("look.css", "plain", "bold");
    assert_eq!(
        visit("index.html"),
        ("one plain loud,soft,state,words".into(), "/index.html".into())
    );

    unit.run("").exits(0).says("a page has no process to reload");
    let (shown, fetched) = visit("index.html");
    assert_eq!(shown, "two bold loud,soft,state,words");
    assert_eq!(fetched, "/app.js,/index.html,/lib/words.js,/look.css");
    assert_eq!(visit("docs/about.html"), ("two state,words".into(), "/docs/about.html".into()));
}
