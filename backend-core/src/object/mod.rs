//! The output file: a module's compiled functions and its data, as an ELF object or as assembly text.
//!
//! It takes the functions in module order, and leaves bytes that depend on nothing else. One walk decides what goes
//! into which section, and a [`Writer`] for each kind of file writes that down. It costs a copy of the code and data.

mod assembly;
mod contents;
mod elf;
mod frames;
mod image;
mod link;
mod raw;
mod sections;
mod symbols;

pub use link::{FIND_THREAD_LOCAL, Linked, Linker, Surroundings};
pub use raw::{Raw, RawRelocation, RawSection, RawSymbol, write_raw};

use crate::emit::{Code, Compiled, Name};
use crate::ir::Module;
use crate::target::Target;
use crate::{Error, Options, Result};
use sections::{Section, SectionId};
use std::io;

/// A finished file, in the pieces that it was made in.
#[derive(Clone, Debug, Default)]
pub struct File {
    pieces: Vec<Vec<u8>>,
}

impl File {
    pub fn write_to(&self, out: impl io::Write) -> io::Result<()> {
        let mut out = io::BufWriter::new(out);
        self.pieces.iter().try_for_each(|piece| io::Write::write_all(&mut out, piece))?;
        io::Write::flush(&mut out)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.pieces.concat()
    }
}

impl From<Vec<u8>> for File {
    fn from(bytes: Vec<u8>) -> Self {
        File { pieces: vec![bytes] }
    }
}

/// A compiled function, and the pools that hold it.
pub type Body<'a> = (&'a Code, &'a Compiled);

/// Refuses what a module holds outside its functions that no file can be written for.
pub fn check(module: &Module, as_text: bool) -> Result<()> {
    let forbidden: &[u8] = if as_text { b"\0\n\r" } else { b"\0" };
    if !forbidden.iter().any(|byte| module.names.contains(byte)) {
        return Ok(());
    }
    let names = module.symbols.iter().flat_map(|symbol| [symbol.name, symbol.section]);
    let mut names = names.chain(module.comdats.iter().map(|comdat| comdat.name)).map(|name| &module.names[name]);
    match names.find(|name| forbidden.iter().any(|byte| name.contains(byte))) {
        Some(name) => Err(Error::unsupported(format_args!("the name `{}` into this file type", name.escape_ascii()))),
        None => Ok(()),
    }
}

pub fn write_object(target: &Target, module: &Module, options: &Options, bodies: &[Body]) -> Result<File> {
    let (sections, image) = lay_out(target, module, options, bodies)?;
    elf::write(&sections, image)
}

fn lay_out<'a>(
    target: &'a Target,
    module: &'a Module,
    options: &'a Options,
    bodies: &[Body<'a>],
) -> Result<(sections::Sections<'a>, image::Image<'a>)> {
    let mut image = image::Image::new(target, module);
    let mut sections = contents::write(target, module, options, bodies, &mut image)?;
    frames::write(&mut sections, &mut image)?;
    Ok((sections, image))
}

pub fn write_assembly(target: &Target, module: &Module, options: &Options, bodies: &[Body]) -> Result<File> {
    let mut out = Vec::new();
    let mut writer = assembly::Assembly::new(target, module, &mut out);
    contents::write(target, module, options, bodies, &mut writer)?;
    writer.finish(bodies);
    Ok(out.into())
}

/// `bytes` of data that hold `target + addend - minus`.
#[derive(Clone, Copy)]
struct Field {
    bytes: u8,
    target: Name,
    addend: i64,
    minus: Option<Name>,
}

impl Field {
    fn address(target: &Target, name: Name) -> Field {
        Field { bytes: (target.pointer_bits / 8) as u8, target: name, addend: 0, minus: None }
    }

    fn distance(name: Name) -> Field {
        Field { bytes: 4, target: name, addend: 0, minus: Some(Name::Here) }
    }
}

/// Each method adds to the section that was entered last.
trait Writer<'a> {
    fn enter(&mut self, id: SectionId, section: &Section);
    fn align(&mut self, alignment: u32) -> Result<()>;
    /// Names the `size` bytes that follow.
    fn define(&mut self, name: Name, size: u64);
    fn bytes(&mut self, bytes: &[u8]);
    fn zeros(&mut self, count: u64) -> Result<()>;
    fn field(&mut self, field: Field);
    fn function(&mut self, body: Body<'a>);
}
