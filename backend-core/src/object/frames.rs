//! `.eh_frame`: an entry for each function, and before it a common entry for its personality.

use super::image::Image;
use super::sections::{Section, Sections};
use super::{Field, Writer};
use crate::Result;
use crate::emit::{self, DATA_FACTOR, INDIRECT_POINTER, Name, RELATIVE_POINTER, Rule};
use crate::ir::SymbolId;
use std::collections::BTreeMap;

pub fn write(sections: &mut Sections, image: &mut Image) -> Result<()> {
    if !image.functions.iter().any(|(_, compiled)| compiled.unwinds) {
        return Ok(());
    }
    let section = sections.add(Section::named(b".eh_frame"));
    image.enter(section, &sections.all[section]);
    image.align(image.target.pointer_bits / 8)?;
    let mut common_entries = BTreeMap::new();
    for index in 0..image.functions.len() {
        let (code, compiled) = image.functions[index];
        if !compiled.unwinds {
            continue;
        }
        let common = *common_entries.entry(compiled.personality).or_insert_with(|| common(image, compiled.personality));
        entry(image, |image| {
            image.bytes(&((image.here().offset - common) as u32).to_le_bytes());
            image.field(Field::distance(Name::Within(compiled.symbol, 0)));
            image.bytes(&(compiled.bytes.len() as u32).to_le_bytes());
            if compiled.personality.is_some() {
                image.bytes(&[4]);
                image.field(Field::distance(Name::Exceptions(compiled.symbol)));
            } else {
                image.bytes(&[0]);
            }
            image.bytes(&code.unwind[compiled.unwind]);
        });
    }
    Ok(())
}

fn common(image: &mut Image, personality: SymbolId) -> u64 {
    let (target, frame) = (image.target, &image.target.frame);
    entry(image, |image| {
        let out = &mut image.current().bytes;
        out.extend([0, 0, 0, 0, 1]);
        out.extend(if personality.is_some() { &b"zPLR\0"[..] } else { b"zR\0" });
        emit::write_unsigned(out, target.object.instruction_alignment.into());
        emit::write_signed(out, DATA_FACTOR);
        out.push(frame.dwarf_return_address as u8);
        if personality.is_some() {
            image.bytes(&[7, INDIRECT_POINTER]);
            image.field(Field::distance(Name::Pointer(personality)));
            image.bytes(&[RELATIVE_POINTER, RELATIVE_POINTER]);
        } else {
            image.bytes(&[1, RELATIVE_POINTER]);
        }
        let out = &mut image.current().bytes;
        let (base, offset) = (target.unit(frame.stack_pointer).dwarf.into(), frame.call_pushes.into());
        emit::encode_rule(out, 0, Rule::Frame { base, offset });
        if offset > 0 {
            emit::encode_rule(out, 0, Rule::Saved { register: frame.dwarf_return_address.into(), offset: -offset });
        }
    })
}

/// Puts a length before what `write` adds, pads it, and returns where it starts.
fn entry(image: &mut Image, write: impl FnOnce(&mut Image)) -> u64 {
    let start = image.here().offset as usize;
    image.bytes(&[0; 4]);
    write(image);
    // A linker that pads between two objects' entries would end the table there.
    let word = image.target.pointer_bits as usize / 8;
    let out = &mut image.current().bytes;
    out.resize(out.len().next_multiple_of(word), 0);
    let length = (out.len() - start - 4) as u32;
    out[start..start + 4].copy_from_slice(&length.to_le_bytes());
    start as u64
}
