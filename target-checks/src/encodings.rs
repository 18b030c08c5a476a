//! Each opcode, with edge and random operands, encodes to the bytes and relocations that the assembler gives its text.

use crate::{Bench, Findings, numbers};
use backend_core::ir::Type;
use backend_core::machine::{Kind, Operand};
use backend_core::target::{Encoding, Form, Opcode, OpcodeInfo, OperandInfo, Piece, Reg, Spelling};
use fastrand::Rng;
use object::{Object, ObjectSection, ObjectSymbol, RelocationFlags};
use std::collections::HashMap;
use tdgen::expression::{Language, Pure, Val};
use tdgen::model;

const SAMPLES: usize = 32;
const TRIES: usize = 2000;

/// Its offset in the instruction, and its kind.
type Relocation = (u32, u32);

struct Sample<'a> {
    opcode: &'a model::Opcode,
    text: String,
    bytes: Vec<u8>,
    relocations: Vec<Relocation>,
    /// It has a distance for an address, which an assembler need not take where it takes a symbol.
    is_distance: bool,
    /// A source has a number, a modifier or another bank's register, which not every opcode can take.
    is_unusual: bool,
}

pub fn check(bench: &Bench) -> Findings {
    if bench.tools.assembler.is_empty() {
        eprintln!("`[checks]` names no assembler, so there is nothing to compare encodings with");
        return Ok(Vec::new());
    }
    let (mut random, mut samples, mut mistakes) = (bench.random(), Vec::new(), Vec::new());
    for (opcode, number) in bench.model.opcodes.iter().zip(0..) {
        let info = bench.target.opcode(Opcode::of_target(number));
        let Form::Encoded(encoding) = info.form else { continue };
        let (before, lists) = (samples.len(), (0..TRIES).filter_map(|_| operands(bench, opcode, info, &mut random)));
        let sample =
            |operands: &[_]| Sample::new(opcode, info, &encoding, operands, bench.target.object.explicit_addends);
        for (index, mut operands) in Vec::from_iter(lists.take(SAMPLES)).into_iter().enumerate() {
            let is_unusual = index % 4 != 0 && vary_source(bench, opcode, info, &mut operands, &mut random).is_some();
            samples.push(Sample { is_unusual, ..sample(&operands) });
        }
        if samples.len() == before {
            mistakes.push(opcode.place.mistake(format_args!("found no operands that `{}` can take", info.name)));
        }
    }
    // The assembler writes nothing while it refuses any line, so those are reported and left out.
    while let Err(complaints) = assemble(bench, &samples) {
        let mut refused: Vec<_> = refusals(&complaints, bench.target.object.assembly_header.len()).collect();
        refused.retain(|&(index, _)| index < samples.len());
        refused.dedup_by_key(|refusal| refusal.0);
        if refused.is_empty() {
            return Err(complaints);
        }
        let is_refused = |index| refused.iter().any(|refusal| refusal.0 == index);
        let taken = samples.iter().enumerate().filter(|(index, own)| own.is_distance && !is_refused(*index));
        let takes_distances = Vec::from_iter(taken.map(|(_, own)| own.opcode.place));
        for (index, why) in refused.into_iter().rev() {
            let Sample { opcode, text, is_distance, is_unusual, .. } = samples.remove(index);
            if is_unusual || is_distance && !takes_distances.contains(&opcode.place) {
                continue;
            }
            mistakes.push(
                opcode
                    .place
                    .mistake(format_args!("the assembler refuses `{}`", opcode.full_name()))
                    .help(format_args!("`{text}`:{why}")),
            );
        }
    }
    let found = assembled(&bench.tools.read("samples.o")?, samples.len())
        .map_err(|error| format!("the assembler's object: {error}"))?;
    for (Sample { opcode, text, bytes, relocations, is_distance, .. }, theirs) in samples.into_iter().zip(found) {
        let is_left_to_the_linker = is_distance && !theirs.1.is_empty();
        if (&bytes, &relocations) != (&theirs.0, &theirs.1) && !is_left_to_the_linker {
            let mistake =
                opcode.place.mistake(format_args!("`{}` is not encoded as the assembler does it", opcode.full_name()));
            let (ours, theirs) = (show(&bytes, &relocations), show(&theirs.0, &theirs.1));
            mistakes.push(mistake.help(format_args!("`{text}`\n  described: {ours}\n  assembled: {theirs}")));
        }
    }
    Ok(mistakes)
}

/// Highest bit first, as `bits` lists them.
fn show(bytes: &[u8], relocations: &[Relocation]) -> String {
    let bits = bytes.iter().rev().map(|byte| format!("{byte:08b}"));
    bits.chain(relocations.iter().map(|(offset, kind)| format!("relocation {kind} at {offset}")))
        .collect::<Vec<_>>()
        .join(" ")
}

