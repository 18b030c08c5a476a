//! A target's manual. It is made of plain blocks, which `markdown` and `site` write out with their text kept as text.

mod markdown;
mod site;

use crate::consistency::fixed_fields;
use crate::coverage::{self, How};
use crate::mistake::{Place, Result};
use crate::model::{Body, Family, Model, Opcode, OperandKind};
use crate::rules::outline::Outline;
use crate::source::{Data, Entry, Node, Sources};
use indexmap::{IndexMap, IndexSet};

pub struct Manual {
    pub name: String,
    chapters: Vec<(&'static str, Vec<Block>)>,
}

enum Block {
    Heading(String),
    /// The generator's own words.
    Note(&'static str),
    /// Under the generator's headings, a description's words.
    Table(Vec<&'static str>, Vec<Vec<String>>),
    /// An encoding's fields from the highest down.
    Diagram(Vec<Cell>),
    /// Memory, from the highest address down: what each part holds, and what points at its foot.
    Stack(Vec<(String, String)>),
}

struct Cell {
    label: String,
    width: u32,
    is_fixed: bool,
}

struct Writer<'a> {
    sources: &'a Sources,
    model: &'a Model<'a>,
}

impl Manual {
    pub fn new(sources: &Sources, model: &Model, rules: &[Outline]) -> Result<Manual> {
        let writer = Writer { sources, model };
        let chapters = vec![
            ("Registers", writer.registers()?),
            ("Calling conventions", writer.conventions()?),
            ("Frame", writer.frame()?),
            ("How operations are compiled", operations(model, rules)),
            ("Instructions", writer.instructions()?),
            ("Names in instructions", writer.definitions()?),
        ];
        Ok(Manual { name: model.description.need("target")?.text_or("name", "")?, chapters })
    }
}

fn parts(list: &Node) -> String {
    list.list().map_or_else(|_| plain(list), |parts| Vec::from_iter(parts.iter().map(plain)).join("; "))
}

/// A value as it is written, on one line.
fn plain(node: &Node) -> String {
    match &node.data {
        Data::Int(number) => number.to_string(),
        Data::Bool(flag) => flag.to_string(),
        Data::Text(text) => one_line(text),
        Data::List(items) => Vec::from_iter(items.iter().map(plain)).join(" "),
        Data::Table(entries) => {
            Vec::from_iter(entries.iter().map(|(key, own)| format!("{key}: {}", plain(&own.value)))).join("; ")
        }
    }
}

fn one_line(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}

fn at(node: &Node, key: &str) -> String {
    node.get(key).map(plain).unwrap_or_default()
}

/// A row for each entry, with its key and then what it has at `keys`.
fn table(title: &'static str, entries: &[&Entry], keys: &[&'static str]) -> Block {
    let row = |Entry { key, value }: &Entry| {
        [key.text.clone()].into_iter().chain(keys.iter().map(|key| at(value, key))).collect()
    };
    Block::Table([&[title], keys].concat(), entries.iter().copied().map(row).collect())
}

fn distinct(items: impl Iterator<Item = String>, separator: &str) -> String {
    Vec::from_iter(IndexSet::<String>::from_iter(items)).join(separator)
}

impl Writer<'_> {
    fn written(&self, place: Place) -> String {
        one_line(self.sources.files[place.file].1.get(place.start..place.end).unwrap_or_default())
    }

    fn registers(&self) -> Result<Vec<Block>> {
        let registers = &self.model.registers;
        let rows = registers.units.iter().enumerate().map(|(number, (name, unit))| {
            let views = registers
                .views
                .values()
                .map(|view| view.names[number].clone())
                .filter(|own| !own.is_empty() && own != name);
            let classes = registers
                .classes
                .iter()
                .filter(|(_, class)| class.order.contains(&number))
                .map(|(name, _)| name.clone());
            let dwarf = if unit.dwarf == u16::MAX { String::new() } else { unit.dwarf.to_string() };
            vec![name.clone(), distinct(views, " "), unit.encoding.to_string(), dwarf, distinct(classes, " ")]
        });
        Ok(vec![
            Block::Note(
                "A class lists its registers in the order that they are preferred. A register in no class is reserved.",
            ),
            table("class", &self.model.description.section("classes")?, &["registers", "holds", "saved_as"]),
            Block::Table(vec!["register", "overlaps", "number", "DWARF", "classes"], rows.collect()),
        ])
    }

