//! Reads declaration specifiers: base types, typedef names, structs, unions and enumerations.

use ustr::Ustr;

use super::Lowering;
use super::scope::Meaning;
use crate::lex::TokenKind;
use crate::parse::{Goal, words};
use crate::span::TokenRange;
use crate::types::{Field, Length, Qualifiers, Record, RecordId, Type, TypeKind};

#[derive(Clone)]
pub(super) struct Specifiers {
    pub ty: Type,
    /// `typedef`, `extern`, `static`, or empty.
    pub storage: &'static str,
    pub thread_local: bool,
    /// `__auto_type`: the type is the initialiser's.
    pub inferred: bool,
}

fn base_type(words: &[&str], unsigned_char: bool) -> Type {
    let has = |word: &str| words.contains(&word);
    let float_bytes = words.iter().find_map(|&word| match word {
        "float" => Some(4),
        "double" => Some(if has("long") { 16 } else { 8 }),
        "__float128" | "__float80" => Some(16),
        "_Float16" | "__fp16" | "__bf16" => Some(2),
        word => words::interchange_float_bytes(word),
    });
    let int_bytes = words.iter().find_map(|&word| match word {
        "char" => Some(1),
        "short" => Some(2),
        "long" => Some(8),
        "__int128" | "__int128_t" | "__uint128_t" => Some(16),
        _ => None,
    });
    match float_bytes {
        _ if has("void") => TypeKind::Void,
        _ if has("_Bool") => TypeKind::Bool,
        _ if has("__builtin_va_list") => TypeKind::Array(Type::SIZE.into(), Length::Fixed(3)),
        _ if has("_Complex") || has("__complex__") => TypeKind::Complex { bytes: float_bytes.unwrap_or(8) * 2 },
        Some(bytes) => TypeKind::Float { bytes },
        None if unsigned_char && words == ["char"] => TypeKind::Int { bytes: 1, signed: false },
        None => TypeKind::Int { bytes: int_bytes.unwrap_or(4), signed: !has("unsigned") && !has("__uint128_t") },
    }
    .into()
}

