//! Writes the tables from which a simulator decodes and runs the opcodes that have layouts.

use crate::expression::{Call, Definition, Environment, Expr, Language, Scope, Val, signature};
use crate::mistake::{Mistakes, Result};
use crate::model::{Body, Layout, Model, Opcode, Operand, OperandKind, Role, sized_scope};
use crate::source::Data;
use indexmap::{IndexMap, IndexSet};
use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote};

/// What all processors share.
#[derive(Default)]
pub struct Writer {
    /// The number of parameters of each, and whether it gives a condition.
    callable: IndexMap<String, (usize, bool)>,
    state: Vec<String>,
    acts: IndexSet<Ident>,
    shared: IndexMap<String, TokenStream>,
    processors: Vec<TokenStream>,
    common: TokenStream,
}

/// Numbers, with the simulator's state and functions.
struct Meaning<'a>(Scope<'a>, &'a Writer);

impl<'a> Language<'a> for Meaning<'a> {
    fn scope(&mut self) -> &mut Scope<'a> {
        &mut self.0
    }

    fn own_name(&mut self, name: &str) -> Option<Val> {
        let field = format_ident!("{}", self.1.state.iter().find(|own| *own == name)?);
        Some(Val::Number(quote!(at.#field)))
    }

    fn own_call(&mut self, call: &Call) -> Result<Option<Val>> {
        let Some(&(count, is_condition)) = self.1.callable.get(&call.name) else { return Ok(None) };
        let args = call.takes(count)?.iter().map(|arg| Ok(self.number(arg)?.rust())).collect::<Result<Vec<_>>>()?;
        let name = format_ident!("{}", call.name);
        let code = quote!(at.#name(#(#args),*));
        Ok(Some(if is_condition { Val::Bool(code) } else { Val::Number(code) }))
    }

    fn own_callables(&self) -> Vec<String> {
        self.1.callable.keys().cloned().collect()
    }
}

impl Writer {
    pub fn new(model: &Model, mistakes: &Mistakes) -> Result<Writer> {
        let (table, mut writer) = (model.description.need("simulator")?, Writer::default());
        writer.state = table.words_at("state")?.into_iter().map(|word| word.text).collect();
        for primitive in table.words_at("primitives")? {
            let (name, parameters) = signature(&primitive)?;
            writer.callable.insert(name, (parameters.len(), false));
        }
        let mut functions = Vec::new();
        for (name, definition) in Definition::read_all(&table.section("functions")?, mistakes) {
            let mut meaning = Meaning(Scope::new(&model.definitions, &Environment::default()), &writer);
            let parameters = Vec::from_iter(definition.parameters.iter().map(|name| format_ident!("{name}_")));
            for (name, ident) in definition.parameters.iter().zip(&parameters) {
                meaning.0.bind(name, Val::Number(quote!(#ident)));
            }
            let (body, ident) = (meaning.scalar(&definition.body)?, format_ident!("{name}"));
            let (result, code) = (if body.is_bool() { quote!(bool) } else { quote!(i64) }, body.rust());
            functions.push(quote!(pub fn #ident(&self, #(#parameters: i64),*) -> #result { let at = self; #code }));
            writer.callable.insert(name, (parameters.len(), body.is_bool()));
        }
        let bit = |(name, bit): (&String, u32)| {
            let (name, bit) = (format_ident!("{}", name.to_uppercase()), Literal::u64_unsuffixed(1 << bit));
            quote!(pub const #name: Bits = #bit;)
        };
        let (traits, features) = (model.traits.iter().zip(0..).map(bit), model.features.iter().zip(0..).map(bit));
        let settings = table.section("settings")?.into_iter().map(|entry| format_ident!("{}", entry.key.text));
        let arithmetic = model.definitions.rust(mistakes);
        writer.common = quote! {
            pub mod traits { type Bits = u32; #(#traits)* }
            pub mod features { type Bits = u64; #(#features)* }
            pub struct Settings { #(pub #settings: i64),* }
            impl Inputs { #(#functions)* }
            #arithmetic
        };
        Ok(writer)
    }

    pub fn add_processor(&mut self, name: &str, model: &Model, mistakes: &Mistakes) -> Result<()> {
        let opcodes = model.opcodes.iter().filter_map(|opcode| mistakes.note(self.opcode(model, opcode)).flatten());
        let (opcodes, timing) = (Vec::from_iter(opcodes), crate::tables::timing::lists(model)?);
        let (elf_flags, features) = (model.description.need("object")?.int_or("elf_flags", 0u32)?, model.available);
        let constants = model.definitions.constants.iter().map(|(name, value)| quote!((#name, #value)));
        let units = model.registers.units.iter().map(|(name, unit)| (name, unit.encoding));
        let reserved =
            units.filter(|(name, _)| name.contains('_') || name.ends_with('0') || !name.ends_with(char::is_numeric));
        let reserved = reserved.map(|(name, code)| quote!((#name, #code)));
        self.processors.push(quote!(Processor {
            name: #name, elf_flags: #elf_flags, features: #features, constants: &[#(#constants),*],
            registers: &[#(#reserved),*], opcodes: &[#(#opcodes),*], #timing
        }));
        Ok(())
    }

    pub fn finish(self) -> TokenStream {
        let Writer { acts, shared, processors, common, .. } = self;
        let (acts, shared) = (acts.iter(), shared.values());
        quote! {
            #[derive(Clone, Copy, Debug, PartialEq, Eq)]
            pub enum Act { #(#acts),* }
            pub static PROCESSORS: &[Processor] = &[#(#processors),*];
            #common
            #(#shared)*
        }
    }

    /// The name of the constant with this type and value.
    fn share(&mut self, constant: TokenStream) -> Ident {
        let entry = self.shared.entry(constant.to_string());
        let name = format_ident!("SHARED_{}", entry.index());
        entry.or_insert_with(|| quote!(static #name: #constant;));
        name
    }

    fn opcode(&mut self, model: &Model, opcode: &Opcode) -> Result<Option<TokenStream>> {
        let Body::Laid { layouts, .. } = &opcode.body else { return Ok(None) };
        if layouts.is_empty() {
            return Ok(None);
        }
        let act = match opcode.behaviour.get("acts") {
            Some(act) => act.as_name()?.split('_').map(capitalized).collect(),
            None => "Compute".to_owned(),
        };
        let act = format_ident!("{act}");
        self.acts.insert(act.clone());
        let operands =
            opcode.operands.iter().map(|operand| describe(model, opcode, operand)).collect::<Result<Vec<_>>>()?;
        let operands = self.share(quote!(&[Operand] = &[#(#operands),*]));
        let (computes, flag) = (self.function(model, opcode, "computes")?, self.function(model, opcode, "flag")?);
        let (settings, traits, writes_status) = (self.settings(model, opcode)?, opcode.traits, opcode.writes != 0);
        let reads_status = opcode.reads != 0;
        let meaning = self.share(quote!(Meaning = Meaning {
            act: Act::#act, traits: #traits, reads_status: #reads_status, writes_status: #writes_status,
            operands: #operands, computes: #computes, flag: #flag, settings: &#settings,
        }));
        let (name, layouts) = (&opcode.name, Vec::from_iter(layouts.iter().map(|layout| self.layout(layout))));
        Ok(Some(quote!(Opcode(#name, &#meaning, &[#(#layouts),*]))))
    }

    fn layout(&mut self, layout: &Layout) -> TokenStream {
        let Layout { name, bytes, mask, bits, slices, implied, .. } = layout;
        let slices = slices.iter().filter(|slice| slice.name.text != "_").map(|slice| {
            let (name, first, width, position, inverted) =
                (&slice.name.text, slice.first, slice.width, slice.position, slice.is_inverted);
            quote!(Slice { name: #name, first: #first, width: #width, position: #position, is_inverted: #inverted })
        });
        let slices = self.share(quote!(&[Slice] = &[#(#slices),*]));
        let implied = implied.iter().map(|(name, bits)| quote!((#name, #bits)));
        let layout =
            self.share(quote!(Layout = Layout { name: #name, bytes: #bytes, mask: #mask, slices: #slices, implied: &[#(#implied),*] }));
        quote!((&#layout, #bits))
    }

    fn meaning<'a>(&'a self, model: &'a Model, opcode: &Opcode) -> Meaning<'a> {
        let mut meaning = Meaning(sized_scope(model, opcode, &[]).0, self);
        for (index, operand) in opcode.operands.iter().enumerate() {
            meaning.0.bind(&operand.name, Val::Number(quote!(at.operands[#index])));
        }
        meaning.0.bind("result", Val::Number(quote!(at.result)));
        meaning
    }

    fn function(&mut self, model: &Model, opcode: &Opcode, key: &str) -> Result<Ident> {
        let is_used = key != "flag" || opcode.writes != 0 || opcode.operands.get(1).is_some_and(Operand::is_def);
        let value = match opcode.behaviour.get(key).filter(|_| is_used) {
            Some(text) => self.meaning(model, opcode).scalar(&Expr::parse(text)?)?.rust(),
            None => quote!(0),
        };
        Ok(self.share(quote!(fn(&Inputs) -> i64 = |at| (#value) as i64)))
    }

    fn settings(&mut self, model: &Model, opcode: &Opcode) -> Result<Ident> {
        let mut fields = Vec::new();
        for entry in model.description.need("simulator")?.section("settings")? {
            let setting = opcode.environment.values.get(&entry.key.text).unwrap_or(&entry.value);
            let value = match &setting.data {
                Data::Text(_) => self.meaning(model, opcode).scalar(&Expr::parse(&setting.word()?)?)?,
                Data::Bool(truth) => Val::Truth(*truth),
                _ => Val::Const(setting.int()?),
            };
            let (name, value) = (format_ident!("{}", entry.key.text), value.rust());
            fields.push(quote!(#name: #value as i64));
        }
        Ok(self.share(quote!(Settings = Settings { #(#fields),* })))
    }
}

fn capitalized(word: &str) -> String {
    let (first, rest) = word.split_at(word.len().min(1));
    first.to_uppercase() + rest
}

fn describe(model: &Model, opcode: &Opcode, operand: &Operand) -> Result<TokenStream> {
    let name = &operand.name;
    let OperandKind::Register(register) = &operand.kind else {
        let is_signed = !matches!(&operand.kind, OperandKind::Number(ty) if ty.range.is_some_and(|(min, _)| min >= 0));
        return Ok(quote!(Operand { name: #name, is_signed: #is_signed, ..Operand::NUMBER }));
    };
    let ty = opcode.environment.ty(&register.ty)?;
    let role = match (&register.role, opcode.tie(&register.role), register.fixed) {
        (_, Some(def), _) => quote!(Role::Tied(#def)),
        (_, _, Some(unit)) if register.source.is_none() => {
            let code = model.registers.units[unit].encoding;
            quote!(Role::Fixed(#code))
        }
        (Role::Base, ..) => quote!(Role::Base),
        _ if operand.is_def() => quote!(Role::Def),
        _ => quote!(Role::Use),
    };
    let (width, bits, lane_bits) = (u16::from(model.registers.classes[register.class].width), ty.bits(), ty.lane_bits);
    let is_float = ty.kind != "i";
    Ok(quote!(Operand {
        name: #name, role: #role, width: #width, bits: #bits, lane_bits: #lane_bits, is_float: #is_float, is_signed: false,
    }))
}
