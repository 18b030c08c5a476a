//! The manual as one HTML page that needs no other file.

use super::{Block, Manual, numbered, trimmed};

impl Manual {
    pub fn site(&self) -> String {
        let (mut links, mut body, name) = (String::new(), String::new(), escaped(&self.name));
        for (number, (title, blocks)) in self.chapters.iter().enumerate() {
            links += &format!("<a href=\"#chapter{number}\">{title}</a>");
            body += &format!("<article id=\"chapter{number}\"><h2>{title}</h2>\n<section>");
            body.extend(blocks.iter().filter_map(block));
            body += "</section></article>\n";
        }
        let (style, search) = (include_str!("site.css"), include_str!("search.js"));
        format!(
            "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <title>The {name} target</title>\n<style>\n{style}</style>\n\
             <header><h1>The {name} target</h1><nav>{links}</nav>\n\
             <input type=\"search\" placeholder=\"Search instructions, registers and operations\" aria-label=\"Search\"></header>\n\
             <main>\n{body}<p id=\"nothing\" hidden>Nothing matches.</p></main>\n<script>\n{search}</script></html>\n"
        )
    }
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

fn block(block: &Block) -> Option<String> {
    let tagged = |tag: &str, texts: &[&str]| {
        String::from_iter(texts.iter().map(|text| format!("<{tag}>{}</{tag}>", escaped(text))))
    };
    Some(match block {
        Block::Heading(text) => format!("</section>\n<section>{}\n", tagged("h3", &[text])),
        Block::Note(text) => tagged("p", &[text]),
        Block::Table(columns, rows) => {
            let (columns, rows) = trimmed(columns, rows)?;
            let rows = String::from_iter(rows.iter().map(|row| format!("<tr>{}</tr>\n", tagged("td", row))));
            format!(
                "<div class=\"table\"><table><thead><tr>{}</tr></thead><tbody>\n{rows}</tbody></table></div>\n",
                tagged("th", &columns)
            )
        }
        Block::Diagram(cells) => {
            let cells = numbered(cells).map(|(cell, range)| {
                let (class, width, label) =
                    (if cell.is_fixed { "fixed" } else { "named" }, cell.width, tagged("b", &[&cell.label]));
                format!("<span class=\"{class}\" style=\"flex-grow:{width}\"><small>{range}</small>{label}</span>")
            });
            format!("<div class=\"diagram\">{}</div>\n", String::from_iter(cells))
        }
        Block::Stack(parts) => {
            let parts = parts.iter().map(|(holds, pointer)| tagged("b", &[holds]) + &tagged("i", &[pointer]));
            format!("<div class=\"stack\">{}</div>\n", String::from_iter(parts))
        }
    })
}
