//! The encoder and the text of an opcode that has layouts, and the kinds of its sources.

use super::encoders::operand_scope;
use crate::expression::{Expr, Language, Pure, Val};
use crate::mistake::Result;
use crate::model::{Layout, MODIFIERS, Model, Opcode, Operand, OperandKind, Role, sized_scope};
use crate::source::{Node, Word};
use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote};

/// The entry of `[sources]` that an operand has, for its type.
pub struct Source<'a> {
    table: &'a Node,
    scope: Pure<'a>,
    /// The name of its `SourceType`.
    pub constant: Ident,
}

impl<'a> Source<'a> {
    pub fn of(model: &'a Model, opcode: &Opcode, operand: &Operand) -> Option<Self> {
        let (register, name) = (operand.register()?, operand.register()?.source.as_ref()?);
        let table = model.description.get("sources")?.get(name)?;
        let (ty, mut scope) = (operand.ty(&opcode.environment)?, Pure::new(&model.definitions, &Default::default()));
        scope.0.bind("bits", Val::Const(ty.bits().into()));
        scope.0.bind("float_bits", Val::Const(if ty.kind == "f" { ty.lane_bits.into() } else { 0 }));
        scope.0.bind("n", Val::Number(quote!(n)));
        Some(Source {
            table,
            scope,
            constant: format_ident!("SOURCE_{name}_{ty}_{}", register.class, ty = ty.to_string()),
        })
    }

    /// The code that computes `key` from `n`.
    fn code(&mut self, key: &str) -> Result<TokenStream> {
        Ok(self.scope.number(&Expr::parse(&self.table.need(key)?.word()?)?)?.rust())
    }

