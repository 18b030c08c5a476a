//! Formats and pseudo-instructions, written out as one opcode for each row and variant.

use super::modes::{self, Family};
use super::parts::{Part, read_parts};
use super::{Layout, Model, Operand, OperandKind, RegisterOperand, Role, variant_name};
use crate::expression::{Definition, Environment, Expr, Language, Pure, Val};
use crate::mistake::{Mistakes, Place, Result};
use crate::source::{Data, Entry, Node, Word};
use indexmap::IndexMap;
use std::rc::Rc;

#[derive(Clone)]
pub struct Opcode {
    /// What rules call it.
    pub name: String,
    pub environment: Environment,
    /// Definitions first.
    pub operands: Vec<Operand>,
    pub body: Body,
    pub patterns: Rc<IndexMap<String, Definition>>,
    pub does: Option<Expr>,
    /// A condition on its numbers, beyond their types.
    pub requires: Option<Expr>,
    pub inverse: Option<Expr>,
    pub clears_above: Option<Expr>,
    pub extends_above: Option<Expr>,
    /// The opcode that it is a shorter encoding of, and the condition on their operands.
    pub shortens: Option<(usize, Option<Expr>)>,
    pub effects: Vec<Word>,
    /// For a plain access, the opcodes that it may merge into.
    pub merges: Option<Node>,
    /// For each operand that may be a spill slot instead, the family that then does the job.
    pub folds: Option<Node>,
    pub family: Family,
    /// How many opcodes after it is the one that takes its place, and the features with which that does.
    pub recoded: Option<(usize, u64)>,
    /// It takes another's place, and so has no rules of its own.
    pub is_recoding: bool,
    /// Where its format is written.
    pub format: Place,
    /// Where its syntax is.
    pub syntax: Place,
    pub needs: u64,
    pub traits: u32,
    /// The keys that only a simulator reads.
    pub behaviour: IndexMap<&'static str, Word>,
    pub reads: u8,
    pub writes: u8,
    pub priority: i64,
    /// It shares encodings with another on purpose.
    pub is_alias: bool,
    pub place: Place,
}

#[derive(Clone)]
pub enum Body {
    Encoded {
        parts: Vec<Part>,
        syntax: Word,
    },
    /// Shortest first. It has none on a processor that lacks the opcode.
    Laid {
        layouts: Vec<Layout>,
        syntax: Word,
    },
    Pseudo(Vec<Expr>),
}

impl Opcode {
    /// Its name in machine IR.
    pub fn full_name(&self) -> String {
        variant_name(&self.name, &self.environment, ".")
    }

    /// `text` with each `{setting}` filled in.
    pub fn spell(&self, text: &str) -> String {
        self.environment.spell(text, |name| self.operand(name).is_none())
    }

    pub fn operand(&self, name: &str) -> Option<(usize, &Operand)> {
        self.operands.iter().enumerate().find(|(_, operand)| operand.name == name)
    }

    pub fn inputs(&self) -> &[Operand] {
        &self.operands[self.operands.iter().filter(|operand| operand.is_def()).count()..]
    }

    /// The position of the definition that a use with this role is tied to.
    pub fn tie(&self, role: &Role) -> Option<usize> {
        let Role::Tied(name) = role else { return None };
        let position = name.as_ref().map_or(Some(0), |name| self.operand(name).map(|(position, _)| position));
        position.filter(|&position| self.operands[position].is_def())
    }

    /// Takes the operands of `long`, with its own in place of their namesakes.
    fn inherit(&mut self, long: &Opcode) -> Result<()> {
        for own in std::mem::replace(&mut self.operands, long.operands.clone()) {
            let unknown = || own.place.unknown("operand", &own.name, long.operands.iter().map(|other| &other.name));
            let (position, other) = long.operand(&own.name).ok_or_else(unknown)?;
            if own.register().is_some() || std::mem::discriminant(&own.kind) != std::mem::discriminant(&other.kind) {
                return Err(own.place.mistake("a short form can only narrow a number or an address"));
            }
            self.operands[position] = own;
        }
        Ok(())
    }

