//! The tables of types and of attributes.

use super::stream::{Fields, Stream, numbered, too_short, unknown};
use crate::attributes::{Attribute, AttributeList, AttributeSet};
use crate::globals::ModuleBuilder;
use crate::types::{Kind, Ty, Types, typed_pointers};
use backend_core::Result;
use backend_core::ir::{AttributesId, Type};
use rustc_hash::FxHashMap;

pub fn read_types(mut stream: Stream, types: &mut Types) -> Result<Vec<Ty>> {
    let (mut table, mut members) = (Vec::new(), Vec::new());
    stream.for_each(|code, mut fields| {
        let mut compound = |kind, fields: Fields| {
            members.clear();
            for &member in fields.0 {
                members.push(*numbered(&table, member, "type")?);
            }
            types.compound(kind, &members)
        };
        let ty = match code {
            // The number of types, and the name of the next struct.
            1 | 19 => return Ok(()),
            2 => Ty::VOID,
            3 => Ty::of(Type::F32),
            4 => Ty::of(Type::F64),
            5 => Ty::LABEL,
            6 => types.compound(Kind::Opaque, &[])?,
            7 => types.integer(fields.next()?)?,
            8 => return Err(typed_pointers()),
            10 => Ty::of(Type::F16),
            11 => compound(Kind::Array { length: fields.next()? }, fields.split(1)?)?,
            12 => {
                let [lanes, lane] = fields.take()?;
                types.vector(*numbered(&table, lane, "type")?, lanes, fields.or_zero(0) != 0)?
            }
            13 => Ty::of(Type::F80),
            14 => Ty::of(Type::F128),
            15 => types.refused("the type `ppc_fp128`")?,
            16 => Ty::METADATA,
            17 => types.refused("the type `x86_mmx`")?,
            18 | 20 => compound(Kind::Struct { is_packed: fields.next()? != 0 }, fields)?,
            21 if fields.0.len() < 2 => return Err(too_short()),
            21 => compound(Kind::Function { is_variadic: fields.next()? != 0 }, fields)?,
            22 => types.refused("the type `token`")?,
            23 => Ty::of(Type::BF16),
            24 => types.refused("the type `x86_amx`")?,
            25 => types.pointer(fields.next()?)?,
            26 => types.refused("a `target` type")?,
            _ => return Err(unknown("kind of type", code.into())),
        };
        table.push(ty);
        Ok(())
    })?;
    Ok(table)
}

const OF_FUNCTION: u32 = u32::MAX;

pub struct Group {
    /// 0 for the result, then the parameters.
    subject: u32,
    set: AttributeSet,
    attributes: AttributesId,
}

pub fn read_groups(mut stream: Stream, table: &[Ty], builder: &mut ModuleBuilder) -> Result<FxHashMap<u64, Group>> {
    let mut groups = FxHashMap::default();
    stream.for_each(|_, mut fields| {
        let [id, subject] = fields.take()?;
        let (mut set, mut strings) = (AttributeSet::default(), Vec::new());
        while let Some(form) = fields.optional() {
            if let 3 | 4 = form {
                strings
                    .push((terminated(&mut fields)?, if form == 4 { terminated(&mut fields)? } else { String::new() }));
                continue;
            }
            let (attribute, mut number, mut ty) = (Attribute::numbered(fields.next()?), 0, Ty::VOID);
            match form {
                0 | 5 => {}
                1 => number = fields.next()?,
                6 => ty = *numbered(table, fields.next()?, "type")?,
                7 => skip_range(fields.next()?, &mut fields)?,
                8 => {
                    let [count, bits] = fields.take()?;
                    (0..count).try_for_each(|_| skip_range(bits, &mut fields))?;
                }
                _ => return Err(unknown("form of attribute", form)),
            }
            attribute.map_or(Ok(()), |attribute| set.add(attribute, number, ty, &builder.globals.types))?;
        }
        let subject = subject as u32;
        let attributes = match subject {
            OF_FUNCTION => builder.module.attributes.add(set.of_function(strings)),
            _ => AttributesId::NONE,
        };
        groups.insert(id, Group { subject, set, attributes });
        Ok(())
    })?;
    Ok(groups)
}

/// Returns the function attributes of each list.
pub fn read_lists(
    mut stream: Stream,
    groups: &FxHashMap<u64, Group>,
    lists: &mut Vec<AttributeList>,
) -> Result<Vec<AttributesId>> {
    let mut of_functions = vec![AttributesId::NONE];
    stream.for_each(|_, fields| {
        let (mut list, mut attributes) = (AttributeList::default(), AttributesId::NONE);
        for id in fields.0 {
            let group = groups.get(id).ok_or_else(|| unknown("attribute group", *id))?;
            match group.subject {
                OF_FUNCTION => {
                    list.set_function(&group.set);
                    attributes = group.attributes;
                }
                0 => list.set_result(&group.set),
                position => list.set_param(position - 1, &group.set),
            }
        }
        lists.push(list);
        of_functions.push(attributes);
        Ok(())
    })?;
    Ok(of_functions)
}

fn terminated(fields: &mut Fields) -> Result<String> {
    let length = fields.0.iter().position(|&field| field == 0).ok_or_else(too_short)?;
    let text = fields.split(length as u64)?.text();
    fields.next()?;
    Ok(text)
}

/// Steps over the bounds of a range of integers.
pub fn skip_range(bits: u64, fields: &mut Fields) -> Result<()> {
    let words = if bits > 64 { fields.next().map(|counts| (counts >> 32) + (counts & 0xffff_ffff))? } else { 2 };
    fields.split(words).map(drop)
}
