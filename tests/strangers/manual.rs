//! The walk-throughs run as they are printed, and the manual's links lead somewhere.

use std::path::{Path, PathBuf};

use crate::project::Project;

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Runs each `$ ` line of a page's `console` blocks. The lines below it must appear in its output, in
/// order, with `...` standing for any text.
fn walk_through(page: &str) {
    let (project, text) = (Project::new(&[]), std::fs::read_to_string(repository().join("docs").join(page)).unwrap());
    project.run(&format!("cp '{}'/docs/examples/*.c .", repository().display())).ok();
    let blocks = text.split("```console").skip(1).map(|block| block.split_once("```").unwrap().0);
    let steps: Vec<&str> = blocks.flat_map(|block| block.split("\n$ ").skip(1)).collect();
    assert!(steps.len() >= 4);
    for step in steps {
        let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
        let outcome = project.run(&format!("({command}) 2>&1"));
        assert!(outcome.status < 2, "{command}: {outcome:?}");
        let mut rest = &outcome.stdout[..];
        for part in shown.lines().flat_map(|line| line.split("...")).map(str::trim) {
            rest = rest.split_once(part).unwrap_or_else(|| panic!("{command} lacks `{part}`:\n{}", outcome.stdout)).1;
        }
    }
}

#[test]
fn the_walk_through_for_loops() {
    walk_through("walk-through-loops.md");
}

#[test]
fn the_walk_through_for_transactions() {
    walk_through("walk-through-transactions.md");
}

#[test]
fn every_link_has_its_file_and_heading() {
    let pages = std::fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages: Vec<PathBuf> = pages.filter(|page| page.extension().is_some_and(|end| end == "md")).collect();
    let readme = repository().join("README.md");
    for page in pages.iter().chain([&readme]) {
        let text = std::fs::read_to_string(page).unwrap();
        for link in
            text.split("](").skip(1).map(|rest| rest.split_once(')').unwrap().0).filter(|link| !link.contains("://"))
        {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name("").join(file) };
            let has_heading = |text: String| {
                let titles = text.lines().filter(|line| line.starts_with('#'));
                titles
                    .map(|line| line.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-"))
                    .any(|own| own == heading)
            };
            let found =
                target.exists() && (heading.is_empty() || std::fs::read_to_string(&target).is_ok_and(has_heading));
            assert!(found, "{} links to {link}", page.display());
        }
    }
    let index = std::fs::read_to_string(readme).unwrap();
    pages.iter().for_each(|page| assert!(index.contains(page.file_name().unwrap().to_str().unwrap()), "{page:?}"));
}
