//! An opcode's fixed bits, the code that adds its operands to them, and its assembly text.

use crate::expression::{Language, Pure, Val};
use crate::mistake::Result;
use crate::model::{Field, Model, Opcode, OperandKind};
use crate::source::{Data, Word};
use proc_macro2::{Literal, TokenStream};
use quote::quote;

pub struct Encoder {
    pub bits: u64,
    /// The body of a function of `bits`, `operands` and `out`.
    pub code: TokenStream,
}

/// The numbers of an opcode whose operands are in `operands`: a register stands for its encoding.
pub fn operand_scope<'a>(model: &'a Model, opcode: &Opcode) -> Pure<'a> {
    let mut scope = Pure::new(&model.definitions, &opcode.environment);
    for (index, operand) in opcode.operands.iter().enumerate() {
        let value = match operand.kind {
            OperandKind::Register(_) => quote!(i64::from(ENCODINGS[operands[#index].reg.index()])),
            _ => quote!(operands[#index].value),
        };
        scope.0.bind(&operand.name, Val::Number(value));
    }
    scope
}

pub fn encoder(model: &Model, opcode: &Opcode, fields: &[Field]) -> Result<Encoder> {
    let mut scope = operand_scope(model, opcode);
    let total: u32 = fields.iter().map(|field| field.width).sum();
    let (mut bits, mut position, mut parts) = (0, total, Vec::new());
    for field in fields {
        position -= field.width;
        let mask = u64::MAX >> (64 - field.width);
        match field_value(model, opcode, field, &mut scope)? {
            Val::Const(value) if field.is_whole && value as u64 > mask => {
                let (name, width) = (field.value.as_name()?, field.width);
                let place = opcode.environment.values.get(name).map_or(field.value.place, |setting| setting.place);
                return Err(place.mistake(format_args!("field `{name}` has {width} bits, which cannot hold {value}")));
            }
            Val::Const(value) => bits |= (value as u64 >> field.first & mask) << position,
            value => {
                let (value, first, mask) = (value.rust(), field.first, Literal::u64_unsuffixed(mask));
                parts.push(quote!((((#value) as u64 >> #first & #mask) << #position)));
            }
        }
    }
    let (bytes, count) = (total as usize / 8, opcode.operands.len());
    let code = quote! {
        let operands = &operands[..#count];
        out.extend_from_slice(&(bits #(| #parts)*).to_le_bytes()[..#bytes]);
    };
    Ok(Encoder { bits, code })
}

fn field_value(model: &Model, opcode: &Opcode, field: &Field, scope: &mut Pure) -> Result<Val> {
    let value = scope.number(&field.value)?;
    let Some((index, operand)) = field.value.as_name().ok().and_then(|name| opcode.operand(name)) else {
        return Ok(value);
    };
    let too_narrow = |needed: u32, what: String| {
        if !field.is_whole || needed <= field.width {
            return Ok(());
        }
        let (name, width) = (&operand.name, field.width);
        let mistake = operand.place.mistake(format_args!("field `{name}` has {width} bits, but {what} needs {needed}"));
        Err(mistake.help("widen the field, or narrow the operand"))
    };
    match &operand.kind {
        OperandKind::Register(register) => {
            let units = model.registers.classes[register.class].order.iter();
            let largest = units.map(|&unit| model.registers.units[unit].encoding).max().unwrap_or(0);
            too_narrow(u16::BITS - largest.leading_zeros(), "its class".into()).map(|()| value)
        }
        OperandKind::Number(ty) => {
            too_narrow(ty.field_bits(model).unwrap_or(0), format!("operand type `{}`", ty.name))?;
            ty.encoded(model, &value)
        }
        OperandKind::Address(fixup) => {
            let distance = &model.fixups[fixup].distance;
            let encoded = distance.as_ref().map_or(Ok(value.clone()), |ty| ty.encoded(model, &value))?.rust();
            Ok(Val::Number(quote!((if operands[#index].kind == Kind::Number { #encoded } else { 0 }))))
        }
        OperandKind::Any => Err(operand.place.mistake("only a pseudo-instruction may have an operand of `any` kind")),
    }
}

/// The pieces of `syntax`, in which `{name}` is an operand or a setting, and `{{` and `}}` are braces.
pub fn syntax(opcode: &Opcode, syntax: &Word) -> Result<Vec<TokenStream>> {
    let (mut pieces, mut text, mut rest) = (Vec::new(), String::new(), syntax.text.as_str());
    while let Some(letter) = rest.chars().next() {
        if letter != '{' || rest.starts_with("{{") {
            text.push(letter);
            rest = &rest[if rest.starts_with("{{") || rest.starts_with("}}") { 2 } else { letter.len_utf8() }..];
            continue;
        }
        let unclosed = || syntax.part(rest).place.mistake("this `{` is not closed").help("write a brace as `{{`");
        let (name, after) = rest[1..].split_once('}').ok_or_else(unclosed)?;
        match (opcode.operand(name), opcode.environment.values.get(name).map(|setting| &setting.data)) {
            (Some((index, _)), _) => {
                let (before, index) = (std::mem::take(&mut text), index as u8);
                pieces.extend((!before.is_empty()).then(|| quote!(Piece::Text(#before))));
                pieces.push(quote!(Piece::Operand(#index)));
            }
            (_, Some(Data::Text(setting))) => text.push_str(setting),
            (_, Some(Data::Int(setting))) => text.push_str(&setting.to_string()),
            _ => {
                let known = opcode.operands.iter().map(|operand| &operand.name).chain(opcode.environment.values.keys());
                return Err(syntax.part(name).place.unknown("operand or setting", name, known));
            }
        }
        rest = after;
    }
    pieces.extend((!text.is_empty()).then(|| quote!(Piece::Text(#text))));
    Ok(pieces)
}