    fn conventions(&self) -> Result<Vec<Block>> {
        let mut blocks =
            vec![Block::Note("A value follows the first rule that accepts it, or else goes on the stack.")];
        for Entry { key, value } in self.model.description.section("conventions")? {
            let like =
                value.word_at("like")?.and_then(|other| self.model.description.get("conventions")?.get(&other.text));
            let (value, mut rules) = (&like.unwrap_or(value).overridden_by(value), Vec::new());
            for list in ["arguments", "results"] {
                for rule in value.items(list)? {
                    let flags = rule
                        .entries()?
                        .filter(|own| matches!(own.value.data, Data::Bool(true)))
                        .map(|own| own.key.text.clone());
                    rules.push(vec![list.to_owned(), at(rule, "when"), at(rule, "registers"), distinct(flags, " ")]);
                }
            }
            let others =
                value.entries()?.filter(|own| !["arguments", "results", "va_list"].contains(&own.key.text.as_str()));
            let (int, has_floats) =
                (self.model.pointer.to_string(), self.model.registers.held_types().any(|ty| ty.kind == "f"));
            let float = if has_floats { "f32" } else { &int };
            let examples =
                [vec![&int, float, &int], vec![&int; 10], vec![float; 10]].map(|types| self.example(value, &types));
            blocks.extend([
                Block::Heading(key.text.clone()),
                Block::Table(vec!["for", "when", "registers", "options"], rules),
                Block::Table(
                    vec!["key", "value"],
                    others.map(|own| vec![own.key.text.clone(), plain(&own.value)]).collect(),
                ),
                Block::Table(
                    vec!["arguments", "are passed in"],
                    Vec::from_iter(IndexSet::<_>::from_iter(examples.into_iter().collect::<Result<Vec<_>>>()?)),
                ),
            ]);
        }
        Ok(blocks)
    }

    /// Where a call puts plain arguments that each fit a register.
    fn example(&self, convention: &Node, types: &[&str]) -> Result<Vec<String>> {
        let (registers, slot) = (&self.model.registers, convention.int_or("stack_slot", 1u64)?);
        let (mut taken, mut offset, mut places) = (Vec::new(), 0, Vec::new());
        for ty in types {
            let (mut found, kind) = (None, if ty.starts_with('f') { "float" } else { "int" });
            for rule in convention
                .items("arguments")?
                .iter()
                .filter(|rule| at(rule, "when").split('|').any(|own| own.trim() == kind))
            {
                found = registers.list(rule.need("registers")?)?.into_iter().find(|unit| !taken.contains(unit));
                if found.is_some() || !rule.flag("overflows")? {
                    break;
                }
            }
            taken.extend(found);
            places.push(
                found.and_then(|unit| registers.units.keys().nth(unit).cloned()).unwrap_or(format!("stack+{offset}")),
            );
            offset += if found.is_some() {
                0
            } else {
                slot.max(if kind == "int" { self.model.pointer.bits() as u64 / 8 } else { 4 })
            };
        }
        Ok(vec![types.join(", "), places.join(", ")])
    }

    fn frame(&self) -> Result<Vec<Block>> {
        let frame = self.model.description.need("frame")?;
        let (frame_pointer, offset) = (at(frame, "frame_pointer"), frame.int_or("record_offset", 0i64)?);
        let part = |holds: &str, pointer: String| (holds.to_owned(), pointer);
        let parts = vec![
            part("arguments on the stack", format!("{} at the call", at(frame, "stack_pointer"))),
            part("return address", String::new()),
            part(
                "caller's frame pointer",
                if offset == 0 { frame_pointer } else { format!("{frame_pointer}{offset:+}") },
            ),
            part("saved registers, locals, spill slots", String::new()),
            part("dynamic allocations", String::new()),
            part("outgoing arguments", at(frame, "stack_pointer")),
        ];
        let keys = frame.entries()?.map(|own| vec![own.key.text.clone(), plain(&own.value)]);
        let note = "Addresses fall down the page. A function has only the parts that it needs, and may keep some saved registers and locals above the return address.";
        Ok(vec![Block::Note(note), Block::Stack(parts), Block::Table(vec!["key", "value"], keys.collect())])
    }

