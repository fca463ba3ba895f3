//! Reads a crate into its modules: what each defines, imports and mentions. Code under `#[cfg(test)]` is left out.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, Item, UseTree};

/// The segments of a path, such as `["crate", "ir", "Expr"]`.
pub type Segments = Vec<String>;

#[derive(Default)]
pub struct Module {
    pub file: PathBuf,
    pub parent: Option<usize>,
    pub children: BTreeMap<String, usize>,
    pub items: BTreeSet<String>,
    /// What each `use` brings in, with its name here.
    pub imports: Vec<(String, Segments)>,
    pub globs: Vec<Segments>,
    /// The paths that it depends on. A re-export is not among them unless the code uses it too.
    pub mentions: BTreeSet<Segments>,
    /// The globs that are not re-exports.
    pub opened: Vec<Segments>,
}

pub type Read<'a> = &'a dyn Fn(&Path) -> Option<String>;

struct Reader<'a> {
    read: Read<'a>,
    modules: Vec<Module>,
    current: usize,
    /// Where the files of the current module's children are.
    folder: PathBuf,
}

fn is_for_tests(attributes: &[Attribute]) -> bool {
    let is_test = |attribute: &Attribute| attribute.parse_args::<syn::Ident>().is_ok_and(|word| word == "test");
    attributes.iter().any(|attribute| attribute.path().is_ident("cfg") && is_test(attribute))
}

fn attributes_and_name(item: &Item) -> (&[Attribute], Option<&syn::Ident>) {
    match item {
        Item::Const(item) => (&item.attrs, Some(&item.ident)),
        Item::Enum(item) => (&item.attrs, Some(&item.ident)),
        Item::Fn(item) => (&item.attrs, Some(&item.sig.ident)),
        Item::Macro(item) => (&item.attrs, item.ident.as_ref()),
        Item::Static(item) => (&item.attrs, Some(&item.ident)),
        Item::Struct(item) => (&item.attrs, Some(&item.ident)),
        Item::Trait(item) => (&item.attrs, Some(&item.ident)),
        Item::Type(item) => (&item.attrs, Some(&item.ident)),
        Item::Union(item) => (&item.attrs, Some(&item.ident)),
        Item::Impl(item) => (&item.attrs, None),
        Item::Mod(item) => (&item.attrs, None),
        Item::Use(item) => (&item.attrs, None),
        _ => (&[], None),
    }
}

impl Reader<'_> {
    fn module(&mut self) -> &mut Module {
        &mut self.modules[self.current]
    }

    fn file(&mut self) {
        let path = self.module().file.clone();
        let text = (self.read)(&path).unwrap_or_else(|| panic!("cannot read {}", path.display()));
        self.visit_file(&syn::parse_file(&text).unwrap_or_else(|error| panic!("{}: {error}", path.display())));
    }

    fn import(&mut self, tree: &UseTree, mut path: Segments, is_private: bool) {
        let (last, rename) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.import(&step.tree, path, is_private);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.import(tree, path.clone(), is_private));
            }
            UseTree::Glob(_) => {
                self.module().opened.extend(is_private.then(|| path.clone()));
                return self.module().globs.push(path);
            }
            UseTree::Name(name) => (&name.ident, None),
            UseTree::Rename(name) => (&name.ident, Some(name.rename.to_string())),
        };
        path.extend((last != "self").then(|| last.to_string()));
        self.module().mentions.extend(is_private.then(|| path.clone()));
        self.module().imports.push((rename.unwrap_or_else(|| path[path.len() - 1].clone()), path));
    }

    /// A macro's arguments have no grammar, so each chain of words that follows no `.` is taken for a path.
    fn tokens(&mut self, stream: TokenStream) {
        let (mut path, mut marks) = (Segments::new(), String::new());
        for token in stream {
            match token {
                TokenTree::Punct(mark) => marks.push(mark.as_char()),
                TokenTree::Ident(word) => {
                    if marks != "::" {
                        self.module().mentions.insert(std::mem::take(&mut path));
                    }
                    path.extend((marks != ".").then(|| word.to_string()));
                    marks.clear();
                }
                TokenTree::Group(group) => self.tokens(group.stream()),
                TokenTree::Literal(_) => {}
            }
        }
        self.module().mentions.insert(path);
    }
}

impl Visit<'_> for Reader<'_> {
    fn visit_item(&mut self, item: &Item) {
        let (attributes, name) = attributes_and_name(item);
        if !is_for_tests(attributes) {
            self.module().items.extend(name.map(ToString::to_string));
            visit::visit_item(self, item);
        }
    }

    fn visit_impl_item_fn(&mut self, method: &syn::ImplItemFn) {
        if !is_for_tests(&method.attrs) {
            visit::visit_impl_item_fn(self, method);
        }
    }

    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        let (name, parent, child) = (item.ident.to_string(), self.current, self.modules.len());
        let flat = self.folder.join(format!("{name}.rs"));
        self.folder.push(&name);
        let file = match item.content {
            Some(_) => self.module().file.clone(),
            None if (self.read)(&flat).is_some() => flat,
            None => self.folder.join("mod.rs"),
        };
        self.module().children.insert(name, child);
        self.modules.push(Module { file, parent: Some(parent), ..Module::default() });
        self.current = child;
        match &item.content {
            Some((_, items)) => items.iter().for_each(|item| self.visit_item(item)),
            None => self.file(),
        }
        self.current = parent;
        self.folder.pop();
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.import(&item.tree, Segments::new(), matches!(item.vis, syn::Visibility::Inherited));
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.module().mentions.insert(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        self.tokens(call.tokens.clone());
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_attribute(&mut self, _: &Attribute) {}
}

/// The modules of the crate whose root is this file. The root comes first.
pub fn of(root: &Path, read: Read) -> Vec<Module> {
    let modules = vec![Module { file: root.into(), ..Module::default() }];
    let mut reader = Reader { read, modules, current: 0, folder: root.parent().unwrap().into() };
    reader.file();
    reader.modules
}
