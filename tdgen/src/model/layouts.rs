//! Layouts: encodings that many formats share, of which an opcode may have several. Each field is a slice of one name,
//! so a layout can be read back as well as written.

use super::{Model, Opcode, OperandKind, Role};
use crate::expression::{Expr, Language, Pure, Val};
use crate::mistake::Result;
use crate::source::{Entry, Node, Word};
use indexmap::IndexMap;

/// What follows an operand's name to name its modifiers.
pub const MODIFIERS: &str = "_mods";

/// One layout, for one opcode.
#[derive(Clone, Debug)]
pub struct Layout {
    pub name: String,
    pub bytes: u32,
    /// The bits that the opcode fixes, and their values.
    pub mask: u128,
    pub bits: u128,
    /// The fields that are not fixed.
    pub slices: Vec<Slice>,
    /// For some names, the bits that no field holds. Those of the others are 0.
    pub implied: IndexMap<String, i64>,
    /// The compiler never writes it.
    pub is_only_read: bool,
}

/// `width` bits of `name`, from its bit `first` up, held from bit `position` up.
#[derive(Clone, Debug)]
pub struct Slice {
    pub name: Word,
    pub first: u32,
    pub width: u32,
    pub position: u32,
    pub is_inverted: bool,
}

impl Slice {
    pub fn ones(&self) -> u64 {
        u64::MAX >> (64 - self.width)
    }

    /// Reads `name`, `name:width`, `name[bit]` or `name[high:low]`, each after an optional `!`; or literal bits.
    fn read(word: &Word) -> Option<Slice> {
        let text = word.text.trim_start_matches('!');
        let (name, first, width) = match (text.split_once('['), text.split_once(':')) {
            (Some((name, range)), _) => {
                let range = range.strip_suffix(']')?;
                let (high, low) = range.split_once(':').unwrap_or((range, range));
                let (high, low): (u32, u32) = (high.parse().ok()?, low.parse().ok()?);
                (name, low, (high + 1).checked_sub(low)?)
            }
            (None, Some((name, width))) => (name, 0, width.parse().ok()?),
            _ if text.starts_with(['0', '1']) => (text, 0, text.len() as u32),
            _ => (text, 0, 1),
        };
        let is_inverted = text.len() < word.text.len();
        (width > 0 && first + width <= 64).then(|| Slice {
            name: word.part(name),
            first,
            width,
            position: 0,
            is_inverted,
        })
    }
}

/// The names of the operands that `opcode` has, or that a layout has room for, with the size of each one's type.
pub fn sized_scope<'a>(model: &'a Model, opcode: &Opcode, spare: &[Word]) -> Pure<'a> {
    let mut scope = Pure::new(&model.definitions, &opcode.environment);
    spare.iter().for_each(|name| scope.0.bind(&format!("{}_bits", name.text), Val::Const(0)));
    for operand in &opcode.operands {
        let bits = operand.ty(&opcode.environment).map_or(0, |ty| ty.bits());
        scope.0.bind(&format!("{}_bits", operand.name), Val::Const(bits.into()));
    }
    scope
}

/// Those of the `named` layouts that suit `opcode`, in order.
pub fn of_opcode(model: &Model, opcode: &Opcode, named: &[Word]) -> Result<Vec<Layout>> {
    let all = model.description.need("layouts")?;
    let mut layouts = Vec::new();
    for name in named {
        let Some(table) = all.get(&name.text) else {
            return Err(name.place.unknown("layout", &name.text, all.entries()?.map(|entry| &entry.key.text)));
        };
        layouts.extend(Layout::new(model, opcode, name, table)?);
    }
    if layouts.is_empty() {
        return Err(opcode.place.mistake("none of its layouts suits this opcode"));
    }
    Ok(layouts)
}

impl Layout {
    fn new(model: &Model, opcode: &Opcode, name: &Word, table: &Node) -> Result<Option<Layout>> {
        let needs = Model::mask(&table.words_at("needs")?, &model.features, "feature")?;
        let lacks = |setting: &Word| !opcode.environment.values.contains_key(&setting.text);
        if needs & !model.available != 0 || table.words_at("with")?.iter().any(lacks) {
            return Ok(None);
        }
        let spare = table.words_at("spare")?;
        let mut scope = sized_scope(model, opcode, &spare);
        table.section("settings")?.into_iter().try_for_each(|entry| scope.0.environment.add(entry))?;
        let mut holds = |key| match table.word_at(key)? {
            Some(condition) => Ok(matches!(scope.condition(&Expr::parse(&condition)?)?, Val::Truth(true))),
            None => Ok(true),
        };
        if !holds("only")? {
            return Ok(None);
        }
        let is_only_read = !holds("written")?;
        let (slices, implied) = Default::default();
        let mut layout = Layout { name: name.text.clone(), bytes: 0, mask: 0, bits: 0, slices, implied, is_only_read };
        layout.place_fields(opcode, &table.need("bits")?.word()?, &spare, &mut scope)?;
        layout.imply_banks(model, opcode);
        for Entry { key, value } in table.section("implies")? {
            layout.implied.insert(key.text.clone(), value.int()?);
        }
        Ok(Some(layout))
    }

    fn place_fields(&mut self, opcode: &Opcode, bits: &Word, spare: &[Word], scope: &mut Pure) -> Result<()> {
        let mut position = 0;
        for word in bits.split().iter().rev() {
            let malformed =
                || word.place.mistake("expected bits, `name`, `name:width`, `name[bit]` or `name[high:low]`");
            let slice = Slice { position, ..Slice::read(word).ok_or_else(malformed)? };
            position += slice.width;
            if position > u128::BITS {
                break;
            }
            let name = &slice.name;
            let owner = name.text.strip_suffix(MODIFIERS).unwrap_or(&name.text);
            let is_spare = owner == "_" || spare.iter().any(|spare| spare.text == owner);
            let is_set = scope.0.environment.values.contains_key(&name.text);
            if opcode.operand(owner).is_some() || is_spare && !is_set {
                self.slices.push(slice);
                continue;
            }
            let value =
                i64::from_str_radix(owner, 2).or_else(|_| scope.constant(&Expr::name(&name.text, name.place)))?;
            let value = if slice.is_inverted { !value } else { value } as u64 >> slice.first & slice.ones();
            self.mask |= u128::from(slice.ones()) << slice.position;
            self.bits |= u128::from(value) << slice.position;
        }
        self.bytes = position / 8;
        let most = if self.is_only_read { u128::BITS } else { u64::BITS };
        if position % 8 != 0 || position > most {
            let mistake = bits.place.mistake(format_args!("these fields have {position} bits"));
            return Err(mistake.help("a layout has up to 8 whole bytes, or 16 if it is never `written`"));
        }
        Ok(())
    }

    /// A field need not hold the bits that all of a class's registers share.
    fn imply_banks(&mut self, model: &Model, opcode: &Opcode) {
        for operand in &opcode.operands {
            if let OperandKind::Register(register) = &operand.kind
                && register.source.is_none()
                && !matches!(register.role, Role::Tied(_))
            {
                let (first, _) = model.registers.banks[model.registers.bank_of(register.class)];
                self.implied.insert(operand.name.clone(), model.registers.units[first].encoding.into());
            }
        }
    }

    /// The bits of `name` that its fields hold.
    pub fn held(&self, name: &str) -> u64 {
        let own = self.slices.iter().filter(|slice| slice.name.text == name);
        own.fold(0, |held, slice| held | slice.ones() << slice.first)
    }
}
