//! The debug nodes that are read, and where each keeps its fields in text and in bitcode.

use backend_core::ir::debug::{Field, NodeKind};

/// What a position of a bitcode record holds.
#[derive(Clone, Copy)]
pub enum Holds {
    Number,
    /// One more than the id of a node or a string; 0 for none.
    Node,
    /// The id itself.
    Id,
    /// A node if the record's first number has this bit, as since LLVM 21; otherwise a number.
    NodeIf(u64),
}

pub struct Layout {
    pub name: &'static str,
    pub code: u32,
    pub kind: NodeKind,
    /// Each field's key in text, and its position in a record; 0 where the record has it in some other way.
    pub fields: &'static [(&'static str, usize, Holds, Field)],
}

pub const EXPORT_SYMBOLS: u64 = 1 << 15;

#[rustfmt::skip]
pub static LAYOUTS: &[Layout] = {
    use Field as F;
    use Holds::*;
    use NodeKind as K;
    &[
        Layout { name: "DILocation", code: 7, kind: K::Location, fields: &[
            ("line", 1, Number, F::Line), ("column", 2, Number, F::Column), ("scope", 3, Id, F::Scope),
            ("inlinedAt", 4, Node, F::InlinedAt)] },
        Layout { name: "DILocalVariable", code: 28, kind: K::Variable, fields: &[
            ("name", 2, Node, F::Name), ("arg", 6, Number, F::Argument), ("scope", 1, Node, F::Scope),
            ("file", 3, Node, F::File), ("line", 4, Number, F::Line), ("type", 5, Node, F::Type),
            ("flags", 7, Number, F::Flags)] },
        Layout { name: "DILexicalBlock", code: 22, kind: K::Block, fields: &[
            ("scope", 1, Node, F::Scope), ("file", 2, Node, F::File)] },
        Layout { name: "DILexicalBlockFile", code: 23, kind: K::BlockFile, fields: &[
            ("scope", 1, Node, F::Scope), ("file", 2, Node, F::File)] },
        Layout { name: "DIDerivedType", code: 17, kind: K::Type, fields: &[
            ("tag", 1, Number, F::Tag), ("name", 2, Node, F::Name), ("file", 3, Node, F::File),
            ("line", 4, Number, F::Line), ("scope", 5, Node, F::Scope), ("baseType", 6, Node, F::Type),
            ("size", 7, NodeIf(2), F::Size), ("align", 8, Number, F::Alignment), ("offset", 9, NodeIf(2), F::Offset),
            ("flags", 10, Number, F::Flags), ("extraData", 11, Node, F::Extra)] },
        Layout { name: "DISubprogram", code: 21, kind: K::Subprogram, fields: &[
            ("scope", 1, Node, F::Scope), ("name", 2, Node, F::Name), ("linkageName", 3, Node, F::LinkageName),
            ("file", 4, Node, F::File), ("line", 5, Number, F::Line), ("type", 6, Node, F::Type),
            ("scopeLine", 7, Number, F::ScopeLine), ("containingType", 8, Node, F::ContainingType),
            ("spFlags", 9, Number, F::SubprogramFlags), ("virtualIndex", 10, Number, F::VirtualIndex),
            ("flags", 11, Number, F::Flags), ("unit", 12, Node, F::Unit), ("declaration", 14, Node, F::Declaration),
            ("retainedNodes", 15, Node, F::Retained)] },
        Layout { name: "DISubroutineType", code: 19, kind: K::Signature, fields: &[("types", 2, Node, F::Elements)] },
        Layout { name: "DICompositeType", code: 18, kind: K::Type, fields: &[
            ("tag", 1, Number, F::Tag), ("name", 2, Node, F::Name), ("file", 3, Node, F::File),
            ("line", 4, Number, F::Line), ("scope", 5, Node, F::Scope), ("baseType", 6, Node, F::Type),
            ("size", 7, NodeIf(4), F::Size), ("align", 8, Number, F::Alignment), ("flags", 10, Number, F::Flags),
            ("elements", 11, Node, F::Elements), ("vtableHolder", 13, Node, F::ContainingType),
            ("templateParams", 14, Node, F::Templates), ("discriminator", 16, Node, F::Discriminator)] },
        Layout { name: "DIBasicType", code: 15, kind: K::Type, fields: &[
            ("tag", 1, Number, F::Tag), ("name", 2, Node, F::Name), ("size", 3, NodeIf(2), F::Size),
            ("encoding", 5, Number, F::Encoding)] },
        Layout { name: "DISubrange", code: 13, kind: K::Subrange, fields: &[
            ("count", 1, Node, F::Count), ("lowerBound", 2, Node, F::LowerBound)] },
        Layout { name: "DIEnumerator", code: 14, kind: K::Enumerator, fields: &[
            ("name", 2, Node, F::Name), ("value", 0, Number, F::Value), ("isUnsigned", 0, Number, F::IsUnsigned)] },
        Layout { name: "DIFile", code: 16, kind: K::File, fields: &[
            ("filename", 1, Node, F::Name), ("directory", 2, Node, F::Directory)] },
        Layout { name: "DINamespace", code: 24, kind: K::Namespace, fields: &[
            ("scope", 1, Node, F::Scope), ("name", 2, Node, F::Name), ("exportSymbols", 0, Number, F::Flags)] },
        Layout { name: "DITemplateTypeParameter", code: 25, kind: K::TemplateParameter, fields: &[
            ("name", 1, Node, F::Name), ("type", 2, Node, F::Type)] },
        Layout { name: "DITemplateValueParameter", code: 26, kind: K::TemplateParameter, fields: &[
            ("tag", 1, Number, F::Tag), ("name", 2, Node, F::Name), ("type", 3, Node, F::Type),
            ("value", 5, Node, F::Value)] },
        Layout { name: "DIGlobalVariable", code: 27, kind: K::Global, fields: &[
            ("scope", 1, Node, F::Scope), ("name", 2, Node, F::Name), ("linkageName", 3, Node, F::LinkageName),
            ("file", 4, Node, F::File), ("line", 5, Number, F::Line), ("type", 6, Node, F::Type),
            ("isLocal", 7, Number, F::IsLocal)] },
        Layout { name: "DIGlobalVariableExpression", code: 37, kind: K::GlobalExpression, fields: &[
            ("var", 1, Node, F::Entity), ("expr", 2, Node, F::Value)] },
        Layout { name: "DIImportedEntity", code: 31, kind: K::Import, fields: &[
            ("tag", 1, Number, F::Tag), ("scope", 2, Node, F::Scope), ("entity", 3, Node, F::Entity),
            ("name", 5, Node, F::Name)] },
        Layout { name: "DICompileUnit", code: 20, kind: K::Unit, fields: &[
            ("language", 1, Number, F::Language), ("file", 2, Node, F::File), ("producer", 3, Node, F::Producer),
            ("emissionKind", 8, Number, F::Emission), ("enums", 9, Node, F::Enumerations),
            ("retainedTypes", 10, Node, F::Retained), ("globals", 12, Node, F::Globals),
            ("imports", 13, Node, F::Imports)] },
    ]
};

/// Whether the module's flags say that it has debug info of the version that is read.
pub fn is_present(flags: &[(String, String)]) -> bool {
    flags.iter().any(|(key, version)| key == "Debug Info Version" && version == "3")
}
