//! Reads a loadable code object: its image, and each kernel's descriptor and metadata.

use crate::tables::{PROCESSORS, Processor};
use anyhow::{Context, Result, bail, ensure};
use object::elf;
use object::read::elf::{ElfFile64, FileHeader, ProgramHeader};
use object::{LittleEndian, Object, ObjectSymbol, ObjectSymbolTable, RelocationFlags, RelocationTarget};
use rmpv::Value;
use std::ops::Range;

const ABSOLUTE_64: u32 = 3;
const RELATIVE_64: u32 = 13;
const METADATA_NOTE: u32 = 32;
const DESCRIPTOR_BYTES: usize = 64;

pub struct CodeObject {
    pub(crate) processor: &'static Processor,
    pub(crate) image: Vec<u8>,
    pub(crate) executable: Range<u64>,
    pub(crate) writable: Range<u64>,
    /// The places that hold an offset in the image, to which its address is added.
    pub(crate) addresses: Vec<usize>,
    pub kernels: Vec<Kernel>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Argument {
    pub offset: usize,
    pub size: usize,
    /// Its `.value_kind`.
    pub kind: String,
    /// All that the metadata says of it, in the order of the keys.
    pub keys: Vec<(String, String)>,
}

pub struct Kernel {
    pub name: String,
    pub arguments: Vec<Argument>,
    metadata: Value,
    descriptor: [u8; DESCRIPTOR_BYTES],
    /// Where the descriptor is in the image.
    pub(crate) offset: u64,
}

impl Kernel {
    /// A number of its metadata, such as `.vgpr_count`; 0 if it has none.
    pub fn figure(&self, key: &str) -> u64 {
        self.metadata[key].as_u64().or(self.metadata[key].as_bool().map(u64::from)).unwrap_or(0)
    }

    /// The bits from `first` of the descriptor's word at `byte`.
    pub(crate) fn field(&self, byte: usize, first: u32, width: u32) -> u32 {
        let word = u32::from_le_bytes(self.descriptor[byte..][..4].try_into().expect("they are four bytes"));
        word >> first & u32::MAX >> (32 - width)
    }

    pub(crate) fn entry(&self) -> u64 {
        self.offset.wrapping_add(u64::from(self.field(16, 0, 32)) | u64::from(self.field(20, 0, 32)) << 32)
    }

    fn read(metadata: &Value, file: &ElfFile64<LittleEndian>, image: &[u8]) -> Result<Kernel> {
        let text = |key: &str| metadata[key].as_str().with_context(|| format!("a kernel has no `{key}`"));
        let (name, symbol) = (text(".name")?.to_owned(), text(".symbol")?);
        let found = file.dynamic_symbols().find(|own| own.name() == Ok(symbol));
        let offset = found.with_context(|| format!("there is no dynamic symbol `{symbol}`"))?.address();
        let descriptor = image.get(offset as usize..).and_then(<[u8]>::first_chunk).filter(|_| offset % 64 == 0);
        let descriptor = *descriptor.context("a descriptor is out of place")?;
        let arguments = metadata[".args"].as_array().into_iter().flatten().map(Argument::read).collect::<Option<_>>();
        let arguments = arguments.context("an argument lacks its offset, size or kind")?;
        let kernel = Kernel { name, arguments, metadata: metadata.clone(), descriptor, offset };
        ensure!(kernel.entry().is_multiple_of(256), "a kernel's code is not aligned to 256 bytes");
        for (key, byte) in [(".group_segment_fixed_size", 0), (".private_segment_fixed_size", 4)] {
            ensure!(kernel.figure(key) == kernel.field(byte, 0, 32).into(), "the descriptor and `{key}` disagree");
        }
        Ok(kernel)
    }
}

impl Argument {
    fn read(metadata: &Value) -> Option<Argument> {
        let mut keys =
            Vec::from_iter(metadata.as_map()?.iter().map(|(key, value)| (key.to_string(), value.to_string())));
        keys.sort();
        let (offset, size) = (metadata[".offset"].as_u64()? as usize, metadata[".size"].as_u64()? as usize);
        Some(Argument { offset, size, kind: metadata[".value_kind"].as_str()?.to_owned(), keys })
    }
}

impl CodeObject {
    pub fn read(bytes: &[u8]) -> Result<CodeObject> {
        let file = ElfFile64::<LittleEndian>::parse(bytes)?;
        let header = file.elf_header();
        ensure!(header.e_machine(LittleEndian) == elf::EM_AMDGPU, "it is not for AMDGPU");
        ensure!(file.kind() == object::ObjectKind::Dynamic, "it is not a loadable code object");
        let machine = bytes[48];
        let processor =
            PROCESSORS.iter().find(|own| own.elf_flags as u8 == machine).context("its processor is unknown")?;
        let (image, executable, writable, addresses, kernels) = Default::default();
        let mut object = CodeObject { processor, image, executable, writable, addresses, kernels };
        // A linker keeps the note of each object.
        let mut notes = Vec::new();
        for segment in file.elf_program_headers() {
            if segment.p_type(LittleEndian) == elf::PT_LOAD {
                object.load(segment, bytes)?;
            }
            for note in segment.notes(LittleEndian, bytes)?.into_iter().flatten() {
                let note = note?;
                if note.name() == b"AMDGPU" && note.n_type(LittleEndian).0 == METADATA_NOTE {
                    notes.push(rmpv::decode::read_value(&mut note.desc())?);
                }
            }
        }
        object.relocate(&file)?;
        ensure!(!notes.is_empty(), "it has no metadata");
        let kernels = notes.iter().filter_map(|note| note["amdhsa.kernels"].as_array()).flatten();
        object.kernels = kernels.map(|own| Kernel::read(own, &file, &object.image)).collect::<Result<_>>()?;
        Ok(object)
    }

