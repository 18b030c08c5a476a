//! The entries that describe no code: types, namespaces, declarations and global variables. Each is made when something
//! first refers to it, and filled in from a queue, so a long chain of types needs no deep recursion.

use super::dwarf::{Builder, DEEPEST};
use crate::emit::Name;
use crate::ir::debug::{Field, Node, NodeKind};
use gimli::DwTag;
use gimli::write::{AttributeValue, Expression, UnitEntryId};

/// LLVM's `DIFlags`.
pub mod flag {
    pub const ACCESS: u64 = 3;
    pub const FORWARD: u64 = 1 << 2;
    pub const VIRTUAL: u64 = 1 << 5;
    pub const ARTIFICIAL: u64 = 1 << 6;
    pub const PROTOTYPED: u64 = 1 << 8;
    pub const OBJECT_POINTER: u64 = 1 << 10;
    pub const VECTOR: u64 = 1 << 11;
    pub const STATIC_MEMBER: u64 = 1 << 12;
    pub const EXPORT_SYMBOLS: u64 = 1 << 15;
    pub const BIT_FIELD: u64 = 1 << 19;
    pub const NO_RETURN: u64 = 1 << 20;
    pub const BY_VALUE: u64 = 1 << 22;
    pub const BY_REFERENCE: u64 = 1 << 23;
    pub const ENUM_CLASS: u64 = 1 << 24;
}

/// LLVM's `DISPFlags`.
const VIRTUALITY: u64 = 3;
const LOCAL_TO_UNIT: u64 = 1 << 2;
const DEFINITION: u64 = 1 << 3;

fn tag_of(node: Node) -> Option<DwTag> {
    let stated = Some(DwTag(node.number(Field::Tag) as u16)).filter(|tag| tag.0 != 0);
    Some(match node.kind {
        NodeKind::Type => stated.unwrap_or(gimli::DW_TAG_base_type),
        NodeKind::TemplateParameter => stated.unwrap_or(gimli::DW_TAG_template_type_parameter),
        NodeKind::Import => stated?,
        NodeKind::Signature => gimli::DW_TAG_subroutine_type,
        NodeKind::Subrange => gimli::DW_TAG_subrange_type,
        NodeKind::Enumerator => gimli::DW_TAG_enumerator,
        NodeKind::Subprogram => gimli::DW_TAG_subprogram,
        NodeKind::Namespace => gimli::DW_TAG_namespace,
        NodeKind::Global => gimli::DW_TAG_variable,
        _ => return None,
    })
}

/// It has its entry only as a child of the type that lists it, in that list's order.
fn is_member(node: Node) -> bool {
    let tag = tag_of(node).unwrap_or(gimli::DW_TAG_null);
    matches!(node.kind, NodeKind::Subrange | NodeKind::Enumerator | NodeKind::TemplateParameter)
        || (matches!(tag, gimli::DW_TAG_member | gimli::DW_TAG_inheritance | gimli::DW_TAG_variant_part)
            && node.number(Field::Flags) & flag::STATIC_MEMBER == 0)
}

impl<'a> Builder<'a> {
    /// The entry for `node`, if it is something that has one.
    pub(super) fn entry(&mut self, node: Node<'a>) -> Option<UnitEntryId> {
        tag_of(node)?;
        let outwards = std::iter::successors(Some(node), |inner| Some(inner.node(Field::Scope)).filter(Node::exists));
        let (mut parent, mut missing) = (self.unit.root(), smallvec::SmallVec::<Node, 4>::new());
        for scope in outwards.take(DEEPEST) {
            let body = self.bodies.get(&self.key(scope)).filter(|_| scope.id != node.id);
            if let Some(&known) = body.or_else(|| self.entries.get(&self.key(scope))) {
                parent = known;
                break;
            }
            missing.push(scope);
            if scope.node(Field::Declaration).exists() && scope.kind == NodeKind::Subprogram {
                break;
            }
        }
        for &scope in missing.iter().rev() {
            if let Some(tag) = tag_of(scope) {
                parent = self.add(parent, tag);
                self.entries.insert(self.key(scope), parent);
                self.unfinished.push((scope, parent));
            }
        }
        Some(parent)
    }

    pub(super) fn finish_entries(&mut self) {
        while let Some((node, entry)) = self.unfinished.pop() {
            self.fill(node, entry, 0);
        }
    }