    /// Itself with the encoding in `table`. An operand that is spelt there is no longer tied.
    fn recoded(&self, model: &Model, table: &Node, needs: u64) -> Result<Opcode> {
        let parts = read_parts(table.need("bits")?, &model.description.section("parts")?)?;
        let (syntax, mut operands) = (table.need("syntax")?.word()?, self.operands.clone());
        for operand in operands.iter_mut().filter(|operand| syntax.text.contains(&format!("{{{}}}", operand.name))) {
            if let OperandKind::Register(RegisterOperand { role: role @ Role::Tied(_), .. }) = &mut operand.kind {
                *role = Role::Use;
            }
        }
        let (needs, place) = (self.needs | needs, syntax.place);
        Ok(Opcode {
            operands,
            needs,
            syntax: place,
            body: Body::Encoded { parts, syntax },
            folds: None,
            ..self.clone()
        })
    }

    /// Drops the parts that its variant never has, and the conditions of those that it always has.
    fn settle_parts(&mut self, model: &Model) -> Result<()> {
        let mut scope = crate::tables::operand_scope(model, self);
        let Body::Encoded { parts, .. } = &mut self.body else { return Ok(()) };
        for part in std::mem::take(parts) {
            match part.when.as_ref().map(|when| scope.condition(when)).transpose()? {
                Some(Val::Truth(false)) => {}
                Some(Val::Truth(true)) => parts.push(Part { when: None, ..part }),
                _ => parts.push(part),
            }
        }
        Ok(())
    }

