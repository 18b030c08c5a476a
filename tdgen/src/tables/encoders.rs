//! An opcode's fixed bits, the code that adds its operands to them, and its assembly text.

use crate::expression::{Language, Pure, Val};
use crate::mistake::Result;
use crate::model::{Field, Model, Opcode, OperandKind, Part};
use crate::source::{Data, Word};
use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote};

/// As many as `backend-core` makes room for.
const MOST_BYTES: usize = 56;

pub struct Encoder {
    pub bits: u64,
    /// The body of a function of `bits`, `operands` and `out`, which gives the offset of the part with an address.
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

/// `share` names a function with the given signature and body: the same parts recur in many encodings.
pub fn encoder(
    model: &Model,
    opcode: &Opcode,
    parts: &[Part],
    share: &mut dyn FnMut(TokenStream) -> TokenStream,
) -> Result<Encoder> {
    let mut scope = operand_scope(model, opcode);
    let mut call = |ty: TokenStream, body: TokenStream| {
        let function = share(quote!((operands: &[Operand]) -> #ty { #body }));
        quote!(#function(operands))
    };
    let mut condition = |when| Ok(call(quote!(bool), scope.condition(when)?.rust()));
    let conditions = parts.iter().map(|part| part.when.as_ref().map(&mut condition).transpose());
    let conditions = conditions.collect::<Result<Vec<_>>>()?;
    let is_address = |field: &Field| {
        let operand = field.value.as_name().ok().and_then(|name| opcode.operand(name));
        operand.is_some_and(|(_, operand)| matches!(operand.kind, OperandKind::Address(_)))
    };
    let mut code = TokenStream::new();
    let sizes = Vec::from_iter(parts.iter().zip(&conditions).enumerate().map(|(index, (part, when))| {
        let (bytes, name) = (Literal::usize_unsuffixed(part.bytes()), format_ident!("size{index}"));
        code.extend(when.as_ref().map(|when| quote!(let #name: u8 = if #when { #bytes } else { 0 };)));
        if when.is_some() { quote!(#name) } else { quote!(#bytes) }
    }));
    let length = quote!(i64::from(0u8 #(+ #sizes)*));
    // The fixed bits of as many parts as fit are in `bits`, so that opcodes which differ only in them share the code.
    let (mut bits, mut used, mut words) = (0, 0, Vec::new());
    for part in parts {
        let (fixed, mut variable) = word(model, opcode, part, &length, &mut scope)?;
        // An address may depend on the length of the whole.
        if parts.len() > 1 && !variable.is_empty() && !part.fields.iter().any(is_address) {
            variable = vec![call(quote!(u64), quote!(#(#variable)|*))];
        }
        let (bytes, shift) = (part.bytes(), 8 * used);
        let is_passed = (fixed != 0 || variable.is_empty() || parts.len() == 1) && used + bytes <= 8;
        let own = if is_passed { quote!(bits >> #shift) } else { quote!(#fixed) };
        if is_passed {
            (bits, used) = (bits | fixed << shift, used + bytes);
        }
        words.push(quote!((#own #(| #variable)*)));
    }
    code.extend(match (&words[..], &sizes[..]) {
        ([word], [size]) => quote!(out.extend_from_slice(&#word.to_le_bytes()[..#size as usize]);),
        _ if parts.iter().map(Part::bytes).sum::<usize>() > MOST_BYTES => {
            return Err(opcode.place.mistake(format_args!("its parts have more than {MOST_BYTES} bytes in all")));
        }
        _ => quote! {
            let (start, room, end) = (out.len(), room_for_parts(out), 0);
            #(put_part(room, end, #words); let end = end + #sizes;)*
            out.truncate(start + usize::from(end));
        },
    });
    // Of several parts with the address, only one is there.
    let holding = parts.iter().enumerate().filter(|(_, part)| part.fields.iter().any(is_address));
    let offset = holding.fold(quote!(0), |otherwise, (index, _)| {
        let (before, own) = (&sizes[..index], &sizes[index]);
        quote!(if #own != 0 { 0 #(+ #before)* } else { #otherwise })
    });
    let count = opcode.operands.len();
    Ok(Encoder { bits, code: quote!(let operands = &operands[..#count]; #code #offset) })
}

/// The fixed bits of a part, and the code for each of its other fields.
fn word(
    model: &Model,
    opcode: &Opcode,
    part: &Part,
    length: &TokenStream,
    scope: &mut Pure,
) -> Result<(u64, Vec<TokenStream>)> {
    let (mut bits, mut position, mut variable) = (0, 8 * part.bytes() as u32, Vec::new());
    for field in &part.fields {
        position -= field.width;
        let mask = u64::MAX >> (64 - field.width);
        match field_value(model, opcode, field, length, scope)? {
            Val::Const(value) if field.is_whole && value as u64 > mask => {
                let (name, width) = (field.value.as_name().unwrap_or("(..)"), field.width);
                let place = opcode.environment.values.get(name).map_or(field.value.place, |setting| setting.place);
                return Err(place.mistake(format_args!("field `{name}` has {width} bits, which cannot hold {value}")));
            }
            Val::Const(value) => bits |= (value as u64 >> field.first & mask) << position,
            value => {
                let (value, first, mask) = (value.rust(), field.first, Literal::u64_unsuffixed(mask));
                variable.push(quote!((((#value) as u64 >> #first & #mask) << #position)));
            }
        }
    }
    Ok((bits, variable))
}

fn field_value(model: &Model, opcode: &Opcode, field: &Field, length: &TokenStream, scope: &mut Pure) -> Result<Val> {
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
            let (distance, start) = (&model.fixups[fixup].distance, value.rust());
            let value = if model.fixups[fixup].from_end { Val::Number(quote!((#start - #length))) } else { value };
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