    fn fill(&mut self, node: Node<'a>, entry: UnitEntryId, depth: usize) {
        let flags = node.number(Field::Flags);
        if node.kind == NodeKind::Subprogram {
            self.fill_subprogram(node, entry);
            if node.number(Field::SubprogramFlags) & DEFINITION != 0 {
                return self.set(entry, gimli::DW_AT_inline, AttributeValue::Inline(gimli::DW_INL_inlined));
            }
            self.set_flag(entry, gimli::DW_AT_declaration, true);
            return self.add_parameters(node.node(Field::Type), entry);
        }
        self.set_origin(entry, node);
        self.set_reference(entry, gimli::DW_AT_type, node.node(Field::Type));
        match node.kind {
            NodeKind::Type => self.fill_type(node, entry, depth),
            NodeKind::Signature => {
                self.set_flag(entry, gimli::DW_AT_prototyped, true);
                self.set_result(node, entry);
                self.add_parameters(node, entry);
            }
            NodeKind::Subrange => {
                let bounds = [(gimli::DW_AT_lower_bound, Field::LowerBound), (gimli::DW_AT_count, Field::Count)];
                for (name, field) in bounds {
                    node.optional_number(field)
                        .filter(|&bound| bound as i64 >= 0)
                        .into_iter()
                        .for_each(|bound| self.set_number(entry, name, bound));
                }
            }
            NodeKind::Enumerator | NodeKind::TemplateParameter => {
                if let Some(value) = node.optional_number(Field::Value) {
                    let is_unsigned = node.number(Field::IsUnsigned) != 0;
                    let value =
                        if is_unsigned { AttributeValue::Udata(value) } else { AttributeValue::Sdata(value as i64) };
                    self.set(entry, gimli::DW_AT_const_value, value);
                }
            }
            NodeKind::Namespace => self.set_flag(entry, gimli::DW_AT_export_symbols, flags & flag::EXPORT_SYMBOLS != 0),
            NodeKind::Import => self.set_reference(entry, gimli::DW_AT_import, node.node(Field::Entity)),
            _ => self.fill_global(node, entry),
        }
    }

    fn fill_global(&mut self, node: Node<'a>, entry: UnitEntryId) {
        self.set_flag(entry, gimli::DW_AT_external, node.number(Field::IsLocal) == 0);
        let symbol = self.addresses.get(&node.id).copied();
        let has_address = |&symbol: &crate::ir::SymbolId| {
            self.module.symbols[symbol].is_defined && self.module.symbols[symbol].thread_local.is_none()
        };
        if let Some(symbol) = symbol.filter(has_address) {
            let mut location = Expression::new();
            location.op_addr(self.address(Name::Symbol(symbol)));
            self.set(entry, gimli::DW_AT_location, AttributeValue::Exprloc(location));
        }
    }

    /// What all of a function's entries say.
    pub(super) fn fill_subprogram(&mut self, node: Node<'a>, entry: UnitEntryId) {
        let (flags, own_flags, declaration) =
            (node.number(Field::Flags), node.number(Field::SubprogramFlags), node.node(Field::Declaration));
        self.set_origin(entry, node);
        self.set_reference(entry, gimli::DW_AT_specification, declaration);
        self.set_result(node.node(Field::Type), entry);
        self.set_flag(entry, gimli::DW_AT_external, own_flags & LOCAL_TO_UNIT == 0);
        self.set_flag(entry, gimli::DW_AT_prototyped, flags & flag::PROTOTYPED != 0);
        self.set_flag(entry, gimli::DW_AT_artificial, flags & flag::ARTIFICIAL != 0);
        self.set_flag(entry, gimli::DW_AT_noreturn, flags & flag::NO_RETURN != 0);
        self.set_access(entry, flags);
        if own_flags & VIRTUALITY != 0 {
            let mut place = Expression::new();
            place.op_constu(node.number(Field::VirtualIndex));
            self.set(
                entry,
                gimli::DW_AT_virtuality,
                AttributeValue::Virtuality(gimli::DwVirtuality((own_flags & VIRTUALITY) as u8)),
            );
            self.set(entry, gimli::DW_AT_vtable_elem_location, AttributeValue::Exprloc(place));
            self.set_reference(entry, gimli::DW_AT_containing_type, node.node(Field::ContainingType));
        }
    }

    fn set_access(&mut self, entry: UnitEntryId, flags: u64) {
        let access = [gimli::DW_ACCESS_private, gimli::DW_ACCESS_protected, gimli::DW_ACCESS_public];
        if let Some(index) = (flags & flag::ACCESS).checked_sub(1) {
            self.set(entry, gimli::DW_AT_accessibility, AttributeValue::Accessibility(access[index as usize]));
        }
    }

    fn set_result(&mut self, signature: Node<'a>, entry: UnitEntryId) {
        signature.list(Field::Elements).take(1).for_each(|result| self.set_reference(entry, gimli::DW_AT_type, result));
    }

    fn add_parameters(&mut self, signature: Node<'a>, parent: UnitEntryId) {
        for ty in signature.list(Field::Elements).skip(1) {
            let entry = self.add(
                parent,
                if ty.exists() { gimli::DW_TAG_formal_parameter } else { gimli::DW_TAG_unspecified_parameters },
            );
            self.set_reference(entry, gimli::DW_AT_type, ty);
            self.set_flag(entry, gimli::DW_AT_artificial, ty.number(Field::Flags) & flag::ARTIFICIAL != 0);
        }
    }

