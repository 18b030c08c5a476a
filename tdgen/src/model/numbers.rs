//! The kinds of numbers and addresses that an instruction's fields hold.

use super::Model;
use crate::expression::{Environment, Expr, Kind, Language, Pure, Val, binary, signature};
use crate::mistake::Result;
use crate::source::{Node, Word};
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

/// An entry of `[numbers]`, given its arguments.
#[derive(Clone, Debug)]
pub struct NumberType {
    /// As written, with the arguments worked out: `u(12)`.
    pub name: String,
    pub range: Option<(i64, i64)>,
    pub step: i64,
    pub names: Vec<String>,
    pub is_hex: bool,
    parameters: Vec<(String, i64)>,
    when: Option<Expr>,
    encode: Option<Expr>,
    show: Option<Expr>,
}

#[derive(Clone, Debug)]
pub struct Fixup {
    pub relocation: u32,
    pub distance: Option<NumberType>,
    pub prefix: String,
    pub suffix: String,
    pub directive: String,
    pub is_difference: bool,
    pub addend: i64,
    pub from_end: bool,
    /// A second relocation, and its offset in the instruction.
    pub partner: Option<(u32, u32)>,
    pub holds: Option<Expr>,
    pub through_table: bool,
}

impl Fixup {
    pub fn new(model: &Model, key: &Word, fixup: &Node) -> Result<Fixup> {
        key.as_name()?;
        let partner = |table: &Node| Ok((table.need("relocation")?.int()?, table.need("offset")?.int()?));
        let distance = fixup.word_at("distance")?.map(|ty| NumberType::new(model, &ty, &Environment::default()));
        Ok(Fixup {
            relocation: fixup.need("relocation")?.int()?,
            distance: distance.transpose()?,
            prefix: fixup.text_or("prefix", "")?,
            suffix: fixup.text_or("suffix", "")?,
            directive: fixup.text_or("directive", "")?,
            is_difference: fixup.flag("is_difference")?,
            addend: fixup.int_or("addend", 0)?,
            from_end: fixup.flag("from_end")?,
            partner: fixup.get("partner").map(partner).transpose()?,
            holds: fixup.word_at("holds")?.as_ref().map(Expr::parse).transpose()?,
            through_table: fixup.flag("through_table")?,
        })
    }