    fn instructions(&self) -> Result<Vec<Block>> {
        let mut blocks = vec![Block::Note(
            "A diagram shows a format's fields from the highest bit down. Instructions are little-endian.",
        )];
        for Entry { key, value } in self.model.description.section("formats")? {
            if value.get("layouts").is_some() {
                continue;
            }
            let is_own = |opcode: &&Opcode| opcode.format == value.place && !matches!(opcode.family, Family::Member(_));
            let opcodes = Vec::from_iter(self.model.opcodes.iter().filter(is_own));
            blocks.extend(self.format(&key.text, value.need("bits")?, opcodes));
        }
        let named = self.model.description.section("parts")?;
        if !named.is_empty() {
            let rows = named.iter().map(|own| vec![own.key.text.clone(), parts(&own.value)]);
            blocks.extend([Block::Heading("parts".into()), Block::Table(vec!["name", "parts"], rows.collect())]);
        }
        let modes = self.model.description.section("modes")?;
        if !modes.is_empty() {
            let columns = ["operands", "syntax", "parts", "does"];
            blocks.extend([Block::Heading("addressing modes".into()), table("mode", &modes, &columns)]);
        }
        let pseudos = self.model.description.section("pseudos")?;
        blocks.extend([
            Block::Heading("pseudo-instructions".into()),
            table("opcode", &pseudos, &["operands", "does", "expands"]),
        ]);
        Ok(blocks)
    }

    fn format(&self, name: &str, bits: &Node, opcodes: Vec<&Opcode>) -> Vec<Block> {
        let is_one_word = bits.word().is_ok();
        let fields = match opcodes.first().map(|first| &first.body) {
            Some(Body::Encoded { parts, .. }) if is_one_word => &parts[0].fields[..],
            Some(_) => &[],
            None => return Vec::new(),
        };
        let cells = fields.iter().map(|field| Cell {
            label: self
                .written(field.value.place)
                .split(':')
                .next()
                .filter(|_| field.is_whole)
                .map_or_else(|| self.written(field.value.place), String::from),
            width: field.width,
            is_fixed: field.value.as_name().is_err(),
        });
        let mut by_row = IndexMap::<Place, Vec<&Opcode>>::new();
        opcodes.iter().for_each(|opcode| by_row.entry(opcode.place).or_default().push(opcode));
        let row = |variants: &Vec<&Opcode>| {
            let first = variants[0];
            let fixed = Vec::from_iter(variants.iter().map(|opcode| fixed_fields(self.model, opcode, fields)));
            let settings = fields.iter().enumerate().filter_map(|(index, field)| {
                let spelt = |own: &Vec<Option<u64>>| {
                    own[index].map(|value| format!("{value:0width$b}", width = field.width as usize))
                };
                let name = field.value.as_name().ok().filter(|name| first.operand(name).is_none())?;
                let Some(mut values) = fixed.iter().map(spelt).collect::<Option<Vec<_>>>() else {
                    return Some(format!("{name}=({})", plain(first.environment.values.get(name)?)));
                };
                values.truncate(if values.iter().all(|value| *value == values[0]) { 1 } else { values.len() });
                Some(format!("{name}={}", values.join("/")))
            });
            let stated = first.environment.values.iter().filter(|_| !is_one_word).filter_map(|(name, value)| {
                let is_shared = variants
                    .iter()
                    .all(|own| own.environment.values.get(name).is_some_and(|own| own.place == value.place));
                (is_shared && name != "name").then(|| format!("{name}={}", self.written(value.place)))
            });
            let types = variants
                .iter()
                .map(|opcode| opcode.full_name()[opcode.name.len()..].trim_start_matches('.').to_owned());
            let syntax = variants.iter().filter_map(|opcode| match &opcode.body {
                Body::Encoded { syntax, .. } | Body::Laid { syntax, .. } => Some(one_line(&opcode.spell(&syntax.text))),
                Body::Pseudo(_) => (!matches!(first.family, Family::None))
                    .then(|| one_line(&opcode.spell(&self.written(opcode.syntax)))),
            });
            let operands = first.operands.iter().map(|operand| match &operand.kind {
                OperandKind::Address(fixup) => format!("{}: {fixup}", operand.name),
                _ => format!("{}: {}", operand.name, self.written(operand.place)),
            });
            let needs = self
                .model
                .features
                .iter()
                .enumerate()
                .filter(|(bit, _)| first.needs >> bit & 1 != 0)
                .map(|(_, name)| name.clone());
            let does = first.does.as_ref().map(|does| self.written(does.place)).unwrap_or_default();
            vec![
                first.name.clone(),
                distinct(types, " / "),
                distinct(syntax, " / "),
                distinct(operands, ", "),
                distinct(settings.chain(stated), " "),
                does,
                distinct(needs, " "),
            ]
        };
        let columns = vec!["opcode", "variants", "syntax", "operands", "fields", "does", "needs"];
        vec![
            Block::Heading(name.to_owned()),
            if is_one_word {
                Block::Diagram(cells.collect())
            } else {
                Block::Table(vec!["parts"], vec![vec![parts(bits)]])
            },
            Block::Table(columns, by_row.values().map(row).collect()),
        ]
    }

