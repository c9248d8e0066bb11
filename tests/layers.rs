//! Each folder of `src/` uses only those that `lib.rs` declares before it, and no files import
//! each other in a circle. A name counts for the file that defines it, however it is reached.
//! The folders that only decide, which are `config`, `model` and `policy`, do no I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::Visit;
use syn::{Item, UseTree};

/// A module's or an item's path from the crate's root.
type Segments = Vec<String>;
type Graph = BTreeMap<Segments, BTreeSet<Segments>>;

#[derive(Default)]
struct Module {
    /// The names that `use` brings in, and what each stands for.
    bindings: BTreeMap<String, Segments>,
    /// Every path that it uses, as written. Passing a name on is no use of it.
    paths: Vec<Segments>,
}

struct Crate(BTreeMap<Segments, Module>);

impl Module {
    fn parse(text: &str) -> Self {
        let mut module = Self::default();
        for item in syn::parse_file(text).unwrap().items {
            match &item {
                Item::Mod(child) if child.ident == "tests" => {}
                Item::Use(import) if import.vis != syn::Visibility::Inherited => {
                    module.bindings.extend(flatten(&import.tree, Vec::new()));
                }
                _ => module.visit_item(&item),
            }
        }
        module
    }

    /// The paths in this module that lead into tokio, rustls or `std::fs`.
    fn input_and_output(&self) -> Vec<String> {
        let is_io = |path: &&Segments| match path.as_slice() {
            [first, second, ..] if first == "std" => second == "fs",
            [first, ..] => first.starts_with("tokio") || first.contains("rustls"),
            [] => false,
        };
        let named = self.paths.iter().chain(self.bindings.values());
        named.filter(is_io).map(|path| path.join("::")).collect()
    }

    /// A macro's arguments are not parsed, so its paths are picked out of its tokens.
    fn scan(&mut self, tokens: TokenStream) {
        let mut path = Vec::new();
        let mut colons = 0;
        for token in tokens {
            if matches!(&token, TokenTree::Punct(sign) if sign.as_char() == ':') {
                colons += 1;
                continue;
            }
            if colons != 2 {
                self.paths.push(std::mem::take(&mut path));
            }
            colons = 0;
            match token {
                TokenTree::Ident(name) => path.push(name.to_string()),
                TokenTree::Group(group) => self.scan(group.stream()),
                _ => {}
            }
        }
        self.paths.push(path);
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, import: &syn::ItemUse) {
        for (name, path) in flatten(&import.tree, Vec::new()) {
            self.paths.push(path.clone());
            self.bindings.insert(name, path);
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.paths.push(path.segments.iter().map(|part| part.ident.to_string()).collect());
        syn::visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.scan(call.tokens.clone());
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}

fn flatten(tree: &UseTree, prefix: Segments) -> Vec<(String, Segments)> {
    let with = |name: &syn::Ident| {
        if name == "self" && !prefix.is_empty() {
            prefix.clone()
        } else {
            [prefix.clone(), vec![name.to_string()]].concat()
        }
    };
    match tree {
        UseTree::Path(path) => flatten(&path.tree, with(&path.ident)),
        UseTree::Name(leaf) => vec![(with(&leaf.ident).pop().unwrap(), with(&leaf.ident))],
        UseTree::Rename(leaf) => vec![(leaf.rename.to_string(), with(&leaf.ident))],
        UseTree::Group(group) => {
            group.items.iter().flat_map(|item| flatten(item, prefix.clone())).collect()
        }
        UseTree::Glob(_) => vec![("*".to_owned(), prefix)],
    }
}

impl Crate {
    fn read() -> Self {
        let mut modules = Self(BTreeMap::new());
        modules.add(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &[]);
        modules
    }

    fn add(&mut self, folder: &Path, parent: &[String]) {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let stem = path.file_stem().unwrap().to_str().unwrap().to_owned();
            let module = match stem.as_str() {
                "main" | "tests" => continue,
                "lib" | "mod" => parent.to_vec(),
                _ => [parent, &[stem]].concat(),
            };
            if path.is_dir() {
                self.add(&path, &module);
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                self.0.insert(module, Module::parse(&fs::read_to_string(&path).unwrap()));
            }
        }
    }

    /// The module that defines what `path` means in `from`. `None` if it is another module itself.
    fn definer(&self, from: &[String], path: &[String]) -> Option<Segments> {
        let (name, rest) = path.split_first()?;
        let child = [from, std::slice::from_ref(name)].concat();
        match (name.as_str(), self.0[from].bindings.get(name)) {
            ("crate", _) => self.definer(&[], rest),
            ("super", _) => self.definer(from.split_last()?.1, rest),
            ("self", _) => self.definer(from, rest),
            _ if self.0.contains_key(&child) && !rest.is_empty() => self.definer(&child, rest),
            (_, Some(bound)) if bound[0] != *name || self.0.contains_key(&child) => {
                self.definer(from, &[bound, rest].concat())
            }
            _ if self.0.contains_key(&child) => None,
            _ => Some(from.to_vec()),
        }
    }

    fn graph(&self) -> Graph {
        let edges = |(name, module): (&Segments, &Module)| {
            let mut paths = module.paths.clone();
            paths.extend(module.bindings.get("*").map(|all| [&all[..], &["*".into()]].concat()));
            // A lone word is a local name, or one that `use` has brought in and is counted there.
            paths.retain(|path| path.len() > 1);
            let used = paths.iter().filter_map(|path| self.definer(name, path));
            (name.clone(), used.filter(|other| other != name).collect())
        };
        self.0.iter().map(edges).collect()
    }
}

/// The files that are in a circle, each with those of its imports that lead back to it.
fn circles(graph: &Graph) -> Vec<String> {
    let leads_to = |start: &Segments, goal: &Segments| {
        let mut seen = BTreeSet::new();
        let mut open = vec![start];
        while let Some(next) = open.pop() {
            open.extend(graph[next].iter().filter(|used| seen.insert(*used)));
        }
        seen.contains(goal)
    };
    let edges = graph.iter().flat_map(|(user, all)| all.iter().map(move |used| (user, used)));
    edges
        .filter(|(user, used)| leads_to(used, user))
        .map(|(user, used)| format!("{} uses {}", user.join("::"), used.join("::")))
        .collect()
}

#[test]
fn no_folder_uses_one_below_it() {
    let library = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/lib.rs");
    let library = fs::read_to_string(library).unwrap();
    let declared = library.lines().filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';'));
    let layers: Vec<&str> = declared.collect();
    assert!(layers.len() > 10, "{layers:?}");

    let depth = |module: &Segments| layers.iter().position(|name| module[0] == *name);
    for (user, all) in Crate::read().graph().iter().filter(|(user, _)| !user.is_empty()) {
        for used in all.iter().filter(|_| depth(user).is_some()) {
            assert!(depth(used).unwrap() <= depth(user).unwrap(), "{user:?} uses {used:?}");
        }
    }
}

