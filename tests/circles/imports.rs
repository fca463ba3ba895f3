//! The graph of a crate's files, with an edge to the file that defines each item that a file names.
//!
//! A `mod` or a re-export alone is no edge, and neither is the call of a method.

use std::collections::BTreeSet;
use std::path::Path;

use petgraph::algo::{astar, tarjan_scc};
use petgraph::graphmap::DiGraphMap;

use crate::modules::Module;

/// What a path leads to. Both hold the index of a module.
#[derive(Clone, Copy)]
enum Target<'m> {
    Module(usize),
    Item(usize, &'m str),
}

struct Resolver<'m> {
    modules: &'m [Module],
    /// The look-ups under way, since globs may lead back to one.
    open: Vec<(usize, &'m str, bool)>,
}

impl<'m> Resolver<'m> {
    /// A module and a function may share a name. The last segment of a path means the function.
    fn name(&mut self, within: usize, name: &'m str, is_last: bool) -> Option<Target<'m>> {
        if self.open.contains(&(within, name, is_last)) {
            return None;
        }
        self.open.push((within, name, is_last));
        let module = &self.modules[within];
        let mut found = Vec::from_iter(module.children.get(name).map(|&child| Target::Module(child)));
        found.extend(module.items.contains(name).then_some(Target::Item(within, name)));
        let imports = Vec::from_iter(module.imports.iter().filter(|import| import.0 == name));
        found.extend(imports.iter().filter_map(|import| self.path(within, &import.1, is_last)));
        if found.is_empty() && imports.is_empty() {
            found.extend(module.globs.iter().find_map(|glob| match self.path(within, glob, false)? {
                Target::Module(opened) => self.name(opened, name, is_last),
                Target::Item(..) => None,
            }));
        }
        self.open.pop();
        found.into_iter().min_by_key(|target| matches!(target, Target::Module(_)) == is_last)
    }

    /// `None` for what lies outside the crate, and for local names.
    fn path(&mut self, mut within: usize, path: &'m [String], is_whole: bool) -> Option<Target<'m>> {
        for (at, segment) in path.iter().enumerate() {
            within = match segment.as_str() {
                "crate" => 0,
                "self" => within,
                "super" => self.modules[within].parent?,
                name => match self.name(within, name, is_whole && at + 1 == path.len())? {
                    Target::Module(module) => module,
                    item => return Some(item),
                },
            };
        }
        Some(Target::Module(within))
    }
}

type Graph<'m> = DiGraphMap<&'m Path, BTreeSet<&'m str>>;

fn graph(modules: &[Module]) -> Graph<'_> {
    let (mut graph, mut resolver) = (Graph::new(), Resolver { modules, open: Vec::new() });
    for (at, module) in modules.iter().enumerate() {
        let named = module.mentions.iter().map(|path| (path, true));
        for (path, is_whole) in named.chain(module.opened.iter().map(|path| (path, false))) {
            let (other, name) = match resolver.path(at, path, is_whole) {
                Some(Target::Item(other, name)) => (other, name),
                Some(Target::Module(other)) if !is_whole => (other, "*"),
                _ => continue,
            };
            let (from, to) = (module.file.as_path(), modules[other].file.as_path());
            match graph.edge_weight_mut(from, to) {
                Some(names) => _ = names.insert(name),
                None if from != to => _ = graph.add_edge(from, to, [name].into()),
                None => {}
            }
        }
    }
    graph
}

/// A text for each group of files that import each other: its shortest circle, and then every import within it.
pub fn circles(modules: &[Module]) -> Vec<String> {
    let graph = graph(modules);
    let name = |file: &Path| file.strip_prefix(modules[0].file.parent().unwrap()).unwrap().display().to_string();
    let describe = |group: Vec<&Path>| {
        let mut edges =
            Vec::from_iter(graph.all_edges().filter(|edge| group.contains(&edge.0) && group.contains(&edge.1)));
        edges.sort();
        let ways_back = edges.iter().filter_map(|edge| astar(&graph, edge.1, |file| file == edge.0, |_| 1, |_| 0));
        let (_, way) = ways_back.min_by_key(|way| way.0).unwrap();
        let circle = Vec::from_iter(way.last().into_iter().chain(&way).map(|file| name(file))).join(" -> ");
        let lines = edges.iter().map(|(from, to, names)| {
            format!("\n    {} uses {}: {}", name(from), name(to), Vec::from_iter(names.iter().copied()).join(", "))
        });
        format!("{circle}, among {} files{}", group.len(), String::from_iter(lines))
    };
    tarjan_scc(&graph).into_iter().filter(|group| group.len() > 1).map(describe).collect()
}
