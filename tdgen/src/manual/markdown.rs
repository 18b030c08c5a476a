//! The manual as Markdown. A description's words are always code, where no markup applies.

use super::{Block, Cell, Manual, numbered, one_line, trimmed};

impl Manual {
    pub fn markdown(&self) -> String {
        let mut parts = vec![
            format!("# The {} target", code(&self.name)),
            "`tdgen doc` writes this page from the target's description.".into(),
        ];
        for (title, blocks) in &self.chapters {
            parts.push(format!("## {title}"));
            parts.extend(blocks.iter().filter_map(block));
        }
        parts.join("\n\n") + "\n"
    }
}

/// Between more backquotes than it has in a row.
fn code(text: &str) -> String {
    let text = one_line(text);
    let longest = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let (fence, space) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    if text.is_empty() { text } else { format!("{fence}{space}{text}{space}{fence}") }
}

fn block(block: &Block) -> Option<String> {
    Some(match block {
        Block::Heading(text) => format!("### {}", code(text)),
        Block::Note(text) => (*text).to_owned(),
        Block::Table(columns, rows) => {
            let (columns, rows) = trimmed(columns, rows)?;
            let cell = |text: &&str| code(text).replace("\\|", "\\ |").replace('|', "\\|");
            let rows = rows.iter().map(|row| format!("\n| {} |", Vec::from_iter(row.iter().map(cell)).join(" | ")));
            format!("| {} |\n|{}{}", columns.join(" | "), "---|".repeat(columns.len()), String::from_iter(rows))
        }
        Block::Diagram(cells) => picture(diagram(cells)),
        Block::Stack(parts) => {
            let width = parts.iter().map(|(holds, _)| holds.len()).max().unwrap_or(0);
            let rule = format!("+-{}-+", "-".repeat(width));
            let part = |(holds, pointer): &(String, String)| {
                [
                    format!("| {holds:width$} |"),
                    if pointer.is_empty() { rule.clone() } else { format!("{rule} <- {pointer}") },
                ]
            };
            picture([rule.clone()].into_iter().chain(parts.iter().flat_map(part)).collect())
        }
    })
}

/// An indented block, which nothing in it can end.
fn picture(lines: Vec<String>) -> String {
    Vec::from_iter(lines.iter().map(|line| format!("    {}", line.trim_end()))).join("\n")
}

fn diagram(cells: &[Cell]) -> Vec<String> {
    let [mut bits, mut rule, mut labels] = [" ", "+", "|"].map(String::from);
    for (Cell { label, .. }, range) in numbered(cells) {
        let width = label.chars().count().max(range.len()) + 2;
        bits += &format!("{range:^width$} ");
        rule += &format!("{}+", "-".repeat(width));
        labels += &format!("{label:^width$}|");
    }
    vec![bits, rule.clone(), labels, rule]
}
