//! Mistakes that show only between parts of a description that are each sound.

use crate::expression::{Language, Val};
use crate::mistake::{Mistakes, Result};
use crate::model::{Body, Field, Model, Opcode, OperandKind};
use crate::rules::outline::{Head, Outline};
use crate::tables::operand_scope;

pub fn check(model: &Model, rules: &[Outline], mistakes: &Mistakes) {
    overlaps(model, mistakes);
    uncovered_calls(rules, mistakes);
    mistakes.note(frame_registers(model));
}

/// What each field of `opcode` is fixed to, if it is.
pub fn fixed_fields(model: &Model, opcode: &Opcode, fields: &[Field]) -> Vec<Option<u64>> {
    let mut scope = operand_scope(model, opcode);
    let fixed = |field: &Field| match scope.number(&field.value) {
        Ok(Val::Const(value)) => Some((value as u64).unbounded_shr(field.first) & u64::MAX >> (64 - field.width)),
        _ => None,
    };
    fields.iter().map(fixed).collect()
}

/// The instructions that an opcode can encode.
struct Space<'a> {
    opcode: &'a Opcode,
    mnemonic: String,
    width: u32,
    mask: u128,
    bits: u128,
    /// The fields that hold one of a few numbers: their bits, and what those can be.
    choices: Vec<(u128, Vec<u128>)>,
}

impl<'a> Space<'a> {
    /// None for an opcode that is another spelling by its nature: its fields are worked out from its operands, a
    /// relocation fills one, or conditions keep it from some of its encodings. Nor is one of several parts compared,
    /// unless the first tells it from others.
    fn of(model: &Model, opcode: &'a Opcode) -> Option<Self> {
        let Body::Encoded { parts, syntax } = &opcode.body else { return None };
        let [first, rest @ ..] = &parts[..] else { return None };
        let fields = (first.when.is_none() && rest.iter().all(|own| own.when.is_some())).then_some(&first.fields)?;
        let is_relocated =
            |kind: &OperandKind| matches!(kind, OperandKind::Address(fixup) if model.fixups[fixup].distance.is_none());
        let is_limited = opcode.requires.is_some() || matches!(opcode.shortens, Some((_, Some(_))));
        if opcode.is_alias || is_limited || opcode.operands.iter().any(|operand| is_relocated(&operand.kind)) {
            return None;
        }
        let mnemonic = opcode.spell(syntax.text.split_whitespace().next().unwrap_or_default());
        let mut space = Space { opcode, mnemonic, width: 0, mask: 0, bits: 0, choices: Vec::new() };
        let total: u32 = fields.iter().map(|field| field.width).sum();
        for (field, fixed) in fields.iter().zip(fixed_fields(model, opcode, fields)) {
            space.width += field.width;
            if fixed.is_none()
                && let OperandKind::Number(ty) = &opcode.operand(field.value.as_name().ok()?)?.1.kind
                && let Some((min, max)) = ty.range.filter(|(min, max)| max.abs_diff(*min) < 16)
            {
                let placed = |bits: u64| u128::from(bits & u64::MAX >> (64 - field.width)) << (total - space.width);
                let held = (min..=max).filter_map(|number| match ty.encoded(model, &Val::Const(number)) {
                    Ok(Val::Const(held)) => Some(placed((held as u64).unbounded_shr(field.first))),
                    _ => None,
                });
                space.choices.push((placed(u64::MAX), held.collect()));
            }
            space.mask = space.mask << field.width | fixed.map_or(0, |_| (1 << field.width) - 1);
            space.bits = space.bits << field.width | u128::from(fixed.unwrap_or(0));
        }
        Some(space)
    }

    /// Whether its fields can take the values that `other` fixes them to.
    fn can_meet(&self, other: &Space) -> bool {
        self.choices
            .iter()
            .all(|(mask, values)| values.iter().any(|value| (value ^ other.bits) & mask & other.mask == 0))
    }

    /// One may be a special case of the other, as `mov` is of `or`.
    fn clashes_with(&self, other: &Space) -> bool {
        let common = self.mask & other.mask;
        let is_special_case = self.mask != other.mask && (common == self.mask || common == other.mask);
        self.width == other.width
            && (self.bits ^ other.bits) & common == 0
            && !is_special_case
            && self.mnemonic != other.mnemonic
            && self.can_meet(other)
            && other.can_meet(self)
    }
}

fn overlaps(model: &Model, mistakes: &Mistakes) {
    let spaces = Vec::from_iter(model.opcodes.iter().filter_map(|opcode| Space::of(model, opcode)));
    for (index, own) in spaces.iter().enumerate() {
        if let Some(other) = spaces[..index].iter().find(|other| own.clashes_with(other)) {
            let (name, other) = (own.opcode.full_name(), other.opcode.full_name());
            let mistake = own.opcode.place.mistake(format_args!("`{name}` has encodings that `{other}` has too"));
            mistakes.add(mistake.help("compare their fields; if they are one instruction, say `alias = true`"));
        }
    }
}

fn uncovered_calls(rules: &[Outline], mistakes: &Mistakes) {
    let own = Vec::from_iter(rules.iter().filter_map(|rule| {
        if let Head::Target(name) = &rule.tree.head { Some((name, &rule.tree.args)) } else { None }
    }));
    for call in rules.iter().flat_map(|rule| &rule.calls) {
        let types = || call.args.iter().map(|arg| arg.as_ref().and_then(|(_, ty)| *ty));
        let is_covered = own.iter().any(|(name, args)| {
            **name == call.name
                && types().zip(*args).all(|(ty, arg)| ty.zip(arg.ty).is_none_or(|(ty, wanted)| ty == wanted))
        });
        if !is_covered {
            let types = Vec::from_iter(types().map(|ty| ty.map_or("_".to_owned(), |ty| ty.to_string()))).join(", ");
            let mistake = call.place.mistake(format_args!("no rule covers `{}({types})`", call.name));
            mistakes.add(mistake.help("add a rule that matches it, or keep this one from these types"));
        }
    }
}

/// Prologues and tail calls overwrite some registers while arguments are live.
fn frame_registers(model: &Model) -> Result<()> {
    let (frame, registers) = (model.description.need("frame")?, &model.registers);
    let stack_pointer = frame.need("stack_pointer")?.word()?;
    let unit = registers.unit(&stack_pointer)?;
    if registers.classes.values().any(|class| class.order.contains(&unit)) {
        return Err(stack_pointer
            .place
            .mistake("the stack pointer is in a class")
            .help("a class's registers are allocated"));
    }
    for convention in model.description.section("conventions")? {
        let arguments = convention.value.items("arguments")?.iter().map(|rule| registers.list(rule.need("registers")?));
        let arguments = arguments.collect::<Result<Vec<_>>>()?.concat();
        for (table, key) in [(frame, "scratch"), (frame, "frame_pointer"), (&convention.value, "tail_callee")] {
            let Some(name) = table.word_at(key)? else { continue };
            if arguments.contains(&registers.unit(&name)?) {
                return Err(name
                    .place
                    .mistake(format_args!("the `{key}` is also an argument of `{}`", convention.key.text)));
            }
        }
    }
    Ok(())
}
