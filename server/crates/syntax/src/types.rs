//! C types, with the sizes and layout of an LP64 target.
//!
//! Typedefs are resolved away, and an enumeration is its integer type.

use std::sync::Arc;

pub use crate::tree::{Field, Length, Qualifiers, Record, RecordId, Type, TypeKind};

impl Qualifiers {
    const NONE: Qualifiers =
        Qualifiers { constant: false, volatile: false, restrict: false, atomic: false, enumerated: false };

    /// Adds the qualifier that `word` spells, if it spells one.
    pub(crate) fn add(&mut self, word: &str) -> bool {
        match word {
            "const" | "__const" | "__const__" => self.constant = true,
            "volatile" | "__volatile" | "__volatile__" => self.volatile = true,
            "restrict" | "__restrict" | "__restrict__" => self.restrict = true,
            "_Atomic" => self.atomic = true,
            "_Nullable" | "_Nonnull" | "_Null_unspecified" => {}
            _ => return false,
        }
        true
    }
}

impl From<TypeKind> for Type {
    fn from(kind: TypeKind) -> Type {
        Type { kind, qualifiers: Qualifiers::NONE }
    }
}

impl Type {
    pub const INT: Type = Type::int(4, true);
    pub const SIZE: Type = Type::int(8, false);
    pub const VOID: Type = Type { kind: TypeKind::Void, qualifiers: Qualifiers::NONE };
    pub const UNKNOWN: Type = Type { kind: TypeKind::Unknown, qualifiers: Qualifiers::NONE };

    pub const fn int(bytes: u8, signed: bool) -> Type {
        Type { kind: TypeKind::Int { bytes, signed }, qualifiers: Qualifiers::NONE }
    }

    #[must_use]
    pub fn pointer(self) -> Type {
        TypeKind::Pointer(Arc::new(self)).into()
    }

    /// The type with more qualifiers. Those of an array go to its elements.
    #[must_use]
    pub fn qualified(mut self, more: Qualifiers) -> Type {
        if more == Qualifiers::NONE {
            return self;
        }
        if let TypeKind::Array(element, _) = &mut self.kind {
            *element = Arc::new(Type::clone(element).qualified(more));
            return self;
        }
        self.qualifiers.constant |= more.constant;
        self.qualifiers.volatile |= more.volatile;
        self.qualifiers.restrict |= more.restrict;
        self.qualifiers.atomic |= more.atomic;
        self.qualifiers.enumerated |= more.enumerated;
        self
    }

    pub fn is_integer(&self) -> bool {
        matches!(self.kind, TypeKind::Bool | TypeKind::Int { .. })
    }

    pub fn is_unsigned(&self) -> bool {
        matches!(self.kind, TypeKind::Bool | TypeKind::Int { signed: false, .. })
    }

    pub fn is_floating(&self) -> bool {
        matches!(self.kind, TypeKind::Float { .. } | TypeKind::Complex { .. })
    }

    pub fn is_arithmetic(&self) -> bool {
        self.is_integer() || self.is_floating()
    }

    pub fn is_pointer(&self) -> bool {
        matches!(self.kind, TypeKind::Pointer(_))
    }

    pub fn is_scalar(&self) -> bool {
        self.is_arithmetic() || self.is_pointer()
    }

    pub fn is_array(&self) -> bool {
        matches!(self.kind, TypeKind::Array(..))
    }

