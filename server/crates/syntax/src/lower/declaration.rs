//! Lowers declarators, declarations and function definitions.

use std::sync::Arc;

use super::Lowering;
use super::scope::{Extent, Meaning};
use super::specifier::Specifiers;
use crate::ir::{Declaration, Expr, ExprKind, Function, Stmt, Storage, Variable, VariableId};
use crate::parse::{Goal, Parsed, Syntax, words};
use crate::span::TokenRange;
use crate::types::{Length, Qualifiers, Record, RecordId, Type, TypeKind};

/// What a declarator declares.
pub(super) struct Declared {
    /// The token of its name.
    pub name: Option<u32>,
    pub ty: Type,
    /// The variable lengths that it evaluates.
    pub lengths: Vec<Arc<Expr>>,
    /// The qualifiers within its outermost `[]`, which a parameter gives to its pointer.
    array_qualifiers: Qualifiers,
}

impl Lowering<'_> {
    pub(super) fn item(&mut self, parsed: &Parsed, first_token: u32) {
        match parsed.item() {
            Some(item) if item.kind() == "function_definition" => drop(self.function(item, parsed, first_token)),
            Some(item) if item.kind() == "declaration" => drop(self.declaration(item)),
            _ => {}
        }
    }

    fn qualifiers(&self, range: TokenRange) -> Qualifiers {
        let mut qualifiers = Qualifiers::default();
        for token in self.slice(range) {
            qualifiers.add(&token.text);
        }
        qualifiers
    }

    pub(super) fn declarator(&mut self, mut node: Syntax, ty: Type) -> Declared {
        let mut found = Declared { name: None, ty, lengths: Vec::new(), array_qualifiers: Qualifiers::default() };
        for _ in 0..crate::NESTING_LIMIT {
            let Some(inner) = node.field("declarator").or_else(|| node.first_child()) else {
                found.name = Some(node.tokens()).filter(|name| !name.is_empty()).map(|name| name.start);
                return found;
            };
            found.ty = match node.kind() {
                "pointer_declarator" => found.ty.pointer().qualified(self.qualifiers(node.first_piece())),
                "function_declarator" => TypeKind::Function(found.ty.into()).into(),
                "array_declarator" => {
                    found.array_qualifiers = self.qualifiers(inner.next_piece());
                    let length = node.field("size").map_or(Length::Unspecified, |size| {
                        let size = self.expression(size);
                        match size.constant() {
                            Some(length) => Length::Fixed(length.try_into().unwrap_or(0)),
                            None => {
                                let size = Arc::new(size);
                                found.lengths.push(size.clone());
                                Length::Variable(size)
                            }
                        }
                    });
                    TypeKind::Array(found.ty.into(), length).into()
                }
                _ => found.ty,
            };
            node = inner;
        }
        self.too_deep = true;
        found
    }

    pub(super) fn type_name(&mut self, range: TokenRange) -> Declared {
        let plain = |ty| Declared { name: None, ty, lengths: Vec::new(), array_qualifiers: Qualifiers::default() };
        if self.slice(range).iter().all(|token| words::is_base_type(&token.text)) || range.end == range.start + 1 {
            return plain(self.specifiers(range).ty);
        }
        let declared = self.nested(|this| {
            let parsed = this.parse(range, Goal::TypeName)?;
            let item = parsed.item().filter(|item| !item.has_error())?;
            let base = this.specifiers(item.field("type")?.tokens()).ty;
            Some(this.declarator(item.field("declarator")?, base))
        });
        declared.unwrap_or_else(|| plain(Type::UNKNOWN))
    }

    /// A vector is taken for a struct without members, so it can be copied and passed, and nothing more is modelled.
    fn vector(&mut self, element: &Type, places: [TokenRange; 2]) -> Option<Type> {
        let lane = element.size(&[]).filter(|_| element.is_arithmetic())?;
        let size = places.into_iter().flat_map(|place| self.slice(place).windows(4)).find_map(|words| {
            let number = words[2].text.parse::<u64>().ok().filter(|_| words[3].is(")"))?;
            match words[0].text.trim_matches('_') {
                "vector_size" => Some(number),
                "neon_vector_type" => number.checked_mul(lane),
                _ => None,
            }
        });
        let size = size.filter(|size| size.is_power_of_two())?;
        self.out.records.push(Record { fields: Vec::new(), size: Some(size), alignment: size, approximate: false });
        Some(Type { kind: TypeKind::Record(RecordId(self.out.records.len() as u32 - 1)), ..element.clone() })
    }

    /// Declares what `node` declares, and returns the parts that run.
    pub(super) fn declaration(&mut self, node: Syntax) -> Option<Vec<Declaration>> {
        let specifier_tokens = node.field("type")?.tokens();
        let specifiers = self.specifiers(specifier_tokens);
        let mut running = Vec::new();
        for declarator in node.fields("declarator") {
            let value = declarator.field("value");
            let mut declared = self.declarator(declarator, specifiers.ty.clone());
            let Some(token) = declared.name else { continue };
            let name = self.word(token).into();
            let own = TokenRange::new(token, value.map_or(declarator.next_piece(), Syntax::tokens).start);
            let has = |names: &[&str]| self.has_attribute(own, names) || self.has_attribute(specifier_tokens, names);
            let has_cleanup = has(&["cleanup"]);
            let varies = specifiers.storage == "typedef" && self.tokens[token as usize].variance().is_some();
            if varies || has(&["ext_vector_type", "mode", "alias"]) {
                declared.ty = Type::UNKNOWN;
            } else if has(&["vector_size", "neon_vector_type"]) {
                declared.ty = self.vector(&declared.ty, [own, specifier_tokens]).unwrap_or(Type::UNKNOWN);
            }
            let lengths = std::mem::take(&mut declared.lengths);
            if specifiers.storage == "typedef" {
                self.scope().names.insert(name, Meaning::Typedef(declared.ty));
                running.extend((!lengths.is_empty()).then_some(Declaration {
                    variable: None,
                    lengths,
                    initializer: None,
                }));
            } else if declared.ty.is_function() {
                self.declare_function(token, declared.ty, &specifiers);
            } else {
                let id = self.declare_variable(token, declared.ty, &specifiers);
                self.out.variables[id.0 as usize].has_cleanup = has_cleanup;
                self.out.variables[id.0 as usize].defined_globally |=
                    self.scopes.len() == 1 && specifiers.storage != "extern";
                let initializer = value.map(|value| self.initialize(id, value, specifiers.inferred));
                let variable = &mut self.out.variables[id.0 as usize];
                if variable.is_local() {
                    running.push(Declaration { variable: Some(id), lengths, initializer });
                } else if initializer.is_some() {
                    variable.initializer = initializer;
                }
            }
        }
        running.shrink_to_fit();
        Some(running)
    }

    fn declare_function(&mut self, token: u32, ty: Type, specifiers: &Specifiers) {
        let name = self.tokens[token as usize];
        if name.system {
            self.out.system_functions.insert(name.text);
        }
        if specifiers.storage == "static" && self.scopes.len() == 1 {
            self.static_functions.insert(name.text);
        }
        self.scope().names.insert(name.text, Meaning::Function(ty));
    }

    fn add_variable(&mut self, token: u32, ty: Type, storage: Storage) -> VariableId {
        let (name, id) = (self.word(token).into(), VariableId(self.out.variables.len() as u32));
        self.out.variables.push(Variable {
            name,
            ty,
            storage,
            token,
            thread_local: false,
            defined_globally: false,
            address_taken: false,
            has_cleanup: false,
            declared_length: None,
            initializer: None,
        });
        self.scope().names.insert(name, Meaning::Variable(id));
        id
    }

    fn declare_variable(&mut self, token: u32, ty: Type, specifiers: &Specifiers) -> VariableId {
        let name = self.word(token).into();
        let has_linkage = self.scopes.len() == 1 || specifiers.storage == "extern";
        if let Some(&id) = self.out.history.linked.get(&name).filter(|_| has_linkage) {
            self.out.history.retyped.push((self.date, id, self.out.variables[id.0 as usize].ty.clone()));
            if !matches!(ty.kind, TypeKind::Array(_, Length::Unspecified)) {
                self.out.variables[id.0 as usize].ty = ty;
            }
            self.scope().names.insert(name, Meaning::Variable(id));
            return id;
        }
        let storage = match specifiers.storage {
            "static" => Storage::Static,
            _ if has_linkage => Storage::External,
            _ => Storage::Automatic,
        };
        let id = self.add_variable(token, ty, storage);
        self.out.variables[id.0 as usize].thread_local = specifiers.thread_local;
        if has_linkage {
            self.out.history.linked.insert(name, id);
        }
        id
    }

    fn initialize(&mut self, id: VariableId, node: Syntax, inferred: bool) -> Expr {
        let value = self.expression(node);
        let ty = self.out.variables[id.0 as usize].ty.clone();
        self.out.variables[id.0 as usize].ty =
            if inferred { value.ty.decayed() } else { self.completed(ty, node, &value) };
        value
    }

    /// An array type with the length that its initialiser gives it.
    pub(super) fn completed(&mut self, ty: Type, node: Syntax, value: &Expr) -> Type {
        let TypeKind::Array(element, Length::Unspecified) = &ty.kind else { return ty };
        let length = match (&value.kind, &value.ty.kind) {
            (ExprKind::String, TypeKind::Array(_, Length::Fixed(length))) => Some(*length),
            (ExprKind::List(_), _) => self.list_length(node, element),
            _ => None,
        };
        TypeKind::Array(element.clone(), length.map_or(Length::Unspecified, Length::Fixed)).into()
    }

    /// `None` where braces are left out, which would take the full rules of 6.7.9 to count.
    fn list_length(&mut self, list: Syntax, element: &Type) -> Option<u64> {
        let (mut next, mut length) = (0u64, 0);
        for entry in list.children() {
            let value = entry.field("value").filter(|_| entry.kind() == "initializer_pair").unwrap_or(entry);
            let is_string = self.tokens.get(value.tokens().start as usize)?.kind == crate::TokenKind::String;
            let whole = value.kind() == "initializer_list"
                || if is_string { element.target().is_some() } else { element.is_scalar() };
            if !whole {
                return None;
            }
            if let Some(designator) = entry.field("designator") {
                let last = *designator.children().last()?;
                next = self.expression(last).constant()?.try_into().ok()?;
            }
            next = next.checked_add(1)?;
            length = length.max(next);
        }
        Some(length)
    }

    fn parameter(&mut self, node: Syntax, base: Type) -> Option<VariableId> {
        let declared = self.declarator(node, base);
        let (ty, length) = match &declared.ty.kind {
            TypeKind::Array(_, length) => (declared.ty.decayed().qualified(declared.array_qualifiers), Some(length)),
            TypeKind::Function(_) => (declared.ty.decayed(), None),
            _ => (declared.ty.clone(), None),
        };
        let id = self.add_variable(declared.name?, ty, Storage::Parameter);
        if let Some(&Length::Fixed(length)) = length {
            self.out.variables[id.0 as usize].declared_length = Some(length);
        }
        Some(id)
    }

    fn old_style_parameters(&mut self, mut rest: TokenRange) -> Option<()> {
        while let Some(parsed) = self.parse(rest, Goal::Item) {
            rest.start = parsed.outline.end;
            let item = parsed.item()?;
            let base = self.specifiers(item.field("type")?.tokens()).ty;
            for declarator in item.fields("declarator") {
                self.parameter(declarator, base.clone());
            }
        }
        Some(())
    }

    fn parameters(&mut self, declarator: Syntax, old_style: TokenRange) -> Vec<VariableId> {
        let chain =
            std::iter::successors(Some(declarator), |node| node.field("declarator").or_else(|| node.first_child()));
        let list = chain.filter_map(|node| node.field("parameters")).last();
        let mut names = Vec::new();
        for entry in list.map(Syntax::children).unwrap_or_default() {
            if let (Some(ty), Some(declarator)) = (entry.field("type"), entry.field("declarator")) {
                let base = self.specifiers(ty.tokens()).ty;
                names.extend(self.parameter(declarator, base).map(|id| self.out.variables[id.0 as usize].name));
            }
        }
        self.old_style_parameters(old_style);
        let variable = |name| if let Some(Meaning::Variable(id)) = self.meaning(name) { Some(*id) } else { None };
        names.into_iter().filter_map(variable).collect()
    }

    /// A function's parameters, its body, and the reason why its loops cannot be judged.
    pub(super) fn definition(
        &mut self,
        node: Syntax,
        parsed: &Parsed,
    ) -> Option<(Vec<VariableId>, Stmt, Option<&'static str>)> {
        let (declarator, body) = (node.field("declarator")?, node.field("body")?);
        let malformed = (node.is_broken() || declarator.has_error()).then_some("its heading has a syntax error");
        self.too_deep = false;
        let (parameters, body) =
            self.scoped(|this| (this.parameters(declarator, parsed.outline.old_style), this.statement(body)));
        let flaw = parsed.outline.flaw.or(malformed).or(self.too_deep.then_some("it is nested too deeply"));
        Some((parameters, body, flaw))
    }

    fn function(&mut self, node: Syntax, parsed: &Parsed, first_token: u32) -> Option<()> {
        let specifiers = self.specifiers(node.field("type")?.tokens());
        let declarator = node.field("declarator").filter(|_| node.field("body").is_some())?;
        let declared = self.declarator(declarator, specifiers.ty.clone());
        let (token, TypeKind::Function(result)) = (declared.name?, declared.ty.kind.clone()) else { return None };
        self.declare_function(token, declared.ty, &specifiers);
        let (variables, records) = (self.out.variables.len() as u32, self.out.records.len() as u32);
        let (parameters, body, flaw) = self.definition(node, parsed)?;
        self.out.history.extents.push(Extent {
            date: self.date,
            first_token,
            variables: variables..self.out.variables.len() as u32,
            records: records..self.out.records.len() as u32,
        });
        let name = self.word(token).into();
        self.out.functions.push(Function {
            name,
            is_static: self.static_functions.contains(&name),
            is_weak: self.has_attribute(TokenRange::new(node.tokens().start, body.tokens.start), &["weak"]),
            parameters,
            result: Type::clone(&result),
            body,
            tokens: node.tokens(),
            flaw,
        });
        Some(())
    }
}
