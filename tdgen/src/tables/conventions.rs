//! The tables of calling conventions, and the frame's shape.

use super::{power_of_two, reg_list};
use crate::expression::{Expr, Kind};
use crate::ir::Type;
use crate::mistake::Result;
use crate::model::Model;
use crate::rules::{class_id, reg};
use crate::source::{Entry, Node, Word};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};

/// The conventions that the IR can name, with LLVM's numbers for them.
const NUMBERS: &[(&str, u16)] = &[
    ("c", 0),
    ("fast", 8),
    ("cold", 9),
    ("preserve_most", 14),
    ("preserve_all", 15),
    ("arm_aapcs", 67),
    ("x86_64_sysv", 78),
    ("spir_kernel", 76),
    ("amdgpu_ps", 89),
    ("amdgpu_cs", 90),
    ("amdgpu_kernel", 91),
];

/// What a placement rule may ask of a value.
const TRAITS: [&str; 7] = ["int", "float", "vector", "sret", "nest", "inreg", "variadic"];

pub fn table(model: &Model) -> Result<TokenStream> {
    let conventions = model.description.need("conventions")?.entries()?.map(|entry| convention(model, entry));
    let conventions = conventions.collect::<Result<Vec<_>>>()?;
    Ok(quote!(static CONVENTIONS: &[CallingConvention] = &[#(#conventions),*];))
}

fn convention(model: &Model, Entry { key, value }: &Entry) -> Result<TokenStream> {
    let value = &match value.word_at("like")? {
        Some(other) => {
            let all = model.description.section("conventions")?;
            let unknown = || other.place.unknown("convention", &other.text, all.iter().map(|entry| &entry.key.text));
            all.iter().find(|entry| entry.key.text == other.text).ok_or_else(unknown)?.value.overridden_by(value)
        }
        None => value.clone(),
    };
    let (registers, name) = (&model.registers, &key.text);
    let number = |word: &Word| {
        let found = NUMBERS.iter().find(|(name, _)| *name == word.text).map(|&(_, number)| number);
        found.ok_or_else(|| word.place.unknown("convention", &word.text, NUMBERS.iter().map(|(name, _)| name)))
    };
    let serves = value.need("serves")?.words()?.iter().map(number).collect::<Result<Vec<_>>>()?;
    let mut saved = Vec::new();
    for Entry { key, value } in value.section("callee_saved")? {
        let class = registers.class(key)?;
        saved.extend(registers.list(value)?.into_iter().map(|unit| (unit, class)));
    }
    let clobbers = clobbers(model, &saved);
    let callee_saved =
        saved.iter().map(|&(unit, class)| (reg(unit), class_id(class))).map(|(reg, class)| quote!((#reg, #class)));
    let rules = |key| value.need(key)?.list()?.iter().map(|rule| placement(model, rule)).collect::<Result<Vec<_>>>();
    let (arguments, results) = (rules("arguments")?, rules("results")?);
    let tail_callee = value.word_at("tail_callee")?.map(|name| registers.unit(&name)).transpose()?;
    let tail_callee = tail_callee.map_or(quote!(Reg::NONE), reg);
    let exception = reg_list(&value.get("exception").map_or(Ok(Vec::new()), |list| registers.list(list))?);
    let (extend_to, stack_slot) = (value.int_or("extend_to", 8u32)?, power_of_two(value.need("stack_slot")?)?);
    let va_list = super::optional(value.get("va_list").map(|list| va_list(model, list)).transpose()?);
    let count = |table: &Node| {
        let (register, counted) = (registers.unit(&table.need("in")?.word()?)?, registers.list(table.need("of")?)?);
        let (register, counted) = (reg(register), reg_list(&counted));
        Ok(quote!((#register, #counted)))
    };
    let variadic_count = super::optional(value.get("variadic_count").map(count).transpose()?);
    let mut stacked = Vec::new();
    for rule in value.items("results")? {
        stacked.extend(if rule.flag("stacked")? { registers.list(rule.need("registers")?)? } else { Vec::new() });
    }
    let (returns_address, stacked) = (value.flag("returns_address")?, reg_list(&stacked));
    let is_entry = value.flag("is_entry")?;
    Ok(quote!(CallingConvention {
        variadic_count: #variadic_count,
        returns_address: #returns_address,
        stacked: #stacked,
        name: #name,
        serves: &[#(#serves),*],
        callee_saved: &[#(#callee_saved),*],
        clobbers: #clobbers,
        arguments: &[#(#arguments),*],
        results: &[#(#results),*],
        tail_callee: #tail_callee,
        exception: #exception,
        extend_to: #extend_to,
        stack_slot: #stack_slot,
        va_list: #va_list, is_entry: #is_entry,
    }))
}

/// A register that is saved as a smaller class than the largest that has it survives only in part.
fn clobbers(model: &Model, saved: &[(usize, usize)]) -> TokenStream {
    let classes = &model.registers.classes;
    let (mut whole, mut partly, mut kept_bytes) = (Vec::new(), Vec::new(), 0);
    for unit in 0..model.registers.units.len() {
        let having = classes.values().filter(|class| class.width == 1 && class.order.contains(&unit));
        let Some(largest) = having.map(|class| class.saved_as.bits()).max() else { continue };
        match saved.iter().find(|(own, _)| *own == unit).map(|&(_, class)| classes[class].saved_as.bits()) {
            None => whole.push(unit),
            Some(kept) if kept < largest => {
                partly.push(unit);
                kept_bytes = kept / 8;
            }
            Some(_) => {}
        }
    }
    let (whole, partly) = (reg_list(&whole), reg_list(&partly));
    quote!(Clobbers { whole: RegSet::of(#whole), partly: RegSet::of(#partly), kept_bytes: #kept_bytes })
}

fn placement(model: &Model, rule: &Node) -> Result<TokenStream> {
    let list = rule.need("registers")?;
    let units = model.registers.list(list)?;
    let is_allocated = |unit: &usize| model.registers.classes.values().any(|class| class.order.contains(unit));
    if !units.iter().all(is_allocated) && !rule.flag("stacked")? {
        return Err(list.place.mistake("a value cannot be passed in a reserved register").help("add it to a class"));
    }
    let (when, registers) = (traits(&Expr::parse(&rule.need("when")?.word()?)?)?, reg_list(&units));
    let (keep_together, even_pairs) = (rule.flag("keep_together")?, rule.flag("even_pairs")?);
    let (overflows, takes_by_value) = (rule.flag("overflows")?, rule.flag("takes_by_value")?);
    let backfills = rule.flag("backfills")?;
    Ok(quote!(Placement {
        backfills: #backfills,
        when: |it| #when,
        registers: #registers,
        keep_together: #keep_together,
        even_pairs: #even_pairs,
        overflows: #overflows,
        takes_by_value: #takes_by_value,
    }))
}

/// A condition on a value's traits and its `bits`.
fn traits(when: &Expr) -> Result<TokenStream> {
    match &when.kind {
        Kind::Name(name, _) if TRAITS.contains(&name.as_str()) => {
            let field = format_ident!("is_{name}");
            Ok(quote!(it.#field))
        }
        Kind::Unary('!', inner) => traits(inner).map(|inner| quote!(!(#inner))),
        Kind::Binary(op, a, b) => match (op.as_str(), &a.kind, &b.kind) {
            ("|" | "||", ..) => traits(a).and_then(|a| traits(b).map(|b| quote!((#a || #b)))),
            ("&" | "&&", ..) => traits(a).and_then(|a| traits(b).map(|b| quote!((#a && #b)))),
            ("<=", Kind::Name(name, _), Kind::Int(bits)) if name == "bits" => Ok(quote!((i64::from(it.bits) <= #bits))),
            _ => Err(when.place.mistake("expected traits joined by `|`, `&` and `!`, or `bits <= n`")),
        },
        _ => Err(when.place.unknown("trait", when.as_name()?, TRAITS)),
    }
}

fn va_list(model: &Model, list: &Node) -> Result<TokenStream> {
    let ty = |table: &Node, key| Ok(Type::parse(&table.need(key)?.word()?)?.constant());
    let save = |save: &Node| {
        let (registers, ty) = (reg_list(&model.registers.list(save.need("registers")?)?), ty(save, "as")?);
        Ok(quote!((#registers, #ty)))
    };
    let field = |field: &Node| {
        let from = match field.word_at("from")? {
            None => quote!(Zero),
            Some(from) if from.text == "stack" => quote!(Stack),
            Some(from) if from.text == "saves" => quote!(Saves),
            Some(from) => return Err(from.place.unknown("origin", &from.text, ["stack", "saves"])),
        };
        let per_named = field.items("per_named")?.iter().map(Node::int).collect::<Result<Vec<i64>>>()?;
        let (ty, plus) = (ty(field, "type")?, field.int_or("plus", 0i64)?);
        Ok(quote!(VaField { ty: #ty, from: VaOrigin::#from, plus: #plus, per_named: &[#(#per_named),*] }))
    };
    let saves = list.items("saves")?.iter().map(save).collect::<Result<Vec<_>>>()?;
    let fields = list.need("fields")?.list()?.iter().map(field).collect::<Result<Vec<_>>>()?;
    let below_arguments = list.flag("below_arguments")?;
    Ok(quote!(VaList { saves: &[#(#saves),*], below_arguments: #below_arguments, fields: &[#(#fields),*] }))
}

pub fn frame(model: &Model) -> Result<TokenStream> {
    let frame = model.description.need("frame")?;
    let registers = &model.registers;
    let named = ["stack_pointer", "frame_pointer", "base_pointer", "scratch"].iter().map(|&key| {
        let (field, reg) = (format_ident!("{key}"), reg(registers.unit(&frame.need(key)?.word()?)?));
        Ok(quote!(#field: #reg,))
    });
    let named = named.collect::<Result<TokenStream>>()?;
    let link = frame.word_at("return_address")?.map(|name| registers.unit(&name)).transpose()?;
    let dwarf = match link {
        Some(unit) => registers.units[unit].dwarf,
        None => frame.need("dwarf_return_address")?.int()?,
    };
    let (link, alignment) = (link.map_or(quote!(Reg::NONE), reg), power_of_two(frame.need("alignment")?)?);
    let (call_pushes, record_offset) = (frame.int_or("call_pushes", 0u32)?, frame.int_or("record_offset", 0i32)?);
    let guard_offset = frame.get("guard_offset").map(Node::int::<i32>).transpose()?;
    let guard_offset = super::optional(guard_offset.map(|offset| quote!(#offset)));
    Ok(quote! {
        #named
        guard_offset: #guard_offset,
        return_address: #link,
        call_pushes: #call_pushes,
        alignment: #alignment,
        record_offset: #record_offset,
        dwarf_return_address: #dwarf,
    })
}