    /// What the field holds once it is linked, as a Rust closure.
    pub fn holds(&self, model: &Model) -> Result<Option<TokenStream>> {
        let mut scope = Pure::new(&model.definitions, &Environment::default());
        scope.0.bind("to", Val::Number(quote!(to)));
        scope.0.bind("here", Val::Number(quote!(here)));
        let number = self.holds.as_ref().map(|holds| scope.number(holds)).transpose()?;
        Ok(number.map(|number| number.rust()).map(|number| quote!(|to, here| #number)))
    }
}

impl NumberType {
    /// The type that `spelling` names, such as `u(bits)`.
    pub fn new(model: &Model, spelling: &Word, environment: &Environment) -> Result<NumberType> {
        let expr = Expr::parse(spelling)?;
        let (name, args) = match &expr.kind {
            Kind::Call(call) => (call.name.as_str(), &call.args[..]),
            _ => (expr.as_name()?, &[][..]),
        };
        let entries = model.description.section("numbers")?;
        let stem = |key: &Word| key.text.split('(').next().unwrap_or_default().to_owned();
        let entry = entries.iter().find(|entry| stem(&entry.key) == name).ok_or_else(|| {
            let known = entries.iter().map(|entry| stem(&entry.key)).chain(model.fixups.keys().cloned());
            spelling.place.unknown("operand type", name, known)
        })?;
        let (_, parameters) = signature(&entry.key)?;
        if parameters.len() != args.len() {
            return Err(spelling.place.mistake(format_args!("expected `{}`", entry.key.text)));
        }
        let mut caller = Pure::new(&model.definitions, environment);
        let args = args.iter().map(|arg| caller.constant(arg)).collect::<Result<Vec<_>>>()?;
        let listed = args.iter().map(i64::to_string).collect::<Vec<_>>().join(", ");
        let table = &entry.value;
        let expr = |key| table.word_at(key)?.as_ref().map(Expr::parse).transpose();
        let mut ty = NumberType {
            name: if args.is_empty() { name.to_owned() } else { format!("{name}({listed})") },
            range: None,
            step: 1,
            names: table.words_at("names")?.into_iter().map(|name| name.text).collect(),
            is_hex: table.flag("hex")?,
            parameters: parameters.into_iter().zip(args).collect(),
            when: expr("when")?,
            encode: expr("encode")?,
            show: expr("show")?,
        };
        let mut own = ty.scope(model, Val::Nothing);
        let mut constant = |key| expr(key)?.map(|expr| own.constant(&expr)).transpose();
        let (min, max, step) = (constant("min")?, constant("max")?, constant("step")?);
        ty.range = min.or(max).map(|_| (min.unwrap_or(i64::MIN), max.unwrap_or(i64::MAX)));
        ty.step = step.unwrap_or(1).max(1);
        if !ty.names.is_empty() && !ty.range.is_some_and(|(min, max)| min >= 0 && max < ty.names.len() as i64) {
            return Err(table
                .place
                .mistake("`names` needs a name for each number from `min` to `max`, counting from 0"));
        }
        let any = Val::Number(quote!(n));
        ty.fits(model, &any).and(ty.encoded(model, &any)).and(ty.shown(model, &any))?;
        Ok(ty)
    }

    fn scope<'a>(&self, model: &'a Model, n: Val) -> Pure<'a> {
        let mut own = Pure::new(&model.definitions, &Environment::default());
        self.parameters.iter().for_each(|(name, value)| own.0.bind(name, Val::Const(*value)));
        own.0.bind("n", n);
        own
    }

    pub fn fits(&self, model: &Model, n: &Val) -> Result<Val> {
        let test = |op, a: &Val, b| binary(op, a, &Val::Const(b)).expect("it is an operator");
        let mut fits = self.range.map_or(Val::Truth(true), |(min, max)| test(">=", n, min).and(test("<=", n, max)));
        if self.step > 1 {
            let past = test("-", n, self.range.map_or(0, |(min, _)| min % self.step));
            fits = fits.and(test("==", &test("%", &past, self.step), 0));
        }
        match &self.when {
            Some(when) => Ok(fits.and(self.scope(model, n.clone()).condition(when)?)),
            None => Ok(fits),
        }
    }

    /// What the field holds for `n`.
    pub fn encoded(&self, model: &Model, n: &Val) -> Result<Val> {
        self.encode.as_ref().map_or(Ok(n.clone()), |encode| self.scope(model, n.clone()).number(encode))
    }

    /// What assembly text shows for `n`.
    pub fn shown(&self, model: &Model, n: &Val) -> Result<Val> {
        self.show.as_ref().map_or(Ok(n.clone()), |show| self.scope(model, n.clone()).number(show))
    }

    /// How many bits its encodings need, if its range says.
    pub fn field_bits(&self, model: &Model) -> Option<u32> {
        let (min, max) = self.range?;
        let encode = |n| match self.encoded(model, &Val::Const(n)) {
            Ok(Val::Const(field)) => Some(field),
            _ => None,
        };
        let (low, high) = (encode(min)?, encode(max)?);
        let magnitude = |n: i64| 64 - (if n < 0 { !n } else { n }).leading_zeros();
        Some(magnitude(low).max(magnitude(high)) + u32::from(low < 0))
    }

    /// The name of its table in generated code.
    pub fn ident(&self) -> Ident {
        let letters = self.name.replace('-', "minus").replace(['(', ','], "_").replace([')', ' '], "");
        format_ident!("NUMBER_{letters}")
    }
}