/// A sample has a line to itself.
fn assemble(bench: &Bench, samples: &[Sample]) -> Result<(), String> {
    let header = bench.target.object.assembly_header.iter().map(|line| format!("{line}\n"));
    let lines = samples.iter().enumerate().map(|(index, sample)| format!("sample{index}: {}\n", sample.text));
    bench.tools.write("samples.s", String::from_iter(header.chain(lines)))?;
    bench.tools.run(&bench.tools.assembler, &["samples.s", "-o", "samples.o"])
}

/// The samples that the assembler's `complaints` are about, and what it says of each.
fn refusals(complaints: &str, header_lines: usize) -> impl Iterator<Item = (usize, &str)> {
    complaints.lines().filter_map(move |line| {
        let (number, rest) = line.strip_prefix("samples.s:")?.split_once(':')?;
        let why = rest.split_once("rror:")?.1;
        Some((number.parse::<usize>().ok()?.checked_sub(header_lines + 1)?, why))
    })
}

/// A sample's bytes and relocations.
type Assembled = (Vec<u8>, Vec<Relocation>);

fn assembled(object: &[u8], count: usize) -> Result<Vec<Assembled>, Box<dyn std::error::Error>> {
    let file = object::File::parse(object)?;
    let text = file.section_by_name(".text").ok_or("it has no code")?;
    let labels: HashMap<_, _> =
        file.symbols().map(|symbol| (symbol.name().unwrap_or_default(), symbol.address())).collect();
    let start = |index: usize| labels.get(&*format!("sample{index}")).copied().unwrap_or(text.size()) as usize;
    let (starts, code) = (Vec::from_iter((0..=count).map(start)), text.data()?);
    let mut found: Vec<_> = starts.windows(2).map(|pair| (code[pair[0]..pair[1]].to_vec(), Vec::new())).collect();
    for (offset, relocation) in text.relocations() {
        let RelocationFlags::Elf { r_type } = relocation.flags() else { return Err("it is not ELF".into()) };
        let index = starts.partition_point(|&start| start as u64 <= offset) - 1;
        found[index].1.push((offset as u32 - starts[index] as u32, r_type.0));
    }
    Ok(found)
}

/// Makes one source something other than a plain register of its class.
fn vary_source(
    bench: &Bench,
    opcode: &model::Opcode,
    info: &OpcodeInfo,
    operands: &mut [Operand],
    random: &mut Rng,
) -> Option<()> {
    let sources = info.operands.iter().enumerate().filter_map(|(index, own)| match own {
        OperandInfo::Source(source) => Some((index, source)),
        _ => None,
    });
    let (index, source) = random.choice(Vec::from_iter(sources))?;
    let ty = opcode.operands[index].ty(&opcode.environment)?;
    operands[index] = match random.u8(..4) {
        0 if ty.kind == "f" && !source.wraps.is_empty() => {
            operands[index].modified(random.u8(1..1 << source.wraps.len()))
        }
        1 => {
            let width = bench.target.class(source.class).width;
            let class = bench.target.classes.iter().find(|class| class.width == width)?;
            Operand::physical(*random.choice(class.order)?)
        }
        _ => {
            let like = [Type::int(ty.bits()), Type::float(ty.lane_bits)][usize::from(ty.kind == "f")];
            let number = numbers::scalar(random, like, &[]) as i64;
            (source.is_inline(number) || source.is_literal(number)).then(|| Operand::number(number))?
        }
    };
    Some(())
}

