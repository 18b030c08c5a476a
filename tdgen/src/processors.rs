//! Processors: one description, read once for each with the overrides that its features select.

use crate::mistake::Result;
use crate::source::{Data, Entry, Node, Word};

/// The names in `[processors]`. The first is the target's default.
pub fn names(description: &Node) -> Vec<String> {
    description.section("processors").unwrap_or_default().iter().map(|entry| entry.key.text.clone()).collect()
}

/// Leaves `description` as the processor of this number sees it.
pub fn resolve(description: &mut Node, number: usize) -> Result<()> {
    let Some(processor) = description.section("processors")?.get(number).copied().cloned() else { return Ok(()) };
    let features = processor.value.need("features")?;
    let texts = |words: Vec<Word>| Vec::from_iter(words.into_iter().map(|word| word.text));
    let (own, all) = (texts(features.words()?), texts(description.need("target")?.words_at("features")?));
    let Data::Table(sections) = &mut description.data else { return Ok(()) };
    for (name, section) in sections.iter_mut().filter(|(name, _)| *name != "processors") {
        if let ("target", Data::Table(target)) = (name.as_str(), &mut section.value.data) {
            let key = Word { text: "default_features".into(), place: features.place };
            target.insert(key.text.clone(), Entry { key, value: features.clone() });
        }
        apply(&mut section.value, &own, &all);
    }
    Ok(())
}

/// A table under the name of a feature overrides the table that it is in. Later features win.
fn apply(node: &mut Node, own: &[String], all: &[String]) {
    for feature in all {
        let Data::Table(entries) = &mut node.data else { break };
        if entries.get(feature).is_some_and(|entry| entry.value.entries().is_ok())
            && let Some(overrides) = entries.shift_remove(feature).filter(|_| own.contains(feature))
        {
            overlay(node, overrides.value);
        }
    }
    match &mut node.data {
        Data::Table(entries) => entries.values_mut().for_each(|entry| apply(&mut entry.value, own, all)),
        Data::List(items) => items.iter_mut().for_each(|item| apply(item, own, all)),
        _ => {}
    }
}

fn overlay(node: &mut Node, other: Node) {
    match (&mut node.data, other.data) {
        (Data::Table(own), Data::Table(entries)) => {
            for (key, entry) in entries {
                match own.get_mut(&key) {
                    Some(known) => overlay(&mut known.value, entry.value),
                    None => drop(own.insert(key, entry)),
                }
            }
        }
        (_, data) => *node = Node { data, place: other.place },
    }
}
