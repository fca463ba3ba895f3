//! Parses one piece of preprocessed C with tree-sitter.
//!
//! tree-sitter-c knows no typedefs and few GNU extensions, so it is given an outline of the tokens
//! in which nothing is ambiguous (see [`outline`]). Its nodes map back to the real tokens.

mod outline;
pub(crate) mod words;

use tree_sitter::{Node, Parser, Tree};

use crate::span::TokenRange;
pub(crate) use outline::{Goal, Outline, outline};

pub(crate) fn parser() -> Parser {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_c::LANGUAGE.into()).expect("the grammar is built for this tree-sitter");
    parser
}

/// A syntax tree with the outline that it was parsed from.
pub(crate) struct Parsed {
    tree: Tree,
    pub outline: Outline,
}

/// A node of a [`Parsed`] tree, seen in terms of the real tokens.
#[derive(Clone, Copy)]
pub(crate) struct Syntax<'a> {
    node: Node<'a>,
    outline: &'a Outline,
}

impl Parsed {
    pub fn new(parser: &mut Parser, outline: Outline) -> Option<Parsed> {
        Some(Parsed { tree: parser.parse(&outline.text, None)?, outline })
    }

    /// The one declaration or definition that the outline holds.
    pub fn item(&self) -> Option<Syntax<'_>> {
        Some(Syntax { node: self.tree.root_node().named_child(0)?, outline: &self.outline })
    }
}

impl<'a> Syntax<'a> {
    pub fn kind(self) -> &'a str {
        self.node.kind()
    }

    pub fn has_error(self) -> bool {
        self.node.has_error()
    }

    /// Whether the node's own syntax is wrong, whatever is wrong deeper inside it.
    pub fn is_broken(self) -> bool {
        self.has_error()
            && self.node.children(&mut self.node.walk()).any(|child| child.is_error() || child.is_missing())
    }

    pub fn field(self, name: &str) -> Option<Syntax<'a>> {
        Some(Syntax { node: self.node.child_by_field_name(name)?, ..self })
    }

    pub fn fields(self, name: &str) -> Vec<Syntax<'a>> {
        self.node.children_by_field_name(name, &mut self.node.walk()).map(|node| Syntax { node, ..self }).collect()
    }

    pub fn children(self) -> Vec<Syntax<'a>> {
        self.node.named_children(&mut self.node.walk()).map(|node| Syntax { node, ..self }).collect()
    }

    pub fn first_child(self) -> Option<Syntax<'a>> {
        Some(Syntax { node: self.node.named_child(0)?, ..self })
    }

    fn pieces(self) -> &'a [outline::Piece] {
        let pieces = &self.outline.pieces;
        let first = pieces.partition_point(|piece| (piece.byte as usize) < self.node.start_byte());
        let end = pieces.partition_point(|piece| (piece.byte as usize) < self.node.end_byte());
        &pieces[first..end]
    }

    /// Whether the node is one piece of the outline, whose tokens the grammar never saw.
    pub fn is_atom(self) -> bool {
        self.pieces().len() == 1
    }

    pub fn tokens(self) -> TokenRange {
        match (self.pieces().first(), self.pieces().last()) {
            (Some(first), Some(last)) => TokenRange::new(first.tokens.start, last.tokens.end),
            _ => TokenRange::default(),
        }
    }

    /// The tokens of the node's first piece, such as a `*` with its qualifiers.
    pub fn first_piece(self) -> TokenRange {
        self.pieces().first().map(|piece| piece.tokens).unwrap_or_default()
    }

    /// The tokens of the piece that follows the node.
    pub fn next_piece(self) -> TokenRange {
        let pieces = &self.outline.pieces;
        let next = pieces.partition_point(|piece| (piece.byte as usize) < self.node.end_byte());
        pieces.get(next).map(|piece| piece.tokens).unwrap_or_default()
    }
}
