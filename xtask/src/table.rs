//! Markdown tables of measurements and the ratios between them.

use std::fmt;

pub struct Table {
    title: String,
    columns: Vec<String>,
    /// Each ratio is one column over another.
    ratios: Vec<(usize, usize)>,
    rows: Vec<(String, Vec<Option<f64>>)>,
}

fn geometric_mean(ratios: impl Iterator<Item = f64>) -> Option<f64> {
    let logs: Vec<_> = ratios.map(f64::ln).collect();
    (!logs.is_empty()).then(|| (logs.iter().sum::<f64>() / logs.len() as f64).exp())
}

impl Table {
    /// A ratio that names a column which the table lacks is left out.
    pub fn new(title: &str, columns: &[String], ratios: &[(&str, &str)]) -> Self {
        let find = |name| columns.iter().position(|column| column == name);
        let ratios = ratios.iter().filter_map(|&(over, under)| find(over).zip(find(under))).collect();
        Self { title: title.to_owned(), columns: columns.to_vec(), ratios, rows: Vec::new() }
    }

    pub fn push(&mut self, name: &str, cells: impl IntoIterator<Item = Option<f64>>) {
        self.rows.push((name.to_owned(), cells.into_iter().collect()));
    }

    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// The geometric mean of one column over another, in the rows that have every cell.
    pub fn mean_where_whole(&self, over: &str, under: &str) -> Option<f64> {
        let [over, under] = [over, under].map(|name| self.columns.iter().position(|column| column == name));
        let whole = self.rows.iter().filter(|(_, cells)| cells.iter().all(Option::is_some));
        geometric_mean(whole.filter_map(|(_, cells)| Some(cells[over?]? / cells[under?]?)))
    }

    fn lines(&self) -> Vec<Vec<String>> {
        let ratio = |cells: &[Option<f64>], (over, under): (usize, usize)| Some(cells[over]? / cells[under]?);
        let show_ratio = |ratio: Option<f64>| ratio.map_or("-".into(), |ratio| format!("{ratio:.3}x"));
        let mut heading = [std::slice::from_ref(&self.title), &self.columns[..]].concat();
        heading.extend(self.ratios.iter().map(|&(a, b)| format!("{} / {}", self.columns[a], self.columns[b])));
        let mut lines = vec![heading];
        for (name, cells) in &self.rows {
            let mut line = vec![name.clone()];
            line.extend(cells.iter().map(|cell| cell.map_or("-".into(), |value| format!("{value:.1}"))));
            line.extend(self.ratios.iter().map(|&pair| show_ratio(ratio(cells, pair))));
            lines.push(line);
        }
        let mut means = vec!["geometric mean".to_owned()];
        means.resize(1 + self.columns.len(), String::new());
        let mean = |&pair| geometric_mean(self.rows.iter().filter_map(|(_, cells)| ratio(cells, pair)));
        means.extend(self.ratios.iter().map(mean).map(show_ratio));
        lines.extend((!self.ratios.is_empty() && self.rows.len() > 1).then_some(means));
        lines
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut lines = self.lines();
        let width = |column: usize| lines.iter().map(|line| line[column].len()).fold(2, usize::max);
        let widths: Vec<_> = (0..lines[0].len()).map(width).collect();
        lines.insert(1, widths.iter().map(|width| "-".repeat(width - 1) + ":").collect());
        for line in lines {
            for (cell, width) in line.iter().zip(&widths) {
                write!(f, "| {cell:>width$} ")?;
            }
            writeln!(f, "|")?;
        }
        Ok(())
    }
}

#[test]
fn the_mean_is_geometric_and_passes_over_missing_cells() {
    let mut table = Table::new("ms", &["a".into(), "b".into()], &[("a", "b"), ("a", "absent")]);
    table.push("x", [Some(2.0), Some(1.0)]);
    table.push("y", [Some(8.0), Some(1.0)]);
    table.push("z", [Some(5.0), None]);
    assert_eq!(table.lines()[4], ["geometric mean", "", "", "4.000x"]);
}