    /// The fields of its `SourceType`, but for those that say which registers it takes.
    pub fn fields(&mut self) -> Result<TokenStream> {
        let (inline, literal, shown) = (self.code("inline")?, self.code("literal")?, self.code("show")?);
        let wraps = self.table.words_at("wraps")?.into_iter().map(|word| word.text);
        Ok(quote!(inline: |n| #inline, literal: |n| #literal, shown: |n| #shown, wraps: &[#(#wraps),*]))
    }
}

/// What the fields for `operand` are taken from.
fn code_of(model: &Model, opcode: &Opcode, index: usize, scope: &mut Pure) -> Result<TokenStream> {
    let operand = &opcode.operands[index];
    let value = scope.number(&Expr::name(&operand.name, operand.place))?;
    if let Some(source) = Source::of(model, opcode, operand) {
        let (constant, register) = (&source.constant, value.rust());
        let announces = source.table.need("literal_code")?.int::<i64>()?;
        return Ok(quote! {
            if operands[#index].is_register() { #register } else { #constant.code(&operands[#index], #announces, &mut literal) }
        });
    }
    Ok(match &operand.kind {
        OperandKind::Number(ty) => ty.encoded(model, &value)?.rust(),
        OperandKind::Address(fixup) => {
            let distance = model.fixups[fixup].distance.as_ref();
            let encoded = distance.map_or(Ok(value.clone()), |ty| ty.encoded(model, &value))?.rust();
            quote!(if operands[#index].kind == Kind::Number { #encoded } else { 0 })
        }
        _ => value.rust(),
    })
}

/// The body of an encoder, whose `bits` is where the fixed bits of its first written layout are in `FIXED_BITS`. It
/// takes the first layout that can hold the operands. An address that is relocated is the literal after the first word.
pub fn encoder(model: &Model, opcode: &Opcode, layouts: &[&Layout]) -> Result<TokenStream> {
    let (mut scope, mut code) = (operand_scope(model, opcode), TokenStream::new());
    // The names that a layout must hold, each with whether its sign may be left out.
    let mut names = Vec::new();
    for (index, operand) in opcode.operands.iter().enumerate() {
        if operand.register().is_some_and(|own| matches!(own.role, Role::Tied(_))) {
            continue;
        }
        let (variable, value) = (format_ident!("{}_", operand.name), code_of(model, opcode, index, &mut scope)?);
        code.extend(quote!(let #variable = #value;));
        names.push((operand.name.clone(), operand.register().is_none()));
        if operand.register().is_some() {
            let variable = format_ident!("{}{MODIFIERS}_", operand.name);
            code.extend(quote!(let #variable = i64::from(operands[#index].modifiers());));
            names.push((format!("{}{MODIFIERS}", operand.name), false));
        }
    }
    let mut choice = TokenStream::new();
    for (index, layout) in layouts.iter().enumerate() {
        let tests = names.iter().filter(|(name, is_number)| !is_number || layout.held(name) == 0).map(|(name, _)| {
            let (variable, free) = (format_ident!("{name}_"), !layout.held(name) as i64);
            let implied = layout.implied.get(name).map_or(0, |implied| implied & free);
            quote!((#variable & #free ^ #implied))
        });
        let slices = layout.slices.iter().filter(|slice| names.iter().any(|(name, _)| *name == slice.name.text));
        let parts = slices.map(|slice| {
            let (variable, first, position) = (format_ident!("{}_", slice.name.text), slice.first, slice.position);
            let (ones, not) = (Literal::u64_unsuffixed(slice.ones()), slice.is_inverted.then(|| quote!(!)));
            quote!(((#not #variable as u64 >> #first & #ones) << #position))
        });
        let bytes = layout.bytes as usize;
        let write = quote!({ out.extend_from_slice(&(FIXED_BITS[bits as usize + #index] #(| #parts)*).to_le_bytes()[..#bytes]) });
        choice.extend(if index + 1 == layouts.len() { write } else { quote!(if 0 #(| #tests)* == 0 #write else) });
    }
    let count = opcode.operands.len();
    Ok(quote! {
        let (operands, mut literal) = (&operands[..#count], -1i64);
        #code
        #choice
        if literal >= 0 { out.extend_from_slice(&(literal as u32).to_le_bytes()) }
        4
    })
}

/// What `layout` writes for `opcode` whatever its operands are.
pub fn fixed_bits(opcode: &Opcode, layout: &Layout) -> u64 {
    let is_absent = |name: &str| opcode.operand(name.strip_suffix(MODIFIERS).unwrap_or(name)).is_none();
    let inverted = layout.slices.iter().filter(|slice| slice.is_inverted && is_absent(&slice.name.text));
    inverted.fold(layout.bits as u64, |bits, slice| bits | slice.ones() << slice.position)
}

/// The pieces of `syntax`. Beyond `{operand}` and `{setting}` it may have `{spelling}` and `{number?first|second}`.
/// `share` names a function of the operands.
pub fn syntax(
    model: &Model,
    opcode: &Opcode,
    syntax: &Word,
    share: &mut impl FnMut(TokenStream) -> TokenStream,
) -> Result<Vec<TokenStream>> {
    let mut writer = Text { model, opcode, pieces: Vec::new(), text: String::new(), share };
    writer.write(syntax)?;
    writer.flush();
    Ok(writer.pieces)
}

struct Text<'a> {
    model: &'a Model<'a>,
    opcode: &'a Opcode,
    pieces: Vec<TokenStream>,
    text: String,
    share: &'a mut dyn FnMut(TokenStream) -> TokenStream,
}

impl Text<'_> {
    fn flush(&mut self) {
        let text = std::mem::take(&mut self.text);
        self.pieces.extend((!text.is_empty()).then(|| quote!(Piece::Text(#text))));
    }

    fn write(&mut self, syntax: &Word) -> Result<()> {
        let mut rest = syntax.text.as_str();
        while let Some((before, after)) = rest.split_once('{') {
            self.text.push_str(before);
            let (inner, after) = after.split_once('}').ok_or_else(|| syntax.place.mistake("a `{` is not closed"))?;
            match inner.split_once('?') {
                Some((number, texts)) => self.choice(&syntax.part(number), &Vec::from_iter(texts.split('|')))?,
                None => self.name(&syntax.part(inner))?,
            }
            rest = after;
        }
        self.text.push_str(rest);
        Ok(())
    }

    fn name(&mut self, name: &Word) -> Result<()> {
        if let Some((index, _)) = self.opcode.operand(&name.text) {
            let index = index as u8;
            self.flush();
            self.pieces.push(quote!(Piece::Operand(#index)));
            return Ok(());
        }
        let values = &self.opcode.environment.values;
        let known = values.get(&name.text).or_else(|| self.model.description.get("spellings")?.get(&name.text));
        let unknown = || name.place.unknown("operand, setting or spelling", &name.text, values.keys());
        self.write(&known.ok_or_else(unknown)?.word()?)
    }

    fn choice(&mut self, number: &Word, texts: &[&str]) -> Result<()> {
        let mut scope = operand_scope(self.model, self.opcode);
        let letters = ["a", "b", "c", "d"].map(|name| Word { text: name.into(), place: number.place });
        scope.0.variables.extend(sized_scope(self.model, self.opcode, &letters).0.variables);
        letters.iter().for_each(|name| scope.0.bind(&format!("{}{MODIFIERS}", name.text), Val::Const(0)));
        for (index, operand) in self.opcode.operands.iter().enumerate() {
            let modifiers = Val::Number(quote!(i64::from(operands[#index].modifiers())));
            scope.0.bind(&format!("{}{MODIFIERS}", operand.name), modifiers);
        }
        match scope.scalar(&Expr::parse(number)?)? {
            Val::Const(index) => self.text.push_str(texts[(index as usize).min(texts.len() - 1)]),
            Val::Truth(truth) => self.text.push_str(texts[usize::from(truth).min(texts.len() - 1)]),
            index => {
                let index = index.rust();
                let function = (self.share)(quote!((operands: &[Operand]) -> usize { (#index) as usize }));
                self.flush();
                self.pieces.push(quote!(Piece::Chosen(#function, &[#(#texts),*])));
            }
        }
        Ok(())
    }
}