impl Lowering<'_> {
    pub(super) fn specifiers(&mut self, range: TokenRange) -> Specifiers {
        let mut found = Specifiers { ty: Type::INT, storage: "", thread_local: false, inferred: false };
        let (mut qualifiers, mut keywords, mut named) = (Qualifiers::default(), Vec::new(), None);
        let mut at = range.start;
        while at < range.end {
            let word = self.word(at);
            at += 1;
            if self.word(at) == "(" && at < range.end {
                let inside = self.inside(at);
                at = inside.end + 1;
                if !words::is_attribute(word) {
                    named = Some(self.type_of_operand(inside));
                    qualifiers.add(word);
                }
            } else if word == "[" {
                at = self.inside(at - 1).end + 1;
            } else if words::is_tag(word) {
                named = Some(self.tagged(word, &mut at, range));
            } else if words::is_storage(word) || word == "__extension__" {
                found.thread_local |= matches!(word, "_Thread_local" | "__thread");
                if matches!(word, "typedef" | "extern" | "static") {
                    found.storage = word;
                }
            } else if words::is_base_type(word) || words::interchange_float_bytes(word).is_some() {
                found.inferred |= word == "__auto_type";
                keywords.push(word);
            } else if !qualifiers.add(word) {
                named = Some(match self.meaning(word.into()) {
                    Some(Meaning::Typedef(ty)) => ty.clone(),
                    _ => Type::UNKNOWN,
                });
            }
        }
        found.ty = named.unwrap_or_else(|| base_type(&keywords, self.dialect.unsigned_char)).qualified(qualifiers);
        found
    }

    /// Whether an attribute among these tokens is one of `names`, with or without underscores.
    pub(super) fn has_attribute(&self, range: TokenRange, names: &[&str]) -> bool {
        (range.start..range.end).filter(|&at| words::is_attribute(self.word(at))).any(|at| {
            let with_keyword = TokenRange::new(at, self.inside(at + 1).end);
            self.slice(with_keyword).iter().any(|token| names.contains(&token.text.trim_matches('_')))
        })
    }

    pub(super) fn starts_type(&self, token: u32) -> bool {
        let word = self.word(token);
        words::is_base_type(word)
            || words::is_qualifier(word)
            || words::is_tag(word)
            || words::is_typeof(word)
            || words::interchange_float_bytes(word).is_some()
            || matches!(self.meaning(word.into()), Some(Meaning::Typedef(_)))
    }

    /// The type that a type name denotes, or that an expression has.
    pub(super) fn type_of_operand(&mut self, range: TokenRange) -> Type {
        if self.starts_type(range.start) { self.type_name(range).ty } else { self.expression_at(range).ty }
    }

    fn tagged(&mut self, keyword: &str, at: &mut u32, all: TokenRange) -> Type {
        while words::is_attribute(self.word(*at)) {
            *at = self.inside(*at + 1).end + 1;
        }
        let tag = self.slice(TokenRange::new(*at, all.end)).first().filter(|tag| tag.kind == TokenKind::Word);
        let tag = tag.map(|tag| tag.text);
        *at += u32::from(tag.is_some());
        let body = (*at < all.end && self.word(*at) == "{").then(|| self.inside(*at));
        *at = body.map_or(*at, |body| body.end + 1);
        if keyword == "enum" {
            let ty = self.enumeration(tag, body, self.dialect.short_enums || self.has_attribute(all, &["packed"]));
            return ty.qualified(Qualifiers { enumerated: true, ..Qualifiers::default() });
        }
        let declares = body.is_some() || (self.word(*at) == ";" && all.end - all.start == 2);
        let visible = self.scopes.iter().rev().take(if declares { 1 } else { usize::MAX });
        let known = tag.and_then(|tag| visible.into_iter().find_map(|scope| scope.records.get(&tag).copied()));
        let id = known.unwrap_or_else(|| {
            let id = RecordId(self.out.records.len() as u32);
            self.out.records.push(Record::default());
            self.scope().records.extend(tag.map(|tag| (tag, id)));
            id
        });
        if let Some(body) = body {
            let mut record = self.nested(|this| this.record(body, keyword == "union")).unwrap_or_default();
            record.approximate |=
                body.end >= self.packed_from || self.has_attribute(all, &["packed", "aligned", "Alignas"]);
            let old = std::mem::replace(&mut self.out.records[id.0 as usize], record);
            if known.is_some() && self.scopes.len() == 1 {
                self.out.history.completed.push((self.date, id, old));
            }
        }
        TypeKind::Record(id).into()
    }

    fn enumeration(&mut self, tag: Option<Ustr>, body: Option<TokenRange>, packed: bool) -> Type {
        let Some(body) = body else {
            let known = tag.and_then(|tag| self.scopes.iter().rev().find_map(|scope| scope.enumerations.get(&tag)));
            return known.cloned().unwrap_or(Type::UNKNOWN);
        };
        let (mut next, mut least, mut greatest, mut all_known) = (Some(0), 0, 0, true);
        let mut varies = false;
        for entry in crate::brackets::split(self.tokens, body, ",").into_iter().filter(|entry| !entry.is_empty()) {
            if let Some(equals) = crate::brackets::split(self.tokens, entry, "=").get(1) {
                next = self.expression_at(TokenRange::new(equals.start, entry.end)).constant();
            }
            let name = self.word(entry.start).into();
            varies |= self.slice(entry).iter().any(|token| token.variance().or(token.variance_before()).is_some());
            self.scope().names.insert(name, if varies { Meaning::Varying } else { Meaning::Constant(next) });
            (least, greatest) = (next.unwrap_or(0).min(least), next.unwrap_or(0).max(greatest));
            all_known &= next.is_some();
            next = next.map(|value: i128| value.wrapping_add(1));
        }
        let fits = |ty: &Type| ty.wrap(least) == least && ty.wrap(greatest) == greatest;
        let sizes = [1, 2, 4].into_iter().filter(|&bytes| packed || bytes == 4);
        let ty = sizes.map(|bytes| Type::int(bytes, least < 0)).find(fits).unwrap_or(Type::int(8, least < 0));
        let ty = if packed && !all_known { Type::UNKNOWN } else { ty };
        self.scope().enumerations.extend(tag.map(|tag| (tag, ty.clone())));
        ty
    }

    /// The type in which a bit-field computes, from the width after `colon`. Its declared type says only how it is stored.
    fn bit_field(&mut self, declared: Type, colon: u32, end: u32) -> Type {
        let TypeKind::Int { bytes: bytes @ 4.., signed } = declared.kind else { return declared };
        let end = (colon..end).find(|&at| matches!(self.word(at), "," | ";") || words::is_attribute(self.word(at)));
        let kind = match end.and_then(|end| self.expression_at(TokenRange::new(colon + 1, end)).constant()) {
            Some(..32) => Type::INT.kind,
            Some(32) => Type::int(4, signed).kind,
            Some(width) if width == i128::from(bytes) * 8 => declared.kind,
            // Here gcc computes in the field's own width, and clang does not.
            _ => TypeKind::Unknown,
        };
        Type { kind, ..declared }
    }

    fn record(&mut self, body: TokenRange, is_union: bool) -> Option<Record> {
        let mut record = Record { size: Some(0), alignment: 1, ..Record::default() };
        if body.is_empty() {
            return Some(record);
        }
        let parsed = self.parse(body, Goal::Members)?;
        let members = parsed.item().filter(|item| !item.has_error())?.field("type")?.field("body")?;
        let mut end = 0u64;
        for member in members.children() {
            let base = self.specifiers(member.field("type")?.tokens()).ty;
            for declarator in member.fields("declarator") {
                let declared = self.declarator(declarator, base.clone());
                let is_bit_field = self.word(declarator.next_piece().start) == ":";
                let records = &self.out.records;
                let alignment = declared.ty.alignment(records);
                let offset = if is_union { 0 } else { end.checked_next_multiple_of(alignment)? };
                let size = match &declared.ty.kind {
                    TypeKind::Array(_, Length::Unspecified) => Some(0),
                    _ => declared.ty.size(records),
                };
                record.size = record.size.and(size);
                record.alignment = record.alignment.max(alignment);
                record.approximate |= is_bit_field || !declared.ty.has_exact_layout(records);
                // A member of unknown size is given room, so that those after it stay apart.
                end = end.max(offset.checked_add(size.unwrap_or(1 << 32))?);
                match (declared.name, &declared.ty.kind) {
                    (Some(name), _) => {
                        let colon = declarator.next_piece().start;
                        let ty = if is_bit_field { self.bit_field(declared.ty, colon, body.end) } else { declared.ty };
                        record.fields.push(Field { name: self.word(name).into(), ty, offset, is_bit_field });
                    }
                    (None, TypeKind::Record(inner)) => {
                        let inner = records[inner.0 as usize].fields.iter();
                        record
                            .fields
                            .extend(inner.map(|field| Field { offset: offset + field.offset, ..field.clone() }));
                    }
                    (None, _) => {}
                }
            }
        }
        record.size = record.size.and(end.checked_next_multiple_of(record.alignment));
        Some(record)
    }
}