    pub fn is_function(&self) -> bool {
        matches!(self.kind, TypeKind::Function(_))
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self.kind, TypeKind::Unknown)
    }

    /// What a pointer points to, or an array's element.
    pub fn target(&self) -> Option<&Type> {
        match &self.kind {
            TypeKind::Pointer(target) | TypeKind::Array(target, _) => Some(target),
            _ => None,
        }
    }

    /// The type with all array dimensions removed.
    pub fn innermost_element(&self) -> &Type {
        match &self.kind {
            TypeKind::Array(element, _) => element.innermost_element(),
            _ => self,
        }
    }

    /// The least and the greatest value of an integer type of at most 64 bits.
    pub fn range(&self) -> Option<(i128, i128)> {
        match self.kind {
            TypeKind::Bool => Some((0, 1)),
            TypeKind::Int { bytes: bytes @ ..=8, signed: true } => {
                Some((-1 << (bytes * 8 - 1), (1 << (bytes * 8 - 1)) - 1))
            }
            TypeKind::Int { bytes: bytes @ ..=8, signed: false } => Some((0, (1 << (bytes * 8)) - 1)),
            _ => None,
        }
    }

    /// The type of this operand's value: arrays and functions become pointers, qualifiers go.
    #[must_use]
    pub fn decayed(&self) -> Type {
        match &self.kind {
            TypeKind::Array(element, _) => TypeKind::Pointer(element.clone()).into(),
            TypeKind::Function(_) => self.clone().pointer(),
            kind => kind.clone().into(),
        }
    }

    /// The integer promotions.
    #[must_use]
    pub fn promoted(&self) -> Type {
        match self.kind {
            TypeKind::Bool | TypeKind::Int { bytes: ..4, .. } => Type::INT,
            _ => self.decayed(),
        }
    }

    /// The usual arithmetic conversions.
    #[must_use]
    pub fn common(&self, other: &Type) -> Type {
        use TypeKind::{Complex, Float, Int, Unknown};
        match (self.promoted().kind, other.promoted().kind) {
            (Int { bytes: a, signed: x }, Int { bytes: b, signed: y }) => {
                Int { bytes: a.max(b), signed: (x || a < b) && (y || b < a) }
            }
            (Float { bytes: a }, Float { bytes: b }) => Float { bytes: a.max(b) },
            (Complex { bytes: a }, Complex { bytes: b }) => Complex { bytes: a.max(b) },
            (Complex { bytes: a }, Float { bytes: b }) | (Float { bytes: b }, Complex { bytes: a }) => {
                Complex { bytes: a.max(b * 2) }
            }
            (kind @ (Float { .. } | Complex { .. }), Int { .. })
            | (Int { .. }, kind @ (Float { .. } | Complex { .. })) => kind,
            _ => Unknown,
        }
        .into()
    }

    /// The size in bytes, if it is a constant. As in GNU C, `void` and functions have size 1.
    pub fn size(&self, records: &[Record]) -> Option<u64> {
        match &self.kind {
            TypeKind::Void | TypeKind::Bool | TypeKind::Function(_) => Some(1),
            TypeKind::Int { bytes, .. } | TypeKind::Float { bytes } | TypeKind::Complex { bytes } => {
                Some((*bytes).into())
            }
            TypeKind::Pointer(_) => Some(8),
            TypeKind::Array(element, Length::Fixed(length)) => element.size(records)?.checked_mul(*length),
            TypeKind::Record(id) => records[id.0 as usize].size,
            TypeKind::Array(..) | TypeKind::Unknown => None,
        }
    }

    pub(crate) fn alignment(&self, records: &[Record]) -> u64 {
        match self.innermost_element().kind {
            TypeKind::Record(id) => records[id.0 as usize].alignment.max(1),
            TypeKind::Complex { bytes } => u64::from(bytes / 2),
            _ => self.innermost_element().size(records).unwrap_or(1),
        }
    }

    pub(crate) fn has_exact_layout(&self, records: &[Record]) -> bool {
        !matches!(self.innermost_element().kind, TypeKind::Record(id) if records[id.0 as usize].approximate)
    }

    /// How C spells this arithmetic type.
    pub fn spelling(&self) -> Option<&'static str> {
        Some(match self.kind {
            TypeKind::Bool => "_Bool",
            TypeKind::Int { bytes: 1, signed: true } => "signed char",
            TypeKind::Int { bytes: 1, signed: false } => "unsigned char",
            TypeKind::Int { bytes: 2, signed: true } => "short",
            TypeKind::Int { bytes: 2, signed: false } => "unsigned short",
            TypeKind::Int { bytes: 4, signed: true } => "int",
            TypeKind::Int { bytes: 4, signed: false } => "unsigned",
            TypeKind::Int { bytes: 8, signed: true } => "long",
            TypeKind::Int { bytes: 8, signed: false } => "unsigned long",
            TypeKind::Float { bytes: 4 } => "float",
            TypeKind::Float { bytes: 8 } => "double",
            TypeKind::Float { bytes: 16 } => "long double",
            TypeKind::Complex { bytes: 8 } => "float _Complex",
            TypeKind::Complex { bytes: 16 } => "double _Complex",
            _ => return None,
        })
    }
}