    fn fill_type(&mut self, node: Node<'a>, entry: UnitEntryId, depth: usize) {
        let (tag, flags, bits) = (self.unit.get(entry).tag(), node.number(Field::Flags), node.number(Field::Size));
        self.set_flag(entry, gimli::DW_AT_declaration, flags & (flag::FORWARD | flag::STATIC_MEMBER) != 0);
        self.set_flag(entry, gimli::DW_AT_external, flags & flag::STATIC_MEMBER != 0);
        self.set_flag(entry, gimli::DW_AT_enum_class, flags & flag::ENUM_CLASS != 0);
        self.set_flag(entry, gimli::DW_AT_GNU_vector, flags & flag::VECTOR != 0);
        self.set_access(entry, flags);
        match tag {
            _ if flags & flag::STATIC_MEMBER != 0 => {}
            gimli::DW_TAG_member | gimli::DW_TAG_inheritance => self.place_member(node, entry),
            gimli::DW_TAG_ptr_to_member_type => {
                self.set_reference(entry, gimli::DW_AT_containing_type, node.node(Field::Extra))
            }
            gimli::DW_TAG_base_type => {
                self.set(
                    entry,
                    gimli::DW_AT_encoding,
                    AttributeValue::Encoding(gimli::DwAte(node.number(Field::Encoding) as u8)),
                );
                self.set_number(entry, gimli::DW_AT_byte_size, bits.div_ceil(8));
            }
            gimli::DW_TAG_structure_type
            | gimli::DW_TAG_class_type
            | gimli::DW_TAG_union_type
            | gimli::DW_TAG_enumeration_type
                if flags & flag::FORWARD == 0 =>
            {
                self.set_number(entry, gimli::DW_AT_byte_size, bits / 8);
                self.set_reference(entry, gimli::DW_AT_containing_type, node.node(Field::ContainingType));
                if flags & (flag::BY_VALUE | flag::BY_REFERENCE) != 0 {
                    let passing = if flags & flag::BY_VALUE != 0 {
                        gimli::DW_CC_pass_by_value
                    } else {
                        gimli::DW_CC_pass_by_reference
                    };
                    self.set(entry, gimli::DW_AT_calling_convention, AttributeValue::CallingConvention(passing));
                }
            }
            _ => {}
        }
        if node.number(Field::Alignment) != 0 {
            self.set_number(entry, gimli::DW_AT_alignment, node.number(Field::Alignment) / 8);
        }
        if let Some(discriminator) = self.add_member(node.node(Field::Discriminator), entry, depth) {
            self.set(entry, gimli::DW_AT_discr, AttributeValue::UnitRef(discriminator));
        }
        for member in node.list(Field::Templates).chain(node.list(Field::Elements)) {
            let parent = if tag == gimli::DW_TAG_variant_part { self.add(entry, gimli::DW_TAG_variant) } else { entry };
            if let Some(value) = member.optional_number(Field::Extra).filter(|_| parent != entry) {
                self.set_number(parent, gimli::DW_AT_discr_value, value);
            }
            if self.add_member(member, parent, depth).is_none() {
                self.entry(member);
            }
        }
    }

    /// Members nest only as a variant part and its variants do.
    fn add_member(&mut self, member: Node<'a>, parent: UnitEntryId, depth: usize) -> Option<UnitEntryId> {
        let entry = self.add(parent, tag_of(member).filter(|_| is_member(member) && depth < 2)?);
        self.fill(member, entry, depth + 1);
        Some(entry)
    }

    fn place_member(&mut self, node: Node, entry: UnitEntryId) {
        let (flags, offset) = (node.number(Field::Flags), node.number(Field::Offset));
        self.set_flag(entry, gimli::DW_AT_artificial, flags & flag::ARTIFICIAL != 0);
        if flags & flag::BIT_FIELD != 0 {
            self.set_number(entry, gimli::DW_AT_bit_size, node.number(Field::Size));
            self.set_number(entry, gimli::DW_AT_data_bit_offset, offset);
        } else if flags & flag::VIRTUAL != 0 {
            // The object's table of virtual functions holds the distance to the base, `offset` bytes before its start.
            let mut place = Expression::new();
            [gimli::DW_OP_dup, gimli::DW_OP_deref].into_iter().for_each(|op| place.op(op));
            place.op_constu(offset);
            [gimli::DW_OP_minus, gimli::DW_OP_deref, gimli::DW_OP_plus].into_iter().for_each(|op| place.op(op));
            self.set(entry, gimli::DW_AT_data_member_location, AttributeValue::Exprloc(place));
            self.set(entry, gimli::DW_AT_virtuality, AttributeValue::Virtuality(gimli::DW_VIRTUALITY_virtual));
        } else {
            self.set_number(entry, gimli::DW_AT_data_member_location, offset / 8);
        }
    }
}
