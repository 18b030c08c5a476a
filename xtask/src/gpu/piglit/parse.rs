//! Reads the comment that opens each of piglit's programs: its tests, with their arguments and expected results.

use amdgpu_simulator::Grid;
use anyhow::{Context, Result, anyhow, bail, ensure};
use rustc_apfloat::ieee::{Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert};

/// The keys of one `[section]`, in order.
#[derive(Clone, Default)]
pub struct Section(Vec<(String, String)>);

impl Section {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().rev().find(|(own, _)| own == key).map(|(_, value)| value.as_str())
    }

    pub fn arguments(&self, key: &str) -> Result<Vec<Argument>> {
        self.0.iter().filter(|(own, _)| own == key).map(|(_, text)| Argument::parse(text)).collect()
    }

    pub fn grid(&self) -> Result<Grid> {
        let dimensions: u16 = self.get("dimensions").unwrap_or("1").parse()?;
        let triple = |key, default: u32| {
            let numbers = self.get(key).unwrap_or("").split_whitespace().take(dimensions.into());
            let numbers = numbers.filter_map(|number| number.parse().ok()).collect::<Vec<u32>>();
            [0, 1, 2].map(|axis| numbers.get(axis).copied().unwrap_or(default))
        };
        let (size, mut group) = (triple("global_size", 1), triple("local_size", 1));
        if self.get("local_size").is_none_or(|text| text == "NULL") {
            group[0] = (1..=64).rfind(|&width| size[0].is_multiple_of(width)).unwrap_or(1);
        }
        Ok(Grid { dimensions, size, group, offset: triple("global_offset", 0).map(u64::from) })
    }
}

/// The `[config]`, and each `[test]` with that before its own keys.
pub fn sections(file: &str) -> (Section, Vec<Section>) {
    let comment = file.split_once("/*!").and_then(|(_, rest)| rest.split_once("!*/")).map_or(file, |(own, _)| own);
    let (mut config, mut tests, mut line) = (Section::default(), Vec::new(), String::new());
    for part in comment.lines().map(|part| part.split('#').next().unwrap_or_default().trim()) {
        line.push_str(part.trim_end_matches('\\'));
        line.push(' ');
        if part.ends_with('\\') {
            continue;
        }
        if line.trim() == "[test]" {
            tests.push(config.clone());
        } else if let Some((key, value)) = line.split_once(':') {
            tests.last_mut().unwrap_or(&mut config).0.push((key.trim().to_owned(), value.trim().to_owned()));
        }
        line.clear();
    }
    (config, tests)
}

pub struct Argument {
    pub index: usize,
    pub is_buffer: bool,
    element: Element,
    /// The bits of each element; none for padding, and for all of a null buffer.
    values: Vec<Option<u64>>,
    tolerance: f64,
    is_in_ulps: bool,
}

#[derive(Clone, Copy)]
struct Element {
    bytes: usize,
    is_float: bool,
}

impl Element {
    fn named(name: &str) -> Result<Element> {
        let (bytes, is_float) = match name.trim_start_matches('u') {
            "char" => (1, false),
            "short" => (2, false),
            "int" => (4, false),
            "long" => (8, false),
            "half" => (2, true),
            "float" => (4, true),
            "double" => (8, true),
            _ => bail!("the harness has no arguments of this type: {name}"),
        };
        Ok(Element { bytes, is_float })
    }

