//! Compile time against executed instructions, with each compiler as a point.

use crate::table::Table;

/// Where the axes start and end, in pixels.
const LEFT: f64 = 70.0;
const RIGHT: f64 = 610.0;
const TOP: f64 = 20.0;
const BOTTOM: f64 = 300.0;

/// The time axis is logarithmic.
fn x(time: f64) -> f64 {
    LEFT + (RIGHT - LEFT) * (time / 0.005).ln() / (2.0f64 / 0.005).ln()
}

fn y(instructions: f64) -> f64 {
    BOTTOM - (BOTTOM - TOP) * (instructions - 0.75) / 2.25
}

fn text(x: f64, y: f64, anchor: &str, text: impl std::fmt::Display) -> String {
    format!("<text x='{x:.0}' y='{y:.0}' text-anchor='{anchor}'>{text}</text>\n")
}

/// Both axes are relative to the column `reference`.
pub fn draw(times: &Table, executed: &Table, reference: &str) -> Option<String> {
    let mut svg = String::from("<svg xmlns='http://www.w3.org/2000/svg' width='640' height='360' ");
    svg += "font-family='sans-serif' font-size='13'>\n<rect width='640' height='360' fill='white'/>\n";
    for divisor in [100.0, 30.0, 10.0, 3.0, 1.0] {
        svg += &format!("<path d='M{:.0} {TOP}V{BOTTOM}' stroke='#ddd'/>\n", x(1.0 / divisor));
        svg += &text(
            x(1.0 / divisor),
            BOTTOM + 18.0,
            "middle",
            if divisor > 1.0 { format!("1/{divisor}") } else { "1".into() },
        );
    }
    for level in [1.0, 1.5, 2.0, 2.5] {
        svg += &format!("<path d='M{LEFT} {:.0}H{RIGHT}' stroke='#ddd'/>\n", y(level));
        svg += &text(LEFT - 8.0, y(level) + 4.0, "end", level);
    }
    svg += &text((LEFT + RIGHT) / 2.0, BOTTOM + 44.0, "middle", format!("compile time ({reference} is 1)"));
    let title = text(-(TOP + BOTTOM) / 2.0, 22.0, "middle", format!("instructions executed ({reference} is 1)"));
    svg += &format!("<g transform='rotate(-90)'>{title}</g>\n");
    for name in times.columns() {
        let (x, y) = (x(times.mean_where_whole(name, reference)?), y(executed.mean_where_whole(name, reference)?));
        let colour = if name.starts_with("tdc") { "#c0392b" } else { "#555" };
        svg +=
            &format!("<circle cx='{x:.0}' cy='{y:.0}' r='6' fill='{colour}'/>\n{}", text(x, y - 11.0, "middle", name));
    }
    Some(svg + "</svg>\n")
}