    fn definitions(&self) -> Result<Vec<Block>> {
        let description = self.model.description;
        let pairs = |section| {
            Ok(description
                .section(section)?
                .iter()
                .map(|own| vec![own.key.text.clone(), plain(&own.value)])
                .collect::<Vec<_>>())
        };
        let local = description.section("formats")?.into_iter().flat_map(|format| {
            let own = format.value.section("patterns").unwrap_or_default();
            own.into_iter().map(|own| vec![format!("{} ({})", own.key.text, format.key.text), plain(&own.value)])
        });
        Ok(vec![
            table("number", &description.section("numbers")?, &["min", "max", "step", "when", "encode"]),
            table("address", &description.section("fixups")?, &["relocation", "distance", "prefix"]),
            Block::Table(vec!["pattern", "matches"], [pairs("patterns")?, local.collect()].concat()),
            Block::Table(vec!["operation", "signature"], pairs("operations")?),
        ])
    }
}

fn operations(model: &Model, rules: &[Outline]) -> Vec<Block> {
    let mut cells = IndexMap::<&str, Vec<Vec<String>>>::new();
    for row in coverage::rows(model, rules) {
        let how = match row.how {
            How::Rule(opcodes) if opcodes.is_empty() => "free".to_owned(),
            How::Rule(opcodes) => opcodes.join(" "),
            How::Resized => "resized".to_owned(),
            How::Rewritten => "rewritten".to_owned(),
            How::Runtime => "runtime".to_owned(),
            How::WaitsFor(_) | How::Missing => "refused".to_owned(),
        };
        let column = coverage::TYPES.iter().position(|&ty| ty == row.t.unwrap_or(model.pointer)).unwrap_or(0);
        cells.entry(&row.op.name).or_insert(vec![Vec::new(); coverage::TYPES.len()])[column].push(how);
    }
    let row = |(name, cells): (&str, Vec<Vec<String>>)| {
        [name.to_owned()].into_iter().chain(cells.into_iter().map(|own| distinct(own.into_iter(), " / "))).collect()
    };
    let note = "With the default features, for operands in registers. A cell names the opcodes, or says that the operation is resized (done in a wider type or in halves), rewritten into others, a call of the runtime library, or refused. A conversion is listed under its result, with each way that its sources take.";
    vec![
        Block::Note(note),
        Block::Table(
            vec!["operation", "i1", "i8", "i16", "i32", "i64", "f32", "f64"],
            cells.into_iter().map(row).collect(),
        ),
    ]
}

/// A table without its empty columns; none if it has no rows.
fn trimmed<'a>(columns: &[&'static str], rows: &'a [Vec<String>]) -> Option<(Vec<&'static str>, Vec<Vec<&'a str>>)> {
    let kept = Vec::from_iter((0..columns.len()).filter(|&column| rows.iter().any(|row| !row[column].is_empty())));
    let rows = rows.iter().map(|row| kept.iter().map(|&column| row[column].as_str()).collect());
    (!kept.is_empty()).then(|| (kept.iter().map(|&column| columns[column]).collect(), rows.collect()))
}

/// Each cell with the numbers of its bits.
fn numbered(cells: &[Cell]) -> impl Iterator<Item = (&Cell, String)> {
    let mut above: u32 = cells.iter().map(|cell| cell.width).sum();
    cells.iter().map(move |cell| {
        above -= cell.width;
        (cell, if cell.width == 1 { above.to_string() } else { format!("{}-{above}", above + cell.width - 1) })
    })
}