    fn parse(self, text: &str) -> Result<u64> {
        let text = text.to_lowercase();
        if self.is_float {
            let text = if text.contains('x') && !text.contains('p') { text + "p0" } else { text };
            let value: Double = text.parse().map_err(|_| anyhow!("this is no float: {text}"))?;
            return Ok(match self.bytes {
                2 => FloatConvert::<Half>::convert(value, &mut false).value.to_bits(),
                4 => FloatConvert::<Single>::convert(value, &mut false).value.to_bits(),
                _ => value.to_bits(),
            } as u64);
        }
        let digits = text.trim_start_matches(['-', '+']);
        let size = digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| u64::from_str_radix(hex, 16));
        let size = size.with_context(|| format!("this is no integer: {text}"))?;
        Ok(if text.starts_with('-') { size.wrapping_neg() } else { size } & u64::MAX >> (64 - 8 * self.bytes))
    }

    fn as_float(self, bits: u64) -> f64 {
        match self.bytes {
            2 => f64::from_bits(
                FloatConvert::<Double>::convert(Half::from_bits(bits.into()), &mut false).value.to_bits() as u64,
            ),
            4 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        }
    }

    /// Neighbouring floats have neighbouring ranks.
    fn rank(self, bits: u64) -> i128 {
        let sign = 1 << (8 * self.bytes - 1);
        if bits & sign == 0 { bits.into() } else { -i128::from(bits ^ sign) }
    }
}

impl Argument {
    /// Reads `index [buffer] type[length] [repeat] values [tolerance n [ulp]]`.
    fn parse(text: &str) -> Result<Argument> {
        let (text, tolerance) = text.split_once("tolerance").unwrap_or((text, "0"));
        let mut words = text.split_whitespace().peekable();
        let index = words.next().context("an argument has no index")?.parse()?;
        let is_buffer = words.next_if_eq(&"buffer").is_some();
        let ty = words.next().context("an argument has no type")?;
        let (ty, length) = ty.trim_end_matches(']').split_once('[').unwrap_or((ty, "1"));
        let name = ty.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let (element, lanes) = (Element::named(name)?, ty[name.len()..].parse().unwrap_or(1usize));
        let given = words.filter(|word| !["repeat", "NULL"].contains(word)).map(|word| element.parse(word));
        let mut given = given.collect::<Result<Vec<_>>>()?.into_iter().cycle();
        let padded = lanes.next_power_of_two();
        let values =
            (0..padded * length.parse::<usize>()?).map(|index| (index % padded < lanes).then(|| given.next())?);
        let (values, is_in_ulps) = (values.collect(), tolerance.ends_with("ulp"));
        let tolerance = tolerance.trim_end_matches("ulp").trim().parse()?;
        Ok(Argument { index, is_buffer, element, values, tolerance, is_in_ulps })
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.values
            .iter()
            .flat_map(|value| value.unwrap_or(0).to_le_bytes().into_iter().take(self.element.bytes))
            .collect()
    }

    pub fn check(&self, found: &[u8]) -> Result<()> {
        for (index, (bytes, expected)) in found.chunks(self.element.bytes).zip(&self.values).enumerate() {
            let found = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
            let Some(expected) = *expected else { continue };
            let argument = self.index;
            ensure!(
                self.accepts(found, expected),
                "a wrong result: {found:#x} for {expected:#x}, at {index} of argument {argument}"
            );
        }
        Ok(())
    }

    fn accepts(&self, found: u64, expected: u64) -> bool {
        let (element, [own, wanted]) = (self.element, [found, expected].map(|bits| self.element.as_float(bits)));
        match () {
            _ if !element.is_float => found.abs_diff(expected) as f64 <= self.tolerance,
            _ if own.is_nan() || wanted.is_nan() => own.is_nan() && wanted.is_nan(),
            _ if self.is_in_ulps => element.rank(found).abs_diff(element.rank(expected)) as f64 <= self.tolerance,
            _ => own == wanted || (own - wanted).abs() <= self.tolerance,
        }
    }
}

#[test]
fn padding_is_free_and_a_tolerance_is_a_limit() {
    let expected = Argument::parse("0 buffer float3[1] 1.0 -0x1p-149 nan tolerance 2 ulp").unwrap();
    let check = |words: [u32; 4]| expected.check(words.map(u32::to_le_bytes).as_flattened()).is_ok();
    assert!(check([0x3f80_0002, 1, u32::MAX, 7]));
    assert!(!check([0x3f80_0003, 1, u32::MAX, 7]));
    assert!(!check([0x3f80_0000, 1, 0, 7]));
}