/// Registers differ unless they are tied, as processors often forbid the other ways to share one.
fn operands(bench: &Bench, opcode: &model::Opcode, info: &OpcodeInfo, random: &mut Rng) -> Option<Vec<Operand>> {
    let mut operands: Vec<Operand> = Vec::new();
    let mut known = Pure::new(&bench.model.definitions, &opcode.environment);
    let fitting = |random: &mut Rng, fits: fn(i64) -> bool| {
        let mut any = || {
            let ty = [Type::I8, Type::I16, Type::I32, Type::I64, Type::F32, Type::F64][random.usize(..6)];
            ty.sign_extend(numbers::scalar(random, ty, &[]) as i64)
        };
        (0..TRIES).map(|_| any()).find(|&number| fits(number)).map(Operand::number)
    };
    for (own, info) in opcode.operands.iter().zip(info.operands) {
        let operand = match (own.register(), info) {
            (Some(register), _) => {
                let order = &bench.model.registers.classes[register.class].order;
                let classes = &bench.model.registers.classes;
                let overlaps = |unit: usize, (own, other): (&model::Operand, &Operand)| {
                    let width = own.register().map_or(0, |own| usize::from(classes[own.class].width));
                    let end = unit + usize::from(classes[register.class].width);
                    unit < other.reg.index() + width && other.reg.index() < end
                };
                let is_free = |&unit: &usize| !opcode.operands.iter().zip(&operands).any(|pair| overlaps(unit, pair));
                let free = order.iter().copied().filter(is_free);
                let tied = opcode.tie(&register.role).map(|def| operands[def].reg.index());
                let zero = register.zero.filter(|_| random.u8(..8) == 0);
                // A short form may need one register twice, or the stack pointer.
                let in_bank = |reg: &Reg| {
                    reg.is_some()
                        && usize::from(bench.target.unit(*reg).bank.0) == bench.model.registers.bank_of(register.class)
                };
                let special =
                    operands.iter().map(|other| other.reg).chain([bench.target.frame.stack_pointer]).filter(in_bank);
                let special =
                    random.choice(Vec::from_iter(special)).filter(|_| opcode.shortens.is_some() && random.bool());
                let unit = tied.or(register.fixed).or(zero).or(special.map(Reg::index));
                Operand::physical(Reg(unit.or_else(|| random.choice(Vec::from_iter(free)))? as u16))
            }
            (_, OperandInfo::Number(ty)) => fitting(random, ty.fits)?,
            (_, OperandInfo::Address(fixup)) => {
                match fixup
                    .reaches
                    .filter(|_| opcode.shortens.is_some() || fixup.relocation == 0 || random.u8(..4) != 0)
                {
                    Some(reaches) => fitting(random, reaches)?,
                    None => Operand::new(Kind::Symbol, 0, 0),
                }
            }
            _ => return None,
        };
        known.0.bind(&own.name, Val::Const(operand.value));
        operands.push(operand);
    }
    let is_allowed =
        opcode.requires.as_ref().is_none_or(|requires| matches!(known.condition(requires), Ok(Val::Truth(true))));
    let is_chosen = opcode.shortens.as_ref().is_none_or(|(long, _)| {
        let as_edge = |(own, info): (&Operand, &OperandInfo)| {
            if matches!(info, OperandInfo::Address(_)) { Operand::edge(0) } else { *own }
        };
        let seen = Vec::from_iter(operands.iter().zip(info.operands).map(as_edge));
        let chosen =
            bench.target.opcode(Opcode::of_target(*long as u16)).shorten.map(|shorten| shorten(&seen, u64::MAX));
        let fits =
            |(own, info): (&Operand, &OperandInfo)| !matches!(info, OperandInfo::Number(ty) if !(ty.fits)(own.value));
        operands.iter().zip(bench.target.opcode(Opcode::of_target(*long as u16)).operands).all(fits)
            && chosen
                .and_then(|chosen| bench.target.opcodes.get(chosen.index()))
                .is_some_and(|chosen| chosen.name == info.name)
    });
    (is_allowed && is_chosen).then_some(operands)
}

impl<'a> Sample<'a> {
    fn new(
        opcode: &'a model::Opcode,
        info: &OpcodeInfo,
        encoding: &Encoding,
        operands: &[Operand],
        explicit_addends: bool,
    ) -> Self {
        let (text, bytes, relocations) = Default::default();
        let mut sample = Sample { opcode, text, bytes, relocations, is_distance: false, is_unusual: false };
        let held =
            |own: &Operand| if own.kind == Kind::Symbol && !explicit_addends { Operand::number(0) } else { *own };
        let field = (encoding.encode)(encoding.bits, &Vec::from_iter(operands.iter().map(held)), &mut sample.bytes);
        for (operand, info) in operands.iter().zip(info.operands) {
            sample.is_distance |= matches!((operand.kind, info), (Kind::Number, OperandInfo::Address(_)));
            if let (Kind::Symbol, OperandInfo::Address(fixup)) = (operand.kind, info) {
                sample.relocations.extend(
                    [(field.into(), fixup.relocation)]
                        .into_iter()
                        .chain(fixup.partner.map(|own| (own.offset, own.relocation))),
                );
                sample.text.extend((!fixup.directive.is_empty()).then(|| format!("{} elsewhere; ", fixup.directive)));
            }
        }
        sample.text.extend(encoding.syntax.iter().map(|piece| match *piece {
            Piece::Text(text) => text.replace('\n', "; "),
            Piece::Chosen(choose, texts) => texts[choose(operands).min(texts.len() - 1)].to_owned(),
            Piece::Operand(index) => spell(&operands[usize::from(index)], &info.operands[usize::from(index)]),
        }));
        sample
    }
}

fn spell(operand: &Operand, info: &OperandInfo) -> String {
    match info {
        OperandInfo::Register { names, .. } | OperandInfo::Base { names, .. } => names[operand.reg.index()].to_owned(),
        OperandInfo::Source(source) => source.spell(operand),
        OperandInfo::Number(ty) => match (ty.spelling, (ty.shown)(operand.value)) {
            (Spelling::Decimal, shown) => shown.to_string(),
            (Spelling::Hex, shown) => format!("{shown:#x}"),
            (Spelling::Names(names), shown) => names[shown as usize].to_owned(),
        },
        OperandInfo::Address(fixup) if operand.kind == Kind::Symbol => {
            format!("{}elsewhere{}", fixup.prefix, fixup.suffix)
        }
        OperandInfo::Address(fixup) => format!("{}.{:+}{}", fixup.prefix, operand.value, fixup.suffix),
        OperandInfo::Any => String::new(),
    }
}
