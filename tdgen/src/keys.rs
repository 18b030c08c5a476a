//! The keys of the language, as `shared/keys.toml` lists them: to check a description against, as a JSON Schema, and as
//! the tables of the reference.

use crate::mistake::{Mistakes, Result};
use crate::source::{Data, Entry, Node};
use indexmap::IndexMap;
use serde_json::{Value, json};
use std::sync::LazyLock;

const ROOT: &str = "description";
const INCLUDES: &str = "...";
const ANY_KEY: &str = "*";

/// Each key's kind and meaning.
type Table = IndexMap<String, (String, String)>;

static TABLES: LazyLock<IndexMap<String, Table>> =
    LazyLock::new(|| toml::from_str(include_str!("../shared/keys.toml")).expect("keys.toml is valid"));

struct Key {
    name: &'static str,
    kind: &'static str,
    is_needed: bool,
    means: &'static str,
}

enum Kind {
    List(&'static str),
    Map(&'static str),
    Table(&'static str),
    Plain(&'static str),
}

impl Kind {
    fn of(spelling: &'static str) -> Kind {
        let inner = &spelling[1..spelling.len() - 1];
        match spelling.as_bytes()[0] {
            b'[' => Kind::List(inner),
            b'{' => Kind::Map(inner),
            _ if TABLES.contains_key(spelling) => Kind::Table(spelling),
            _ => Kind::Plain(spelling),
        }
    }
}

fn own_keys(table: &str) -> impl Iterator<Item = Key> + use<> {
    TABLES[table].iter().map(|(name, (kind, means))| Key {
        name,
        kind: kind.trim_end_matches('!'),
        is_needed: kind.ends_with('!'),
        means,
    })
}

fn keys(table: &str) -> Vec<Key> {
    own_keys(table).flat_map(|key| if key.name == INCLUDES { keys(key.kind) } else { vec![key] }).collect()
}

/// The names of the keys of `table`.
pub fn names(table: &str) -> impl Iterator<Item = &'static str> + use<> {
    keys(table).into_iter().map(|key| key.name)
}

/// Notes each key that is unknown or missing, and each value of the wrong kind.
pub fn check(description: &Node, mistakes: &Mistakes) {
    mistakes.note(check_node(description, ROOT, mistakes));
}

fn check_node(node: &Node, kind: &'static str, mistakes: &Mistakes) -> Result<()> {
    let visit = |node: &Node, kind| _ = mistakes.note(check_node(node, kind, mistakes));
    match (Kind::of(kind), &node.data) {
        (Kind::List(inner), _) => node.list()?.iter().for_each(|item| visit(item, inner)),
        (Kind::Map(inner), _) => node.entries()?.for_each(|entry| visit(&entry.value, inner)),
        (Kind::Table(table), _) => {
            let keys = keys(table);
            for Entry { key, value } in node.entries()? {
                match keys.iter().find(|own| own.name == key.text || own.name == ANY_KEY) {
                    Some(own) => visit(value, own.kind),
                    None => mistakes.add(key.place.unknown("key", &key.text, names(table))),
                }
            }
            let missing = Vec::from_iter(keys.iter().filter(|key| key.is_needed && node.get(key.name).is_none()));
            if let Some(first) = missing.first() {
                let names = Vec::from_iter(missing.iter().map(|key| key.name)).join("`, `");
                let mistake = node
                    .place
                    .mistake(format_args!("`{names}` {} missing", if missing.len() == 1 { "is" } else { "are" }));
                return Err(mistake.help(format_args!("`{}`: {}", first.name, first.means)));
            }
        }
        (Kind::Plain("number"), _) => _ = node.int::<i64>()?,
        (Kind::Plain("words"), _) => _ = node.words()?,
        (Kind::Plain("flag" | "setting"), Data::Bool(_)) | (Kind::Plain("expression" | "setting"), Data::Int(_)) => {}
        (Kind::Plain("setting"), Data::List(_)) => _ = node.words()?,
        (Kind::Plain("flag"), _) => return Err(node.place.mistake("expected `true` or `false`")),
        (Kind::Plain(_), _) => _ = node.word()?,
    }
    Ok(())
}

/// A JSON Schema for each file of a description. The files are merged, so none has to have any one key.
pub fn schema() -> String {
    let table = |name: &String| {
        let (free, named): (Vec<_>, Vec<_>) = keys(name).into_iter().partition(|key| key.name == ANY_KEY);
        let property =
            |key: &Key| (key.name.to_owned(), json!({ "description": key.means, "allOf": [schema_of(key.kind)] }));
        let others = free.first().map_or(json!(false), |key| schema_of(key.kind));
        let properties = Value::Object(named.iter().map(property).collect());
        (name.clone(), json!({ "type": "object", "properties": properties, "additionalProperties": others }))
    };
    let schema = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A tdc target description",
        "allOf": [schema_of(ROOT)],
        "definitions": Value::Object(TABLES.keys().map(table).collect()),
    });
    format!("{schema:#}\n")
}

fn schema_of(kind: &'static str) -> Value {
    match Kind::of(kind) {
        Kind::List(inner) => json!({ "type": "array", "items": schema_of(inner) }),
        Kind::Map(inner) => json!({ "type": "object", "additionalProperties": schema_of(inner) }),
        Kind::Table(name) => json!({ "$ref": format!("#/definitions/{name}") }),
        Kind::Plain("number") => json!({ "type": "integer" }),
        Kind::Plain("flag") => json!({ "type": "boolean" }),
        Kind::Plain("words") => json!({ "type": ["string", "array"], "items": { "type": "string" } }),
        Kind::Plain("expression") => json!({ "type": ["string", "integer"] }),
        Kind::Plain("setting") => json!({ "type": ["string", "integer", "boolean", "array"] }),
        Kind::Plain(_) => json!({ "type": "string" }),
    }
}

/// A Markdown section for each table.
pub fn reference() -> String {
    fn spell(kind: &'static str) -> String {
        match Kind::of(kind) {
            Kind::List(inner) => format!("list of {}", spell(inner)),
            Kind::Map(inner) => format!("table of {}", spell(inner)),
            Kind::Table(name) => format!("[{name}](#{name})"),
            Kind::Plain(name) => name.to_owned(),
        }
    }
    let section = |table: &String| {
        let row = |key: Key| {
            let (kind, means) = (spell(key.kind), key.means.replace('|', "\\|"));
            match key.name {
                INCLUDES => format!("| | | The keys of {kind}, {means}. |\n"),
                ANY_KEY => format!("| any other | {kind} | {means} |\n"),
                name if key.is_needed => format!("| **`{name}`** | {kind} | {means} |\n"),
                name => format!("| `{name}` | {kind} | {means} |\n"),
            }
        };
        format!(
            "\n### {table}\n\n| key | kind | means |\n|---|---|---|\n{}",
            String::from_iter(own_keys(table).map(row))
        )
    };
    TABLES.keys().map(section).collect()
}