#[test]
fn the_sandbox_uses_nothing_of_the_federator() {
    let allowed = ["sandbox", "provider", "openfaas", "secret", "vital", "background"];
    let graph = Crate::read().graph();
    let in_sandbox = |module: &Segments| {
        module.first().is_some_and(|folder| folder == "sandbox" || folder == "provider")
    };
    let used: Vec<_> = graph.iter().filter(|(user, _)| in_sandbox(user)).collect();
    assert!(!used.is_empty());
    for (user, modules) in used {
        for module in modules {
            assert!(allowed.contains(&module[0].as_str()), "{user:?} uses {module:?}");
        }
    }
}

#[test]
fn config_model_and_policy_use_no_tokio_rustls_or_files() {
    let Crate(modules) = Crate::read();
    for folder in ["config", "model", "policy"] {
        assert!(modules.contains_key(&vec![folder.to_owned()]), "there is no folder {folder}");
        for (name, module) in &modules {
            if name.first().is_some_and(|first| first == folder) {
                let used = module.input_and_output();
                assert!(used.is_empty(), "{} uses {used:?}", name.join("::"));
            }
        }
    }
}

#[test]
fn input_and_output_are_seen_outside_tests() {
    for (case, text, is_seen) in [
        ("an import", "use tokio::time::Instant;", true),
        ("a grouped import", "use std::{fmt, fs};", true),
        ("a name passed on", "pub use rustls::ClientConfig;", true),
        ("a full path", "fn f() { std::fs::read(1); }", true),
        ("a macro's argument", "fn f() { dbg!(tokio_util::NAME); }", true),
        ("the rest of std", "use std::fmt;", false),
        ("a module of tests", "mod tests { use std::fs; }", false),
    ] {
        assert_eq!(!Module::parse(text).input_and_output().is_empty(), is_seen, "{case}");
    }
}

#[test]
fn no_files_import_each_other() {
    let circles = circles(&Crate::read().graph());
    assert!(circles.is_empty(), "{}", circles.join("\n"));
}

#[test]
fn every_spelling_of_an_import_is_seen() {
    for text in [
        "use crate::{high::High, high::Other};",
        "use crate::high as other; fn f(_: other::High) {}",
        "use crate::high::*;",
        "use crate::Passed;",
        "fn f() { super::high::call() }",
        "fn f() { use crate::{high::{self}}; high::call() }",
        r#"fn f() { println!("{}", crate::high::NAME) }"#,
    ] {
        let files = [("", "pub use high::High as Passed;"), ("low", text), ("high", "")];
        let name = |text: &str| text.split_terminator(' ').map(str::to_owned).collect::<Vec<_>>();
        let modules = Crate(files.map(|(path, text)| (name(path), Module::parse(text))).into());
        let mut graph = modules.graph();
        assert_eq!(graph[&name("low")], [name("high")].into(), "{text}");

        graph.insert(name("high"), [name("low")].into());
        assert_eq!(circles(&graph), ["high uses low", "low uses high"]);
    }
}
