//! Tests how many programs a pass runs, and how many charts it downloads.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use super::manifests::*;
use super::{Setup, assert_reports};
use crate::support::charts::Chart;

/// Notes each run of `helm` and `kustomize`, by scripts that stand before them on PATH.
struct ProgramLog(PathBuf);

impl ProgramLog {
    fn start(setup: &mut Setup) -> Self {
        let world = &mut setup.fleet.world;
        let log = world.file("programs.log", "");
        let path = world.env["PATH"].clone();
        let scripts = world.folder(&[]);
        for program in ["helm", "kustomize"] {
            let script = format!(
                "#!/bin/sh\necho {program} \"$@\" >> '{}'\nPATH='{path}' exec {program} \"$@\"\n",
                log.display()
            );
            fs::write(scripts.join(program), script).unwrap();
            fs::set_permissions(scripts.join(program), Permissions::from_mode(0o755)).unwrap();
        }
        world.set("PATH", format!("{}:{path}", scripts.display()));
        Self(log)
    }

    /// The command lines so far. The log starts again.
    fn take(&self) -> Vec<String> {
        let text = fs::read_to_string(&self.0).unwrap();
        fs::write(&self.0, "").unwrap();
        text.lines().map(String::from).collect()
    }
}

#[test]
fn a_plain_first_pin_takes_at_most_four_renderings_however_many_tags_it_has() {
    let mut chart = Chart::new("shop");
    let mut values = own_tag("shop");
    for name in ["cart", "mail", "search"] {
        let image = format!("ghcr.io/acme/{name}:{{{{ .Values.{name}.image.tag }}}}");
        chart = chart.pod(name, &image);
        values += &format!("{name}: {{image: {{tag: v1}}}}\n");
    }
    let mut setup = Setup::new(&[chart]);
    setup.commit("shop.yaml", &release_with_values("shop", &values));
    let log = ProgramLog::start(&mut setup);
    assert_eq!(setup.fleet.once().exits(0).outcomes(), ["update"; 4]);
    let runs = log.take();
    assert!((1..=4).contains(&runs.len()), "{runs:#?}");
    assert_eq!(setup.charts.downloads(), 1);
}

#[test]
fn an_idle_pass_runs_nothing_and_a_new_digest_renders_its_release_alone() {
    let charts = ["cart", "mail", "search", "shop"].map(Chart::with_digest_key);
    let mut setup = Setup::new(&charts).with("render", "pin");
    setup.commit_all(&[
        ("cart.yaml", helm_release("cart", "")),
        ("mail.yaml", application("mail", "")),
        ("search.yaml", release_with_tag("search")),
        ("shop.yaml", release_with_tag("shop")),
    ]);
    let log = ProgramLog::start(&mut setup);
    setup.settle(0);
    log.take();

    setup.commit("README.md", "No chart reads this.\n");
    assert_eq!(setup.run_expecting_no_write(0).outcomes(), ["current"; 4]);
    assert_eq!(log.take(), [""; 0]);

    setup.rebuild("shop:4.2.0");
    setup.settle(0);
    let runs = log.take();
    assert!(!runs.is_empty());
    assert!(
        runs.iter().all(|run| run.contains(" -- shop ")),
        "{runs:#?}"
    );
    assert_eq!(setup.charts.downloads(), 4);
}

#[test]
fn render_none_fetches_no_chart_and_runs_no_program() {
    let mut setup = Setup::new(&[Chart::new("shop")]).with("render", "none");
    setup.commit("shop.yaml", &release_with_tag("shop"));
    let log = ProgramLog::start(&mut setup);
    let ran = setup.run_expecting_no_write(0);
    assert_reports(&ran, "shop.yaml", "skipped", "`render` is `none`");

    let setup = setup.with("digestField", "tag");
    setup.settle(0);
    assert_eq!(log.take(), [""; 0]);
    assert!(setup.charts.registry.log().is_empty());
    setup.assert_runs("shop.yaml", &["shop:4.2.0@"]);
}

#[test]
fn scan_and_check_run_no_program_unless_they_are_asked_to_render() {
    let mut setup = Setup::new(&[Chart::new("shop")]).with("render", "pin");
    setup.commit("shop.yaml", &release_with_tag("shop"));
    let log = ProgramLog::start(&mut setup);
    setup.tagpin(&["scan"]).exits(0);
    setup.tagpin(&["check"]).exits(1);
    assert_eq!(log.take(), [""; 0]);
    assert!(setup.charts.registry.log().is_empty());
}