    pub fn processor(&self) -> &'static str {
        self.processor.name
    }

    pub fn kernel(&self, name: &str) -> Result<&Kernel> {
        self.kernels.iter().find(|kernel| kernel.name == name).with_context(|| format!("there is no kernel `{name}`"))
    }

    fn load(&mut self, segment: &elf::ProgramHeader64<LittleEndian>, file: &[u8]) -> Result<()> {
        let (start, flags) = (segment.p_vaddr(LittleEndian), segment.p_flags(LittleEndian));
        let end = start.checked_add(segment.p_memsz(LittleEndian)).filter(|&end| end < 1 << 31);
        let end = end.context("a segment is too large")?;
        let data = segment.data(LittleEndian, file).ok().filter(|data| data.len() as u64 <= end - start);
        let data = data.context("a segment is beyond the file")?;
        self.image.resize(self.image.len().max(end as usize), 0);
        self.image[start as usize..][..data.len()].copy_from_slice(data);
        for (flag, range) in [(elf::PF_X, &mut self.executable), (elf::PF_W, &mut self.writable)] {
            if flags.0 & flag.0 != 0 {
                *range = if range.is_empty() { start } else { range.start }..end;
            }
        }
        Ok(())
    }

    fn relocate(&mut self, file: &ElfFile64<LittleEndian>) -> Result<()> {
        for (place, relocation) in file.dynamic_relocations().into_iter().flatten() {
            let RelocationFlags::Elf { r_type } = relocation.flags() else { unreachable!("the file is ELF") };
            let target = match (r_type.0, relocation.target(), file.dynamic_symbol_table()) {
                (RELATIVE_64, ..) => 0,
                (ABSOLUTE_64, RelocationTarget::Symbol(index), Some(symbols)) => {
                    let symbol = symbols.symbol_by_index(index)?;
                    ensure!(!symbol.is_undefined(), "it needs a symbol that it does not define: {}", symbol.name()?);
                    symbol.address()
                }
                (kind, ..) => bail!("it has a relocation that a loader does not take: {kind}"),
            };
            let field = self.image.get_mut(place as usize..).and_then(<[u8]>::first_chunk_mut);
            *field.context("a relocation is out of place")? =
                target.wrapping_add_signed(relocation.addend()).to_le_bytes();
            self.addresses.push(place as usize);
        }
        Ok(())
    }
}
