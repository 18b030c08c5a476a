//! The table of opcodes.

use super::encoders::{Encoder, encoder, operand_scope, syntax};
use super::layouts::{self, Source};
use super::optional;
use super::registers::view_constant;
use crate::expression::{Expr, Language, Val, binary};
use crate::ir::{Effect, Operation};
use crate::mistake::{Mistakes, Result};
use crate::model::{Body, Family, Model, NumberType, Opcode, Operand, OperandKind, Role, Sequence, choose_variant};
use crate::rules::{Expander, Pattern, Shape, class_id, sequence};
use crate::source::{Entry, Node};
use indexmap::{IndexMap, IndexSet};
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

/// The words of `effects`, and the flags that each stands for.
const EFFECTS: &[(&str, &[&str])] = &[
    ("loads", &["LOADS"]),
    ("stores", &["STORES"]),
    ("other", &["LOADS", "STORES", "HAS_EFFECT"]),
    ("calls", &["CALLS", "LOADS", "STORES"]),
    ("ends", &["ENDS"]),
    ("branches", &["ENDS", "BRANCHES"]),
    ("returns", &["ENDS", "RETURNS"]),
];

pub fn opcode_constant(opcode: &Opcode) -> Ident {
    format_ident!("OP_{}", opcode.full_name().replace('.', "__"))
}

struct Writer<'a> {
    model: &'a Model<'a>,
    mistakes: &'a Mistakes,
    /// The first alternative of each opcode's `does`.
    meanings: Vec<Option<Pattern>>,
    numbers: IndexMap<String, NumberType>,
    /// Functions that several opcodes share, by their text.
    shared: IndexMap<String, TokenStream>,
    sequences: TokenStream,
    /// Those of each written layout of each opcode.
    fixed_bits: Vec<u64>,
}

