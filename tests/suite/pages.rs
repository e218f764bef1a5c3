//! HTML pages as entries.

use crate::support::{Bot, Host, Scratch, node};

pub const APP: &str = r#"
--- index.html
<script type="module" src="app.js"></script>
<img src="logo.png?v=1">
--- app.js
import "./words.js";
--- words.js
export const word = "one";
--- logo.png
logo
"#;

#[test]
fn only_the_bytes_of_the_url_change_and_strip_brings_them_back() {
    let unit = Scratch::new(APP);
    let page = "\u{feff}<p>한글</p>\r\n<SCRIPT TYPE=MODULE SRC=app.js></SCRIPT>\r\n\
        <link href=' 한 글&#46;js?a=1&amp;b=2#x ' REL='ModulePreload'>\r\n\
        <!-- <script type=module src=gone.js?v=1></script> <img src=app.js?v=0> -->\r\n\
        <script type=module src=\"https://example.com/app.js?v=1\"></script>\r\n\
        <script type=module src=//example.com/app.js></script><img src=logo.png>\r\n\
        <script type=text/template>import './gone.js'</script><script>{{ filled in }}</script>\r\n\
        <script type=module>/* 글 */ import './words.js'</script>";
    unit.write("index.html", page);
    unit.write("한 글.js", "");
    let stamps = unit.bump().json()["units"][0]["stamped"]["stamps"].clone();
    let stamp = |name: &str| stamps[name].as_str().unwrap().to_owned();
    let expected = page
        .replace("SRC=app.js", &format!("SRC=app.js?v={}", stamp("app.js")))
        .replace("b=2#", &format!("b=2&amp;v={}#", stamp("한 글.js")))
        .replace("words.js", &format!("words.js?v={}", stamp("words.js")));
    assert_eq!(unit.read("index.html"), expected);
    unit.run("check").exits(0);
    unit.run("strip").exits(0);
    assert_eq!(unit.read("index.html"), page);
}

