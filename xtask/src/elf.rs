//! What the tests and benchmarks read from objects.

use anyhow::Result;
use object::{Object, ObjectSection, ObjectSymbol, SectionKind, SymbolKind};
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

/// The bytes of code in an object, by the name of their section.
pub fn code(path: &Path) -> Result<BTreeMap<String, Vec<u8>>> {
    let bytes = std::fs::read(path)?;
    let mut code = BTreeMap::<String, Vec<u8>>::new();
    for section in object::File::parse(&*bytes)?.sections() {
        if section.kind() == SectionKind::Text && section.size() > 0 {
            code.entry(section.name()?.to_owned()).or_default().extend(section.data()?);
        }
    }
    Ok(code)
}

pub fn code_size(path: &Path) -> Result<usize> {
    Ok(code(path)?.values().map(Vec::len).sum())
}

/// The name and addresses of each function of a program; of aliases, only one.
pub fn functions(path: &Path) -> Result<Vec<(String, Range<u64>)>> {
    let bytes = std::fs::read(path)?;
    let file = object::File::parse(&*bytes)?;
    let mut by_address = BTreeMap::new();
    for symbol in file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() > 0) {
        let addresses = symbol.address()..symbol.address() + symbol.size();
        by_address.insert(addresses.start, (symbol.name()?.to_owned(), addresses));
    }
    Ok(by_address.into_values().collect())
}