    fn check_operands(&self) -> Result<()> {
        for (position, operand) in self.operands.iter().enumerate() {
            let next = self.operands.get(position + 1).map(|next| &next.kind);
            match operand.register().map(|register| &register.role) {
                Some(role @ Role::Tied(_)) if self.tie(role).is_none() => {
                    return Err(operand.place.mistake("there is no such definition to tie this to"));
                }
                Some(Role::Base) if !matches!(next, Some(OperandKind::Number(_))) => {
                    return Err(operand.place.mistake("a `base` must be followed by its offset"));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

pub fn of_format(model: &Model, format: &Entry, mistakes: &Mistakes) -> Result<Vec<Opcode>> {
    of_rows(model, &format.value, false, mistakes)
}

/// The rows that say what they `shorten`. They are read once the model has all other opcodes.
pub fn of_short_format(model: &Model, format: &Entry, mistakes: &Mistakes) -> Result<Vec<Opcode>> {
    of_rows(model, &format.value, true, mistakes)
}

fn of_rows(model: &Model, format: &Node, are_short: bool, mistakes: &Mistakes) -> Result<Vec<Opcode>> {
    let is_laid = format.get("layouts").is_some();
    let parts =
        if is_laid { Vec::new() } else { read_parts(format.need("bits")?, &model.description.section("parts")?)? };
    let rows = match format.word_at("rows")? {
        Some(name) => {
            let shared = model.description.section("rows")?;
            let unknown = || name.place.unknown("list of rows", &name.text, shared.iter().map(|entry| &entry.key.text));
            shared.iter().find(|entry| entry.key.text == name.text).ok_or_else(unknown)?.value.list()?
        }
        None => format.need("opcodes")?.list()?,
    };
    let patterns = Rc::new(model.definitions.patterns_with(format, mistakes)?);
    let read = |row: &Node| {
        let name = row.need("name")?.word()?;
        let mut settings = Environment::default();
        format.section("settings")?.into_iter().try_for_each(|entry| settings.add(entry))?;
        let is_setting = |entry: &&Entry| !crate::keys::names("opcode").any(|key| key == entry.key.text);
        row.entries()?.filter(is_setting).try_for_each(|entry| settings.add(entry))?;
        let syntax = row.get("syntax").map_or(format.need("syntax"), Ok)?.word()?;
        if !is_laid {
            check_settings_are_used(model, row, format, &parts, is_setting)?;
        }
        let (prefix, suffix) = (format.text_or("prefix", "")?, format.text_or("suffix", "")?);
        let full = Word { text: format!("{prefix}{}{suffix}", name.text), ..name };
        let body = match is_laid {
            true => Body::Laid { layouts: Vec::new(), syntax },
            false => Body::Encoded { parts: parts.clone(), syntax },
        };
        Row { name: full, row, format, settings, body, patterns: patterns.clone() }.opcodes(model)
    };
    let rows = rows.iter().filter(|row| row.get("shortens").or(format.get("shortens")).is_some() == are_short);
    Ok(rows.filter_map(|row| mistakes.note(read(row))).flatten().collect())
}

pub fn of_pseudo(model: &Model, Entry { key, value: row }: &Entry, mistakes: &Mistakes) -> Result<Vec<Opcode>> {
    let ways = row.need("expands")?.list()?.iter().map(|way| Expr::parse(&way.word()?));
    let (body, settings) = (Body::Pseudo(ways.collect::<Result<_>>()?), Environment::default());
    let patterns = Rc::new(model.definitions.patterns_with(row, mistakes)?);
    Row { name: key.clone(), row, format: row, settings, body, patterns }.opcodes(model)
}

pub fn of_mode(model: &Model, Entry { key, value: row }: &Entry, mistakes: &Mistakes) -> Result<Vec<Opcode>> {
    let name = Word { text: modes::carrier_name(key), place: key.place };
    let (body, settings) = (Body::Pseudo(Vec::new()), Environment::default());
    let patterns = Rc::new(model.definitions.patterns_with(row, mistakes)?);
    Row { name, row, format: row, settings, body, patterns }.opcodes(model)
}

/// A row's own keys are free, so a misspelt one shows only in that nothing mentions it.
fn check_settings_are_used(
    model: &Model,
    row: &Node,
    format: &Node,
    parts: &[Part],
    is_setting: impl Fn(&&Entry) -> bool,
) -> Result<()> {
    fn mentions(node: &Node, name: &str) -> bool {
        let is_letter = |letter: char| letter.is_alphanumeric() || letter == '_';
        match node.word() {
            Ok(word) => word.text.split(|letter| !is_letter(letter)).any(|part| part == name),
            Err(_) if let Ok(items) = node.list() => items.iter().any(|item| mentions(item, name)),
            Err(_) => node.entries().is_ok_and(|mut entries| entries.any(|entry| mentions(&entry.value, name))),
        }
    }
    let is_used = |name: &str| {
        let places = [Some(row), Some(format), model.description.get("parts"), model.description.get("patterns")];
        name == "name" || places.into_iter().flatten().any(|node| mentions(node, name))
    };
    match row.entries()?.filter(is_setting).find(|entry| !is_used(&entry.key.text)) {
        Some(Entry { key, .. }) => {
            let names = parts.iter().flat_map(|part| &part.fields).filter_map(|field| field.value.as_name().ok());
            Err(key.place.unknown(
                "key or field",
                &key.text,
                names.chain(crate::keys::names("opcode").map(|key| key as &str)),
            ))
        }
        None => Ok(()),
    }
}

/// The operands, with one of `types` for each `_` among their words. The last type is repeated.
fn with_types<'a>(operands: impl Iterator<Item = &'a Entry>, types: &[Word]) -> Result<Vec<Entry>> {
    let mut types = types.iter().chain(types.last().into_iter().cycle());
    let fill = |entry: &Entry| {
        let (mut entry, written) = (entry.clone(), entry.value.word()?.text);
        if written.split(' ').any(|word| word == "_") {
            let ty = types.next().ok_or_else(|| entry.value.place.mistake("a `_` needs the row's `types`"))?;
            entry.value.data = Data::Text(written.replacen('_', &ty.text, 1));
        }
        Ok(entry)
    };
    operands.map(fill).collect()
}

/// The operands with each `{setting}` filled in, less those that the variant sets or leaves empty.
fn for_variant(operands: &[Entry], environment: &Environment) -> Result<Vec<Entry>> {
    let mut kept = Vec::new();
    for entry in operands.iter().filter(|entry| !environment.values.contains_key(&entry.key.text)) {
        let mut text = entry.value.word()?.text;
        while let Some((before, name, after)) = text
            .split_once('{')
            .and_then(|(before, rest)| rest.split_once('}').map(|(name, after)| (before, name, after)))
        {
            let setting = environment.text(name).filter(|setting| !setting.text.contains(&format!("{{{name}}}")));
            let setting =
                setting.ok_or_else(|| entry.value.place.unknown("setting", name, environment.values.keys()))?;
            text = format!("{before}{}{after}", setting.text);
        }
        if !text.is_empty() {
            kept.push(Entry {
                key: entry.key.clone(),
                value: Node { data: Data::Text(text), place: entry.value.place },
            });
        }
    }
    Ok(kept)
}

struct Row<'a> {
    name: Word,
    row: &'a Node,
    format: &'a Node,
    settings: Environment,
    body: Body,
    patterns: Rc<IndexMap<String, Definition>>,
}

impl Row<'_> {
    fn get(&self, key: &str) -> Option<&Node> {
        self.row.get(key).or_else(|| self.format.get(key))
    }

    fn words(&self, key: &str) -> Result<Vec<Word>> {
        self.get(key).map_or(Ok(Vec::new()), Node::words)
    }

    fn expr(&self, key: &str) -> Result<Option<Expr>> {
        let read = |node: &Node| match node.int() {
            Ok(number) => Ok(Expr { kind: crate::expression::Kind::Int(number), place: node.place }),
            Err(_) => Expr::parse(&node.word()?),
        };
        self.get(key).map(read).transpose()
    }

    /// Each with the opcode that it shortens, if any.
    fn variants(&self, model: &Model) -> Result<Vec<(Environment, Option<usize>)>> {
        let Some(name) = self.get("shortens").map(Node::word).transpose()? else {
            if let Some(when) = self.get("when") {
                let mistake = when.place.mistake("only an opcode that `shortens` another has a `when`");
                return Err(mistake.help("use `requires`, or `.when(..)` in its `does`"));
            }
            return Ok(model.variants(&self.words("for")?)?.into_iter().map(|variant| (variant, None)).collect());
        };
        let unknown = || name.place.unknown("opcode", &name.text, model.opcode_names());
        let long = model.opcodes_named(&name.text).ok_or_else(unknown)?;
        Ok(long.map(|(number, variant)| (variant.clone(), Some(number))).collect())
    }

    fn opcodes(&self, model: &Model) -> Result<Vec<Opcode>> {
        let declared = [self.format.section("operands")?, self.row.section("operands")?].concat();
        let mut declared: IndexMap<_, _> = declared.into_iter().map(|entry| (&entry.key.text, entry)).collect();
        declared.retain(|name, _| !self.settings.values.contains_key(*name));
        let declared = with_types(declared.into_values(), &self.words("types")?)?;
        let behaviour = ["computes", "flag", "acts"].map(|key| Some((key, self.get(key)?.word().ok()?)));
        let traits = [self.format.words_at("traits")?, self.row.words_at("traits")?].concat();
        let template = Opcode {
            name: String::new(),
            environment: Environment::default(),
            operands: Vec::new(),
            body: self.body.clone(),
            patterns: self.patterns.clone(),
            does: self.expr("does")?,
            requires: self.expr("requires")?,
            inverse: self.expr("inverse")?,
            clears_above: self.expr("clears_above")?,
            extends_above: self.expr("extends_above")?,
            shortens: None,
            effects: self.words("effects")?,
            merges: self.get("merges").cloned(),
            folds: self.get("folds").cloned(),
            family: Family::None,
            recoded: None,
            is_recoding: false,
            format: self.format.place,
            syntax: self.get("syntax").map_or(self.name.place, |syntax| syntax.place),
            needs: Model::mask(&self.words("needs")?, &model.features, "feature")?,
            traits: Model::mask(&traits, &model.traits, "trait")? as u32,
            behaviour: behaviour.into_iter().flatten().collect(),
            reads: Model::mask(&self.words("reads")?, &model.status, "status register")? as u8,
            writes: Model::mask(&self.words("writes")?, &model.status, "status register")? as u8,
            priority: self.get("priority").map_or(Ok(0), Node::int)?,
            is_alias: self.row.flag("alias")? || self.format.flag("alias")?,
            place: self.name.place,
        };
        let only = self.expr("only")?;
        let mut opcodes = Vec::new();
        for (variant, long) in self.variants(model)? {
            let environment = variant.join(&self.settings);
            let exists = only.as_ref().map(|only| Pure::new(&model.definitions, &environment).condition(only));
            if matches!(exists.transpose()?, Some(Val::Truth(false))) {
                continue;
            }
            let is_laid = matches!(self.body, Body::Laid { .. });
            let declared = if is_laid { for_variant(&declared, &environment)? } else { declared.clone() };
            let operands = declared.iter().map(|entry| Operand::new(model, entry, &environment));
            let mut operands = operands.collect::<Result<Vec<_>>>()?;
            operands.sort_by_key(|operand| !operand.is_def());
            let needs = environment.values.get("needs").map_or(Ok(Vec::new()), Node::words)?;
            let needs = template.needs | Model::mask(&needs, &model.features, "feature")?;
            let mut opcode = Opcode { environment, operands, needs, ..template.clone() };
            opcode.name = Word { text: opcode.spell(&self.name.text), ..self.name }.as_name()?.to_owned();
            if let Some(long) = long {
                opcode.inherit(&model.opcodes[long])?;
                opcode.shortens = Some((long, self.expr("when")?));
            }
            if let Body::Laid { syntax, .. } = &self.body {
                self.lay_out(model, &mut opcode, syntax)?;
            }
            let mut own = written_out(model, opcode.clone(), self.format)?;
            if let Some(table) = self.get("recoded") {
                let (needs, always) = (
                    Model::mask(&table.need("needs")?.words()?, &model.features, "feature")?,
                    table.word_at("always")?,
                );
                let always = always
                    .map(|always| Pure::new(&model.definitions, &opcode.environment).condition(&Expr::parse(&always)?));
                let mut other = opcode.recoded(model, table, needs)?;
                if matches!(always.transpose()?, Some(Val::Truth(true))) {
                    own = written_out(model, other, table)?;
                } else {
                    (other.name, other.is_recoding) = (format!("{}_{}", other.name, table.text_or("needs", "")?), true);
                    let distance = own.len();
                    own.iter_mut().for_each(|opcode| opcode.recoded = Some((distance, needs)));
                    own.append(&mut written_out(model, other, table)?);
                }
            }
            opcodes.append(&mut own);
        }
        Ok(opcodes)
    }

    /// A variant may add `traits` to an opcode with layouts.
    fn lay_out(&self, model: &Model, opcode: &mut Opcode, syntax: &Word) -> Result<()> {
        let settings = &opcode.environment.values;
        let words = |key: &str| settings.get(key).map_or(Ok(Vec::new()), Node::words);
        opcode.traits |= Model::mask(&words("traits")?, &model.traits, "trait")? as u32;
        if opcode.needs & !model.available == 0 {
            let mut layouts = super::layouts::of_opcode(model, opcode, &self.words("layouts")?)?;
            if self.get("only_read").or(settings.get("only_read")).is_some() {
                layouts.iter_mut().for_each(|layout| layout.is_only_read = true);
            }
            opcode.body = Body::Laid { layouts, syntax: syntax.clone() };
        }
        Ok(())
    }
}

/// `opcode`, or its family, whose `bits` are in `table`.
fn written_out(model: &Model, opcode: Opcode, table: &Node) -> Result<Vec<Opcode>> {
    let body = opcode.body.clone();
    let in_mode = |mode: &Entry| {
        let Body::Encoded { syntax, .. } = &body else { return Ok(body.clone()) };
        let named = [mode.value.section("parts")?, model.description.section("parts")?].concat();
        Ok(Body::Encoded { parts: read_parts(table.need("bits")?, &named)?, syntax: syntax.clone() })
    };
    let mut all = if opcode.shortens.is_some() { vec![opcode] } else { modes::written_out(model, opcode, &in_mode)? };
    all.iter_mut().try_for_each(|opcode| opcode.check_operands().and_then(|()| opcode.settle_parts(model)))?;
    Ok(all)
}