#[test]
fn workers_and_urls_are_followed_and_a_service_worker_keeps_its_url() {
    let unit = Scratch::stamped(&format!(
        r#"{APP}--- words.js
import "./lib/start.js";
--- lib/start.js
new Worker("work.js", {{ type: "module" }});
new SharedWorker(new URL("./shared.js", import.meta.url));
fetch(new URL("data.bin", import.meta.url), new URL("./", import.meta.url));
navigator.serviceWorker?.register(new URL("../sw.js", import.meta.url));
--- work.js
import "./deep.js";
--- lib/shared.js
importScripts("../old.js");
--- sw.js
import "./deep.js";
--- deep.js
--- old.js
--- lib/data.bin
"#
    ));
    assert!(unit.read("lib/start.js").contains(r#""../sw.js""#));
    assert_eq!(unit.stamp("sw.js", "deep.js"), unit.stamp("work.js", "deep.js"));
    let edits: [(_, &[u8]); 4] =
        [("deep.js", b"1"), ("old.js", b"1"), ("lib/data.bin", b"\xff"), ("lib/data.bin", b"\xfe")];
    for (file, bytes) in edits {
        let before = unit.read("index.html");
        unit.write(file, bytes);
        unit.run("check").exits(1).says(file);
        unit.run(file).exits(0);
        assert_ne!(unit.read("index.html"), before, "{file}");
    }
}

#[test]
fn a_precache_list_that_disagrees_is_reported() {
    let unit = Scratch::stamped(APP);
    let list = format!("const files = ['/words.js?v={}'];", unit.stamp("app.js", "words.js"));
    unit.write("sw.js", &list);
    unit.run("check").exits(0);
    unit.edit("words.js", "one", "two");
    unit.run("bump").exits(0).says("sw.js:1:17");
    unit.run("check").exits(1).says("sw.js:1:17");
    assert_eq!(unit.read("sw.js"), list);
}

#[test]
fn a_file_under_an_integrity_hash_is_never_rewritten() {
    for page in [
        "<script type=module src=app.js integrity=sha384-x></script>",
        r#"<script type=importmap>{"integrity": {"./app.js": "sha384-x"}}</script>"#,
    ] {
        let unit = Scratch::new(APP);
        unit.write("index.html", page);
        let before = unit.snapshot();
        unit.run("bump").exits(2).says("`integrity` hash");
        assert_eq!(unit.snapshot(), before);
        unit.write("app.js", "export {};");
        unit.bump();
        assert!(unit.read("index.html").contains("app.js?v=h"));
    }
}

#[test]
fn a_rooted_path_goes_by_the_web_root() {
    let unit = Scratch::new(
        "--- bump-reload.toml\nentries = ['views/home.html']\n\
         --- views/home.html\n<script type=module src=/js/app.js></script>\n--- public/js/app.js",
    );
    unit.run("bump").exits(1).says("`web-root`");
    unit.write("bump-reload.toml", "entries = ['views/home.html']\nweb-root = 'public'");
    unit.bump();
    assert!(unit.read("views/home.html").contains("/js/app.js?v=h"));
}

#[test]
fn a_map_that_redirects_a_path_keeps_working_and_pages_must_agree() {
    let unit = Scratch::new(&format!("{APP}--- other.js"));
    let map = r#"<script type=importmap>{"imports": {"/words.js": "/other.js"}}</script>"#;
    unit.write("index.html", format!("{map}{}", unit.read("index.html")));
    unit.bump();
    assert_eq!(unit.read("app.js"), "import \"./words.js\";\n");
    assert!(unit.read("index.html").contains(r#""/words.js": "/other.js?v=h"#));
    unit.write("about.html", "<script type=module src=app.js></script>");
    unit.run("bump").exits(1).says("different pages");
}

#[test]
fn a_commit_has_the_stamps_of_what_is_staged() {
    let unit = Scratch::committed(APP);
    unit.write("logo.png", b"\xff staged");
    unit.edit("words.js", "one", "two");
    unit.sh("git add .").exits(0);
    unit.write("logo.png", b"\xff not staged");
    unit.run("check --staged").exits(1).says("logo.png").says("words.js");
    unit.sh("git commit -m edit").exits(0);
    unit.is_committed_right();
}

#[test]
fn branches_that_differ_in_a_pages_stamps_merge() {
    let unit = Scratch::committed(APP);
    unit.sh("git switch -c side && echo new > logo.png && git commit -am side").exits(0);
    unit.sh("git switch main && echo // >> words.js && git commit -am main").exits(0);
    unit.sh("git merge --no-edit side").exits(0);
    unit.is_committed_right().is_clean();
}

#[test]
fn a_page_beside_a_programs_entry_is_left_alone() {
    let unit = Scratch::new(&format!("{APP}--- index.mjs\nimport './words.js';"));
    let page = unit.read("index.html");
    unit.bump();
    assert_eq!(unit.read("index.html"), page);
}

#[test]
fn a_process_that_shares_a_pages_module_is_not_passed_over() {
    let unit = Scratch::stamped(
        "--- index.html\n<script type=module src=index.mjs></script>\n\
         --- index.mjs\nexport const value = 'one';",
    );
    let mut bot = Bot::start(unit.host(&node(), Host::Preloaded).arg(unit.path("index.mjs")));
    unit.edit("index.mjs", "one", "two");
    unit.run("").exits(3).says(&format!("pid {}", bot.pid()));
    assert_eq!(bot.value(), "one");
}

#[test]
fn pages_in_subfolders_are_found_but_not_a_builds_output() {
    let unit = Scratch::stamped(&format!(
        "{APP}--- admin/index.html\n<script type=module src=own.js></script>\n--- admin/own.js\n\
         import '/node_modules/not-installed/index.js';\n\
         --- dist/index.html\n<script type=module src=/assets/built.js></script>"
    ));
    assert!(unit.read("admin/index.html").contains("own.js?v=h"));
    std::fs::remove_file(unit.path("admin/own.js")).unwrap();
    unit.run("check").exits(1).says("admin/index.html");
}

#[test]
fn a_page_that_loads_nothing_makes_no_unit() {
    Scratch::new("--- index.html\n<p>status\n--- bot.mjs").run("").exits(2).says("found no entry");
}

#[test]
fn a_classic_script_that_holds_stamps_gets_one() {
    let unit = Scratch::stamped(
        "--- index.html\n<script src=loads.js></script><script src=plain.js></script>\n\
         --- loads.js\nimport('./words.js');\n\
         const url = new URL('./sw.js', import.meta.url); navigator.serviceWorker.register(url);\n\
         --- plain.js\n--- words.js\n--- sw.js",
    );
    let page = unit.read("index.html");
    assert!(page.contains("loads.js?v=h") && page.contains("plain.js>"), "{page}");
    assert!(unit.read("loads.js").contains("'./sw.js'"));
}

#[test]
fn a_stamp_that_nothing_keeps_right_is_warned_of() {
    let unit = Scratch::stamped(&format!("{APP}--- a.css\n@import 'b.css?v=1';\n--- b.css"));
    unit.run("check").exits(0).says("nothing keeps this stamp of b.css right");
}

#[test]
fn a_named_process_is_not_passed_over_either() {
    let unit = Scratch::stamped(
        "--- index.html\n<script type=module src=index.mjs></script>\n\
         --- index.mjs\nexport const value = 'one';",
    );
    let mut bot = Bot::start(unit.host(&node(), Host::Plain).arg("index.mjs"));
    unit.edit("index.mjs", "one", "two");
    unit.run(&format!("--pid {}", bot.pid())).exits(3).says("`--entry`");
    assert_eq!(bot.value(), "one");
}

#[test]
fn a_process_that_runs_a_script_of_the_site_is_not_passed_over() {
    let unit = Scratch::new(
        "--- index.html\n<script type=module src=index.mjs></script>
--- index.mjs\nglobalThis.process && (await import('..' + '/hosts/serve.mjs')).serve(() => ({}));",
    );
    unit.apply("").exits(0);
    let bot = Bot::start(unit.command("node").arg("index.mjs"));
    unit.apply("").exits(3).says(&format!("pid {} (node) runs index.mjs", bot.pid()));
}