pub fn tables(model: &Model, mistakes: &Mistakes) -> TokenStream {
    let meanings = model.opcodes.iter().map(|opcode| meaning(model, opcode)).collect();
    let (numbers, shared) = Default::default();
    let mut writer = Writer { model, mistakes, meanings, numbers, shared, sequences: quote!(), fixed_bits: Vec::new() };
    let rows: Vec<_> = (0..model.opcodes.len()).filter_map(|number| mistakes.note(writer.row(number))).collect();
    let constants = model.opcodes.iter().map(opcode_constant).zip(0u16..);
    let constants = constants.map(|(name, number)| quote!(const #name: Opcode = Opcode::of_target(#number);));
    let numbers = writer.numbers.values().filter_map(|ty| mistakes.note(number_type(model, ty)));
    let fixups = model.fixups.keys().filter_map(|name| mistakes.note(fixup(model, name)));
    let (count, shared, sequences) = (rows.len(), writer.shared.values(), &writer.sequences);
    let fixed_bits = &writer.fixed_bits;
    quote! {
        #(#constants)*
        static FIXED_BITS: &[u64] = &[#(#fixed_bits),*];
        static OPCODES: [OpcodeInfo; GENERIC_OPCODES.len() + #count] = all_opcodes(&[#(#rows),*]);
        #(#numbers)*
        #(#fixups)*
        #(#shared)*
        #sequences
    }
}

fn meaning(model: &Model, opcode: &Opcode) -> Option<Pattern> {
    let expander =
        Expander { patterns: &opcode.patterns, operations: &model.operations, environment: &opcode.environment };
    Some(expander.alternatives(opcode.does.as_ref()?).ok()?.swap_remove(0).pattern)
}

fn operations_of(pattern: &Pattern, found: &mut Vec<&'static Operation>) {
    if let Shape::Op(op, _) = pattern.shape {
        found.push(op);
    }
    if let Shape::Op(_, args) | Shape::Target(_, args) = &pattern.shape {
        args.iter().for_each(|arg| operations_of(arg, found));
    }
}

impl Writer<'_> {
    fn row(&mut self, number: usize) -> Result<TokenStream> {
        let opcode = &self.model.opcodes[number];
        let (name, reads, writes) = (opcode.full_name(), opcode.reads, opcode.writes);
        let flags = self.flags(number)?.into_iter().map(|flag| format_ident!("{flag}"));
        let operands = opcode.operands.iter().map(|operand| self.operand(opcode, operand));
        let (operands, traits) = (operands.collect::<Result<Vec<_>>>()?, opcode.traits);
        let form = match &opcode.body {
            Body::Pseudo(ways) if ways.is_empty() => quote!(Form::Generic),
            Body::Pseudo(ways) => {
                let function = self.sequence("expand", opcode, ways);
                quote!(Form::Pseudo(#function))
            }
            Body::Laid { layouts, .. } if layouts.iter().all(|layout| layout.is_only_read) => quote!(Form::Generic),
            Body::Laid { layouts, syntax } => {
                let written = Vec::from_iter(layouts.iter().filter(|layout| !layout.is_only_read));
                let (code, bits) = (layouts::encoder(self.model, opcode, &written)?, self.fixed_bits.len() as u64);
                self.fixed_bits.extend(written.iter().map(|layout| layouts::fixed_bits(opcode, layout)));
                let encode =
                    self.share("encode", quote!((bits: u64, operands: &[Operand], out: &mut Vec<u8>) -> u8 { #code }));
                let pieces = layouts::syntax(self.model, opcode, syntax, &mut |code| self.share("choose", code))?;
                let syntax = self.share_syntax(&pieces);
                quote!(Form::Encoded(Encoding { encode: #encode, bits: #bits, syntax: #syntax }))
            }
            Body::Encoded { parts, syntax: text } => {
                let Encoder { code, bits } = encoder(self.model, opcode, parts, &mut |code| self.share("part", code))?;
                let syntax = self.share_syntax(&syntax(opcode, text)?);
                let encode =
                    self.share("encode", quote!((bits: u64, operands: &[Operand], out: &mut Vec<u8>) -> u8 { #code }));
                quote!(Form::Encoded(Encoding { encode: #encode, bits: #bits, syntax: #syntax }))
            }
        };
        let inverse = opcode.inverse.as_ref().map(|way| self.sequence("invert", opcode, std::slice::from_ref(way)));
        let (inverse, clears_above) = (optional(inverse), optional(self.clears_above(opcode)?));
        let alternative = self.alternative(number).map_or(quote!(Opcode::NONE), |other| quote!(#other));
        let (extends_above, shorten) = (optional(self.extends_above(opcode)?), optional(self.shorten(number)?));
        let (merges, steps) = (optional(self.merges(opcode)?), self.steps(number));
        let folds = self.folds(number)?;
        let when = opcode.shortens.as_ref().and_then(|(_, when)| when.as_ref());
        let accepts =
            opcode.requires.as_ref().or(when).map(|requires| operand_scope(self.model, opcode).condition(requires));
        let accepts = accepts.transpose()?.map(|holds| holds.rust());
        let accepts =
            optional(accepts.map(|holds| self.share("accepts", quote!((operands: &[Operand]) -> bool { #holds }))));
        let takes_sp = opcode.operands.iter().map(|operand| operand.register().is_some_and(|own| own.takes_sp));
        let stack_pointer_operands = takes_sp.rev().fold(0u16, |mask, takes| mask << 1 | u16::from(takes));
        let shape = quote!(OpcodeInfo {
            flags: OpcodeFlags::empty() #(.union(OpcodeFlags::#flags))*,
            traits: #traits,
            reads: #reads,
            writes: #writes,
            operands: &[#(#operands),*],
            inverse: #inverse,
            alternative: #alternative,
            folds: &[#(#folds),*],
            clears_above: #clears_above,
            extends_above: #extends_above,
            shorten: #shorten,
            merges: #merges,
            steps: #steps,
            accepts: #accepts,
            stack_pointer_operands: #stack_pointer_operands,
            ..OpcodeInfo::BLANK
        });
        let shape = self.share_constant("SHAPE", quote!(OpcodeInfo = #shape));
        Ok(quote!(OpcodeInfo { name: #name, form: #form, ..#shape }))
    }

    /// Many opcodes are spelt alike but for the first piece, which has the mnemonic.
    fn share_syntax(&mut self, pieces: &[TokenStream]) -> TokenStream {
        let ([first, rest @ ..], count) = (pieces, pieces.len()) else { return quote!(&[]) };
        let rest = self.share_constant("SYNTAX", quote!([Piece; #count] = [Piece::Text(""), #(#rest),*]));
        quote!(&#first.opening(#rest))
    }

    /// The name of the constant with this type and value. A table that names its rows' parts compiles much faster.
    fn share_constant(&mut self, stem: &str, constant: TokenStream) -> Ident {
        let entry = self.shared.entry(constant.to_string());
        let name = format_ident!("{stem}_{}", entry.index());
        entry.or_insert_with(|| quote!(const #name: #constant;));
        name
    }

    /// The name of the function with this signature and body.
    fn share(&mut self, stem: &str, function: TokenStream) -> TokenStream {
        let entry = self.shared.entry(format!("{stem}{function}"));
        let name = format_ident!("{stem}_{}", entry.index());
        entry.or_insert_with(|| quote!(fn #name #function));
        quote!(#name)
    }

    fn sequence(&mut self, purpose: &str, opcode: &Opcode, ways: &[Expr]) -> TokenStream {
        let sequence = Sequence {
            name: format!("{purpose}__{}", opcode.name),
            parameters: opcode.operands.iter().map(|operand| operand.name.clone()).collect(),
            environment: opcode.environment.clone(),
            ways: ways.to_vec(),
        };
        self.sequences.extend(sequence::function(self.model, &sequence, self.mistakes));
        let name = sequence.function();
        quote!(#name)
    }

    fn operand(&mut self, opcode: &Opcode, operand: &Operand) -> Result<TokenStream> {
        Ok(match &operand.kind {
            OperandKind::Register(register) => {
                let (class, names) = (class_id(register.class), view_constant(self.model, register.view));
                if let Some(mut source) = Source::of(self.model, opcode, operand) {
                    let name = source.constant.clone();
                    if !self.shared.contains_key(&name.to_string()) {
                        let fields = source.fields()?;
                        let ty = quote!(SourceType { class: #class, names: #names, #fields });
                        self.shared.insert(name.to_string(), quote!(static #name: SourceType = #ty;));
                    }
                    return Ok(quote!(OperandInfo::Source(&#name)));
                }
                let kind = if register.role == Role::Base { quote!(Base) } else { quote!(Register) };
                quote!(OperandInfo::#kind { class: #class, names: #names })
            }
            OperandKind::Number(ty) => {
                let name = self.numbers.entry(ty.name.clone()).or_insert_with(|| (**ty).clone()).ident();
                quote!(OperandInfo::Number(&#name))
            }
            OperandKind::Address(fixup) => {
                let name = format_ident!("FIXUP_{fixup}");
                quote!(OperandInfo::Address(&#name))
            }
            OperandKind::Any => quote!(OperandInfo::Any),
        })
    }

    /// What `effects` says, and what follows from `does` and the operands.
    fn flags(&self, number: usize) -> Result<IndexSet<&'static str>> {
        let opcode = &self.model.opcodes[number];
        if let Some((long, _)) = opcode.shortens {
            return self.flags(long);
        }
        let mut flags = IndexSet::new();
        match opcode.family {
            Family::Member(distance) => flags = self.flags(number - distance)?,
            Family::Head { loads: Some(_) } => _ = flags.insert("LOADS"),
            _ => {}
        }
        for word in &opcode.effects {
            let unknown = || word.place.unknown("effect", &word.text, EFFECTS.iter().map(|(name, _)| name));
            flags.extend(EFFECTS.iter().find(|(name, _)| *name == word.text).ok_or_else(unknown)?.1);
        }
        let mut operations = Vec::new();
        self.meanings[number].iter().for_each(|meaning| operations_of(meaning, &mut operations));
        for op in &operations {
            flags.extend(match (op.name.as_str(), op.effect) {
                ("store", _) => &["STORES"][..],
                ("br", _) => &["ENDS", "BRANCHES"],
                (_, Effect::Reads) => &["LOADS"],
                (_, Effect::Writes) => &["LOADS", "STORES", "HAS_EFFECT"],
                (_, Effect::Ends) => &["ENDS"],
                _ if op.traps => &["TRAPS"],
                _ => &[],
            });
        }
        if flags.contains("BRANCHES") && opcode.inverse.is_none() {
            return Err(opcode.place.mistake("a conditional branch needs an `inverse`"));
        }
        let uses = opcode.inputs().iter().filter(|operand| operand.register().is_some()).count();
        let defs = &opcode.operands[..opcode.operands.len() - opcode.inputs().len()];
        if matches!(opcode.family, Family::Head { .. }) {
            return Ok(flags);
        }
        let is_plain_def = matches!(defs, [def] if def.register().is_some_and(|def| def.fixed.is_none()));
        if flags.is_empty() && is_plain_def && uses == 0 && opcode.reads | opcode.writes == 0 {
            flags.insert("REMATERIALIZES");
        }
        if matches!(operations[..], [op] if op.commutes) && uses == 2 && opcode.inputs().len() == 2 {
            flags.insert("COMMUTES");
        }
        flags.extend(self.upper_bit_flags(number));
        Ok(flags)
    }

    fn clears_above(&mut self, opcode: &Opcode) -> Result<Option<TokenStream>> {
        let is_encoded = !matches!(opcode.body, Body::Pseudo(_));
        let first = opcode.operands.first().filter(|operand| operand.is_result() && is_encoded);
        let by_view = first.and_then(|first| self.model.registers.views[first.register()?.view].clears_above);
        let stated =
            opcode.clears_above.as_ref().map(|bits| operand_scope(self.model, opcode).number(bits)).transpose()?;
        let least =
            stated.into_iter().chain(by_view.map(Val::Const)).reduce(|a, b| binary("min", &a, &b).expect("built in"));
        Ok(least
            .map(|bits| bits.rust())
            .map(|bits| self.share("clears", quote!((operands: &[Operand]) -> i64 { #bits }))))
    }

    fn extends_above(&mut self, opcode: &Opcode) -> Result<Option<TokenStream>> {
        let Some(bits) = &opcode.extends_above else { return Ok(None) };
        let bits = operand_scope(self.model, opcode).number(bits)?.rust();
        Ok(Some(self.share("extends", quote!((operands: &[Operand]) -> i64 { #bits }))))
    }

    /// The flags that say what the upper bits of its result owe to those of its inputs.
    fn upper_bit_flags(&self, number: usize) -> Vec<&'static str> {
        let opcode = &self.model.opcodes[number];
        let Some(Pattern { shape: Shape::Op(op, args), .. }) = &self.meanings[number] else { return Vec::new() };
        let values = &args[usize::from(op.name == "select")..];
        let is_input = |arg: &Pattern| {
            let mut inputs = opcode.inputs().iter().take(values.len());
            matches!(arg.shape, Shape::Any) && inputs.any(|input| arg.names.contains(&input.name))
        };
        let view =
            opcode.operands.first().and_then(Operand::register).map(|first| &self.model.registers.views[first.view]);
        let is_whole = view.is_some_and(|view| view.clears_above.is_none());
        let mut flags = match op.name.as_str() {
            _ if !values.iter().all(is_input) => return Vec::new(),
            "zext" if opcode.clears_above.is_some() => return vec!["ZERO_EXTENDS"],
            "sext" if opcode.extends_above.is_some() => return vec!["SIGN_EXTENDS"],
            _ if opcode.extends_above.is_some() => return Vec::new(),
            "udiv" => return vec!["KEEPS_CLEAR"],
            "and" => vec!["KEEPS_CLEAR", "ONLY_CLEARS"],
            "or" | "xor" | "select" => vec!["KEEPS_CLEAR"],
            _ => return Vec::new(),
        };
        flags.extend(is_whole.then_some("KEEPS_SIGN"));
        flags
    }

    /// The function that picks the first of its short forms that the operands allow.
    fn shorten(&mut self, number: usize) -> Result<Option<TokenStream>> {
        let (model, mut tries) = (self.model, TokenStream::new());
        for short in &model.opcodes {
            let Some((_, when)) = short.shortens.as_ref().filter(|(long, _)| *long == number) else { continue };
            let (mut scope, needs) = (operand_scope(model, short), short.needs);
            let mut applies = when.as_ref().map_or(Ok(Val::Truth(true)), |when| scope.condition(when))?;
            for (index, (own, long)) in short.operands.iter().zip(&model.opcodes[number].operands).enumerate() {
                applies = applies.and(match (&own.kind, &long.kind) {
                    (OperandKind::Number(own), OperandKind::Number(long)) if own.name != long.name => {
                        own.fits(model, &Val::Number(quote!(operands[#index].value)))?
                    }
                    (OperandKind::Address(own), OperandKind::Address(long)) if own != long => {
                        Val::Bool(quote!(operands[#index].kind == Kind::Edge))
                    }
                    _ => Val::Truth(true),
                });
            }
            let (applies, constant) = (applies.rust(), opcode_constant(short));
            tries.extend(quote!(if features & #needs == #needs && #applies { return #constant; }));
        }
        let count = model.opcodes[number].operands.len();
        let body = quote!(let operands = &operands[..#count]; #tries Opcode::NONE);
        Ok((!tries.is_empty())
            .then(|| self.share("shorten", quote!((operands: &[Operand], features: u64) -> Opcode { #body }))))
    }

    /// Only an access with a `base` merges, and only into the forms that have a variant for its type.
    fn merges(&self, opcode: &Opcode) -> Result<Option<TokenStream>> {
        let is_base = |operand: &Operand| operand.register().is_some_and(|register| register.role == Role::Base);
        let (Some(table), [value, base, _]) = (&opcode.merges, &opcode.operands[..]) else { return Ok(None) };
        let Some(ty) = value.ty(&opcode.environment).filter(|_| is_base(base)) else { return Ok(None) };
        let forms = ["pair", "step_before", "step_after"].iter().map(|&key| {
            let field = format_ident!("{key}");
            let Some(name) = table.word_at(key)? else {
                return Ok(quote!(#field: Opcode::NONE,));
            };
            let unknown = || name.place.unknown("opcode", &name.text, self.model.opcode_names());
            let variants = self.model.opcodes_named(&name.text).ok_or_else(unknown)?;
            let Ok(number) = choose_variant(variants, (&name.text, &[], name.place), &opcode.environment) else {
                return Ok(quote!(#field: Opcode::NONE,));
            };
            if self.model.opcodes[number].operands.len() != 4 {
                return Err(name.place.mistake("what an access merges into has four operands, the last its offset"));
            }
            let constant = opcode_constant(&self.model.opcodes[number]);
            Ok(quote!(#field: #constant,))
        });
        let (forms, bytes) = (forms.collect::<Result<TokenStream>>()?, ty.bits().div_ceil(8));
        Ok(Some(quote!(&Merges { bytes: #bytes, #forms })))
    }

    /// The first mode is the one that a slot can stand in. A result narrower than its slot stays in a register: the
    /// instruction may clear the upper bits there, and would leave the slot's as they were.
    fn folds(&self, number: usize) -> Result<Vec<TokenStream>> {
        let (model, opcode) = (self.model, &self.model.opcodes[number]);
        let is_head = |next: &Opcode| matches!(next.family, Family::Head { loads: Some(_) });
        let own = opcode.operands.iter().position(|operand| operand.may_be_memory);
        let own = own.filter(|_| model.opcodes.get(number + 1).is_some_and(is_head));
        let mut heads = Vec::from_iter(own.map(|position| (position, number + 1)));
        for Entry { key, value } in
            opcode.folds.iter().map(Node::entries).collect::<Result<Vec<_>>>()?.into_iter().flatten()
        {
            let unknown = || key.place.unknown("operand", &key.text, opcode.operands.iter().map(|own| &own.name));
            let (position, operand) = opcode.operand(&key.text).ok_or_else(unknown)?;
            let name = opcode.spell(&value.word()?.text);
            let unknown = || value.place.unknown("opcode", &name, model.opcode_names());
            let variants = model.opcodes_named(&name).ok_or_else(unknown)?;
            let head = choose_variant(variants, (&name, &[], value.place), &opcode.environment)?;
            if !matches!(model.opcodes[head].family, Family::Head { .. }) {
                return Err(value.place.mistake(format_args!("`{name}` has no `memory` operand")));
            }
            let whole = operand.register().map(|register| model.registers.classes[register.class].saved_as);
            if !operand.is_def() || operand.ty(&opcode.environment) == whole {
                heads.push((position, head));
            }
        }
        let fold = |(position, head): (usize, usize)| {
            let (position, constant) = (position as u8, opcode_constant(&model.opcodes[head + 1]));
            quote!((#position, #constant))
        };
        Ok(heads.into_iter().map(fold).collect())
    }

    fn steps(&self, number: usize) -> i8 {
        let opcode = &self.model.opcodes[number];
        let [to, _, Operand { kind: OperandKind::Number(_), .. }] = &opcode.operands[..] else { return 0 };
        let is_address = to.ty(&opcode.environment) == Some(self.model.pointer) && opcode.writes == 0;
        match self.meanings[number].as_ref().map(|meaning| &meaning.shape).filter(|_| is_address) {
            Some(Shape::Op(op, args)) if args.iter().all(|arg| matches!(arg.shape, Shape::Any)) => {
                i8::from(op.name == "add") - i8::from(op.name == "sub")
            }
            _ => 0,
        }
    }

    /// Another access with a `base`, of the same operations on the same registers.
    fn alternative(&self, number: usize) -> Option<Ident> {
        let summary = |number: usize| {
            let opcode = &self.model.opcodes[number];
            let registers =
                opcode.operands.iter().map(|operand| operand.register().map(|own| (own.role.clone(), own.view)));
            let registers: Vec<_> = registers.collect();
            registers.iter().flatten().any(|(role, _)| *role == Role::Base).then_some(())?;
            let mut operations = Vec::new();
            operations_of(self.meanings[number].as_ref()?, &mut operations);
            Some((registers, operations.iter().map(|op| &op.name).collect::<Vec<_>>(), &opcode.environment.types))
        };
        let own = summary(number)?;
        let other = (0..self.meanings.len()).find(|&other| other != number && summary(other).as_ref() == Some(&own))?;
        Some(opcode_constant(&self.model.opcodes[other]))
    }
}

fn number_type(model: &Model, ty: &NumberType) -> Result<TokenStream> {
    let n = Val::Number(quote!(n));
    let (fits, shown) = (ty.fits(model, &n)?.rust(), ty.shown(model, &n)?.rust());
    let (constant, name, names) = (ty.ident(), &ty.name, &ty.names);
    let spelling = match (names.is_empty(), ty.is_hex) {
        (false, _) => quote!(Names(&[#(#names),*])),
        (_, true) => quote!(Hex),
        _ => quote!(Decimal),
    };
    Ok(quote! {
        static #constant: NumberType =
            NumberType { name: #name, fits: |n| #fits, shown: |n| #shown, spelling: Spelling::#spelling };
    })
}

fn fixup(model: &Model, name: &str) -> Result<TokenStream> {
    let crate::model::Fixup {
        relocation,
        distance,
        prefix,
        suffix,
        directive,
        partner,
        is_difference,
        through_table,
        addend,
        from_end,
        ..
    } = &model.fixups[name];
    let holds = optional(model.fixups[name].holds(model)?);
    let partner =
        optional(partner.map(|(relocation, offset)| quote!(Partner { relocation: #relocation, offset: #offset })));
    let reaches = distance.as_ref().map(|ty| ty.fits(model, &Val::Number(quote!(n)))).transpose()?;
    let (constant, reaches) =
        (format_ident!("FIXUP_{name}"), optional(reaches.map(|fits| fits.rust()).map(|fits| quote!(|n| #fits))));
    Ok(quote! {
        static #constant: Fixup = Fixup {
            name: #name, reaches: #reaches, relocation: #relocation, prefix: #prefix, suffix: #suffix, directive: #directive,
            partner: #partner, is_difference: #is_difference, holds: #holds, through_table: #through_table,
            addend: #addend, from_end: #from_end,
        };
    })
}
